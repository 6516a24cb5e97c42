"""Images as the learned embedding that an index of the `learned` preset keeps."""

import functools
from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.preprocessing import normalize

from visword.errors import ImageError, OptionError
from visword.features.batch import Source, image_of, is_light
from visword.features.embedding.vectors import WIDTH
from visword.features.extract import decode_for, embedding_with
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.progress import Progress
from visword.recognition.encoder import Encoder
from visword.recognition.sources import OnFailure

WORD_OPTIONS = ("words", "levels", "features", "vocabulary", "area")


class Embeddings(Encoder):
    """Images to a dense matrix of unit vectors, (images, 384). It needs the `learned` extra.

    `fit` learns nothing. It notes the digest of the model's weights, and others are then refused.
    """

    width_ = WIDTH

    def __init__(self, *, progress: Progress = None) -> None:
        self.progress = progress

    def _learn(self, sources: list[Source], on_failure: OnFailure) -> list[Source]:
        from visword.features.embedding.network import network

        self.extraction_ = Extraction(weights=network().digest)
        return sources

    def _read(self, sources: list[Source]) -> Iterator[tuple[Source, np.ndarray | ImageError]]:
        return in_workers(functools.partial(_embedding, self.extraction_), sources, light=is_light)

    def _encode(self, embedding: np.ndarray) -> np.ndarray:
        return embedding

    def _stack(self, rows: Iterator[np.ndarray | None], count: int) -> np.ndarray:
        filled = [np.zeros(WIDTH) if row is None else row for row in rows]
        return normalize(np.array(filled, np.float32), copy=False)


def refuse_word_options(estimator: BaseEstimator) -> None:
    """Raise if one of the estimator's options about visual words is not at its default."""
    defaults = type(estimator)().get_params()
    for name in WORD_OPTIONS:
        if name in defaults and getattr(estimator, name) != defaults[name]:
            raise OptionError(f"the learned method has no visual words, and takes no {name}")


def _embedding(settings: Extraction, source: Source) -> np.ndarray:
    image = image_of(source)
    if not isinstance(image, Features):
        embedding = embedding_with(settings, decode_for(settings, image, None))
    elif (embedding := image.embedding) is None:
        raise ImageError("these features have no embedding; give the image itself")
    assert embedding is not None
    return embedding
