"""From labelled images to a classifier, by one of four methods."""

import logging
import os
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.naive_bayes import BernoulliNB
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from visword.choices import ClassifierMethod, FeatureKind
from visword.errors import ImageError, OptionError
from visword.features.batch import Images, Source
from visword.options import check_choice
from visword.progress import Progress
from visword.recognition import model_file
from visword.recognition.embeddings import Embeddings, refuse_word_options
from visword.recognition.encoder import Area, Encoder
from visword.recognition.evaluation import Evaluation
from visword.recognition.fisher import FisherVectors
from visword.recognition.histograms import GivenVocabulary
from visword.recognition.pyramid import SpatialPyramid
from visword.recognition.sources import Failures, OnFailure, listed, name_of, refuse_unreadable
from visword.recognition.svm import (
    IntersectionSVM,
    LinearSVM,
    check_kernel_size,
    check_label_count,
    check_positive,
    checked_labels,
    margins,
)
from visword.sources.files import Skipped

METHODS = get_args(ClassifierMethod)
BAYES_WORDS = 1000  # of a small vocabulary, most words are present in most images
IMAGES_AT_ONCE = 2048  # bounds the memory that predicting takes

log = logging.getLogger("visword")


@dataclass(frozen=True)
class Prediction:
    key: str
    label: Any
    score: float  # the posterior for "bayes"; otherwise the SVM's, above 0 where it is sure


class ImageClassifier(ClassifierMixin, BaseEstimator):
    """Classify images by their visual words, or by a learned embedding.

    - "fisher": Fisher vectors of multi-scale dense RootSIFT, and a linear SVM.
    - "pyramid": spatial pyramid matching, an SVM with the histogram intersection kernel.
    - "bayes": Naive Bayes on the presence or absence of each word. It alone gives posteriors.
    - "learned": DINOv2-small's embedding and a linear SVM. The most accurate; it needs an extra.

    An option left at None takes the method's default. `C` is the SVMs' cost of a margin error,
    and `smoothing` is the count that Naive Bayes adds to each presence and absence.
    """

    def __init__(
        self,
        method: ClassifierMethod = "fisher",
        words: int | None = None,
        levels: int | None = None,
        *,
        features: FeatureKind | None = None,
        vocabulary: GivenVocabulary = None,
        C: float = 10.0,
        smoothing: float = 1.0,
        area: Area = "auto",
        seed: int = 0,
        progress: Progress = None,
    ) -> None:
        self.method = method
        self.words = words
        self.levels = levels
        self.features = features
        self.vocabulary = vocabulary
        self.C = C
        self.smoothing = smoothing
        self.area = area
        self.seed = seed
        self.progress = progress

    def fit(self, X: Images, y: Any) -> Self:
        """Learn from images and their labels. Unusable images are logged, and in `skipped_`."""
        encoder, learner = self._parts()
        sources = listed(X)
        classes, codes = checked_labels(y, len(sources))
        if self.method == "pyramid":
            check_kernel_size(len(sources))
        failures = Failures(sources)
        vectors = encoder._encode_all(encoder._learn(sources, failures.note), failures.note)
        for skipped in failures.skipped:
            log.warning("skipped %r: %s", skipped.key, skipped.reason)
        usable = failures.usable
        if len(lost := np.delete(classes, codes[usable])):
            raise ImageError(f"the class {lost.tolist()[0]!r} has no usable image")
        learner.fit(vectors if usable.all() else vectors[usable], codes[usable])
        self.encoder_, self.learner_, self.classes_ = encoder, learner, classes
        self.skipped_ = failures.skipped
        return self

    def predict(self, X: Images) -> np.ndarray:
        """Each image's class. An unreadable image raises; `classify` carries on instead."""
        best = self._strict_scores(X).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: Images) -> np.ndarray:
        """Each image's score for each class, or its log posterior for "bayes"."""
        return margins(self._strict_scores(X))

    @available_if(lambda self: self.method == "bayes")
    def predict_proba(self, X: Images) -> np.ndarray:
        """The posterior of each class, in the order of `classes_`."""
        return softmax(self._strict_scores(X), axis=1)

    def classify(self, images: Images) -> list[Prediction | Skipped]:
        """For each image in order, its class, or why it is unreadable or has no features."""
        sources = listed(images)
        failures = Failures(sources)
        scores = self._scores(sources, failures.note)
        if isinstance(self.learner_, BernoulliNB):
            scores = softmax(scores, axis=1)
        labels = self.classes_[scores.argmax(axis=1)].tolist()
        return [
            failures.get(position) or Prediction(name_of(sources, position), label, float(score))
            for position, (label, score) in enumerate(zip(labels, scores.max(axis=1), strict=True))
        ]

    def evaluate(self, images: Images, labels: Any) -> Evaluation:
        """Compare predictions with `labels`, leaving out the images that `classify` skips."""
        sources, labels = listed(images), np.asarray(labels)
        check_is_fitted(self)
        check_label_count(labels, len(sources))
        if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
            raise OptionError(f"the classifier was not trained on {min(unknown, key=str)!r}")
        results = self.classify(sources)
        skipped = tuple(result for result in results if isinstance(result, Skipped))
        if len(skipped) == len(results):
            raise ImageError(f"no image is usable; {skipped[0].key!r}: {skipped[0].reason}")
        usable = [isinstance(result, Prediction) for result in results]
        predicted = [result.label for result in results if isinstance(result, Prediction)]
        return Evaluation.of(labels[usable].tolist(), predicted, skipped)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the fitted classifier, with its vocabulary, as plain arrays."""
        check_is_fitted(self)
        options = self.get_params() | {"vocabulary": None, "progress": None}
        model = model_file.Model(options, self.classes_, self.encoder_, self.learner_)
        model_file.write(path, model, overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, progress: Progress = None) -> Self:
        """Read a file that `save` wrote."""
        model = model_file.read(path, lambda options: cls(**options)._parts())
        self = cls(**model.options).set_params(progress=progress)
        self.classes_, self.encoder_, self.learner_ = model.classes, model.encoder, model.learner
        self.encoder_.progress = progress
        return self

    def _parts(self) -> tuple[Encoder, Any]:
        check_choice("method", self.method, METHODS)
        check_positive("C", self.C)
        check_positive("smoothing", self.smoothing)
        if self.method == "learned":
            refuse_word_options(self)
            return Embeddings(progress=self.progress), LinearSVM(self.C)
        names = "words", "levels", "features", "vocabulary", "seed", "progress"
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        given["area"] = self.area
        if self.method == "pyramid":
            return SpatialPyramid(**given), IntersectionSVM(self.C)
        if self.method == "bayes":
            defaults: dict[str, Any] = {"words": BAYES_WORDS, "levels": 0}
            return SpatialPyramid(**defaults | given), BernoulliNB(alpha=self.smoothing)
        if "vocabulary" in given:
            raise OptionError("the fisher method learns its own words; choose pyramid or bayes")
        return FisherVectors(**given), LinearSVM(self.C)

    def _strict_scores(self, images: Images) -> np.ndarray:
        sources = listed(images)
        return self._scores(sources, refuse_unreadable(sources))

    def _scores(self, sources: list[Source], on_failure: OnFailure) -> np.ndarray:
        check_is_fitted(self)
        bayes = isinstance(self.learner_, BernoulliNB)
        score = self.learner_.predict_log_proba if bayes else self.learner_._scores
        batches = self.encoder_._encode_batches(sources, on_failure, IMAGES_AT_ONCE)
        return np.concatenate([score(vectors) for vectors in batches])
