"""The classifier file: an uncompressed `.npz` of plain arrays, one of which is a JSON header."""

import json
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.naive_bayes import BernoulliNB

from visword.errors import ViswordError
from visword.features.settings import Extraction
from visword.options import check_count
from visword.outputs import replacing
from visword.recognition.embeddings import Embeddings
from visword.recognition.encoder import Encoder, extraction
from visword.recognition.fisher import FisherVectors, Mixture
from visword.recognition.histograms import BagOfWords
from visword.recognition.pyramid import MOST_LEVELS
from visword.recognition.svm import IntersectionSVM, LinearSVM
from visword.sources.disk import open_regular
from visword.vocabulary.vocabulary import Vocabulary

FORMAT = "visword classifier"
VERSION = 2  # which adds the extractor's version, and the learned method

# A learner's attributes: weights, a row a class, and a number a class.
_WEIGHTS = {
    LinearSVM: ("coef_", "intercept_"),
    IntersectionSVM: ("dual_coef_", "intercept_"),
    BernoulliNB: ("feature_log_prob_", "class_log_prior_"),
}
_CSR = ("data", "indices", "indptr")

type Parts = Callable[[dict[str, Any]], tuple[Encoder, Any]]
"""Makes the unfitted encoder and learner that a classifier's options describe."""


class ModelError(ViswordError):
    """A classifier file cannot be loaded."""


@dataclass(frozen=True, eq=False)
class Model:
    options: dict[str, Any]
    classes: np.ndarray
    encoder: Any
    learner: Any


def write(path: str | os.PathLike[str], model: Model, overwrite: bool) -> None:
    encoder, learner = model.encoder, model.learner
    header = {
        "format": FORMAT,
        "version": VERSION,
        "options": model.options,
        "classes": model.classes.tolist(),
        # The options may leave it to a default, which may change.
        "levels": getattr(encoder, "levels", None),
        "extraction": asdict(encoder.extraction_),
    }
    text = json.dumps(header, default=lambda number: number.item())
    arrays = {name: getattr(learner, name) for name in _WEIGHTS[type(learner)]}
    arrays["header"] = np.frombuffer(text.encode(), np.uint8)
    if isinstance(encoder, FisherVectors):
        arrays |= asdict(encoder.mixture_)
    elif isinstance(encoder, BagOfWords):
        arrays["vocabulary"] = np.frombuffer(encoder.vocabulary_.to_bytes(), np.uint8)
    if isinstance(learner, IntersectionSVM):
        arrays |= {name: getattr(learner.support_vectors_, name) for name in _CSR}
    with replacing(path, overwrite) as partial, partial.open("wb") as stream:
        np.savez(stream, **arrays)


def read(path: str | os.PathLike[str], parts: Parts) -> Model:
    name = os.fspath(path)
    try:
        stream = open_regular(path)
    except ViswordError as error:
        raise ModelError(f"cannot read {name}: {error}") from error
    with stream:
        try:
            arrays = np.lib.npyio.NpzFile(stream, allow_pickle=False)
            members = zipfile.ZipFile(stream).infolist()  # compressed ones could fill memory
            stored = all(member.compress_type == zipfile.ZIP_STORED for member in members)
            header = json.loads(arrays["header"].tobytes()) if stored else {}
            if header["format"] != FORMAT:
                raise ValueError("another format")
            newer = header["version"] > VERSION
        except Exception as error:  # zipfile and numpy raise a dozen kinds
            raise ModelError(f"{name} is not a visword classifier, or is damaged") from error
        if newer:
            raise ModelError(f"{name} comes from a newer visword; upgrade visword to use it")
        try:
            return _restore(header, arrays, parts)
        except Exception as error:
            raise ModelError(f"{name} is damaged: {error}") from error


def _restore(header: dict[str, Any], arrays: Mapping[str, np.ndarray], parts: Parts) -> Model:
    """Kernels check no bounds, so every shape is checked here."""
    encoder, learner = parts(header["options"])
    model = Model(header["options"], np.array(header["classes"]), encoder, learner)
    settings = Extraction.from_stored(header["extraction"])
    if isinstance(encoder, Embeddings):
        encoder.extraction_ = Extraction(weights=str(settings.weights))
    else:
        model.encoder.levels = header["levels"]
        _restore_words(model.encoder, settings, arrays)
    classes = len(model.classes)
    columns = learner.n_features_in_ = model.encoder.width_
    if isinstance(learner, IntersectionSVM):
        csr = tuple(arrays[name] for name in _CSR)
        learner.support_vectors_ = scipy.sparse.csr_array(csr, (len(csr[2]) - 1, columns))
        learner.support_vectors_.check_format()
        columns = learner.support_vectors_.shape[0]
    weights, biases = _WEIGHTS[type(learner)]
    setattr(learner, weights, _numbers(arrays, weights, (classes, columns)))
    setattr(learner, biases, _numbers(arrays, biases, (classes,)))
    learner.classes_ = np.arange(classes)
    return model


def _restore_words(encoder: Any, settings: Extraction, arrays: Mapping[str, np.ndarray]) -> None:
    check_count("levels", encoder.levels, 0, MOST_LEVELS)
    if settings.limit is not None:
        check_count("limit", settings.limit)
    usual = extraction(settings.features, settings.area, settings.version)
    encoder.extraction_ = replace(usual, limit=settings.limit)
    if isinstance(encoder, FisherVectors):
        (width, reduced), gaussians = arrays["basis"].shape, len(arrays["priors"])
        shapes = (width, reduced), (reduced,), (gaussians,), *[(gaussians, reduced)] * 2
        named = zip(fields(Mixture), shapes, strict=True)
        encoder.mixture_ = Mixture(*(_numbers(arrays, item.name, shape) for item, shape in named))
    else:
        encoder.vocabulary_ = Vocabulary.from_bytes(
            arrays["vocabulary"].tobytes(), "its vocabulary"
        )


def _numbers(arrays: Mapping[str, np.ndarray], name: str, shape: tuple[int, ...]) -> np.ndarray:
    array = arrays[name]
    if array.shape != shape or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError(f"{name} should be finite numbers of shape {shape}")
    return array
