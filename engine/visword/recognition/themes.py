"""Grouping an unlabelled collection into themes, by k-means on its histograms or embeddings."""

import warnings
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from visword.choices import FeatureKind, ThemeMethod
from visword.errors import OptionError
from visword.options import check_choice, check_count
from visword.progress import Progress
from visword.recognition.embeddings import Embeddings, refuse_word_options
from visword.recognition.encoder import Area, Encoder
from visword.recognition.histograms import BagOfWords, GivenVocabulary
from visword.recognition.sources import Failures, listed, name_of
from visword.recognition.vectors import as_sparse, check_width, densified
from visword.sources.files import Skipped

METHODS = get_args(ThemeMethod)
RESTARTS = 4


@dataclass(frozen=True)
class Theme:
    """Images that look alike, the most typical first."""

    rows: tuple[int, ...]  # positions among the images given
    keys: tuple[str, ...]


class Themes(ClusterMixin, BaseEstimator):
    """Cluster images, or a sparse matrix of their histograms, into at most `themes` groups.

    After `fit`, `themes_` lists the groups, largest first, and `labels_` gives each image's. It is
    -1 for those in `skipped_`. The "learned" `method` describes images by `Embeddings`, and
    "words" by `BagOfWords`, whose options the others are.
    """

    def __init__(
        self,
        themes: int = 8,
        words: int = 200,
        *,
        method: ThemeMethod = "words",
        features: FeatureKind | None = None,
        vocabulary: GivenVocabulary = None,
        area: Area = "auto",
        seed: int = 0,
        progress: Progress = None,
    ) -> None:
        self.themes = themes
        self.words = words
        self.method = method
        self.features = features
        self.vocabulary = vocabulary
        self.area = area
        self.seed = seed
        self.progress = progress

    def fit(self, X: Any, y: object = None) -> Self:
        check_count("themes", self.themes)
        check_count("seed", self.seed, 0)
        check_choice("method", self.method, METHODS)
        if scipy.sparse.issparse(X):
            encoder, vectors = None, self._histograms(X)
            keys = [f"image {row}" for row in range(vectors.shape[0])]
            empty = np.flatnonzero(~_is_described(vectors))
            skipped = tuple(Skipped(keys[row], "its histogram is empty") for row in empty)
        else:
            sources, encoder = listed(X), self._encoder()
            self._require(len(sources))
            failures = Failures(sources)
            vectors = encoder._encode_all(encoder._learn(sources, failures.note), failures.note)
            keys = [name_of(sources, row) for row in range(len(sources))]
            skipped = failures.skipped
        rows = np.flatnonzero(_is_described(vectors))
        self._require(len(rows))
        points = _points(vectors[rows])
        kmeans = KMeans(self.themes, n_init=RESTARTS, random_state=self.seed % 2**32)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            sizes = np.bincount(kmeans.fit_predict(points))  # copies can leave a cluster empty
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        self.cluster_centers_ = kmeans.cluster_centers_[largest]
        self.encoder_, self.skipped_ = encoder, skipped

        distances = euclidean_distances(points, self.cluster_centers_)
        self.labels_ = np.full(len(keys), -1)
        self.labels_[rows] = distances.argmin(axis=1)
        typical = rows[np.argsort(distances.min(axis=1), kind="stable")]
        members = [
            typical[self.labels_[typical] == label].tolist() for label in range(len(largest))
        ]
        self.themes_ = [Theme(tuple(some), tuple(keys[row] for row in some)) for some in members]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The nearest theme of each image or histogram, or -1 where it has no words."""
        check_is_fitted(self)
        if scipy.sparse.issparse(X):
            vectors = self._histograms(X)
        elif self.encoder_ is None:
            raise OptionError("these themes were found in histograms, and take only histograms")
        else:
            vectors = self.encoder_.transform(X)
        check_width(vectors, self.cluster_centers_.shape[1])
        labels = euclidean_distances(_points(vectors), self.cluster_centers_).argmin(axis=1)
        return np.where(_is_described(vectors), labels, -1)

    def _histograms(self, matrix: Any) -> scipy.sparse.csr_array:
        if self.method == "learned":
            raise OptionError("the learned method takes images, not histograms")
        return as_sparse(matrix)

    def _encoder(self) -> Encoder:
        if self.method == "learned":
            refuse_word_options(self)
            return Embeddings(progress=self.progress)
        options = self.get_params()
        del options["themes"], options["method"]
        if self.features is None and self.vocabulary is None:
            options["features"] = "dense-sift"  # a theme is in the whole picture, sky included
        return BagOfWords(**options)

    def _require(self, images: int) -> None:
        if images < self.themes:
            raise OptionError(f"{self.themes:,} themes need as many usable images, not {images:,}")


def _is_described(vectors: Any) -> np.ndarray:
    return abs(vectors).sum(axis=1) > 0


def _points(vectors: Any) -> Any:
    """Embeddings are unit vectors already."""
    return _square_roots(vectors) if scipy.sparse.issparse(vectors) else vectors


def _square_roots(counts: scipy.sparse.csr_array) -> Any:
    """Unit vectors whose distance is Hellinger's, so that no one frequent word decides."""
    shares = normalize(counts, "l1")
    # k-means takes 32-bit indices only.
    parts = np.sqrt(shares.data), shares.indices.astype(np.int32), shares.indptr.astype(np.int32)
    points = scipy.sparse.csr_array(parts, counts.shape)
    return densified(points)
