"""How often each visual word occurs in an image, and tf-idf weighting of those counts."""

import os
from collections.abc import Iterator
from typing import Any, Self, cast

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from visword.choices import Clustering, FeatureKind
from visword.errors import OptionError
from visword.features import edges
from visword.features.batch import Source
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.options import check_choice, check_count
from visword.progress import Progress, progress_bar
from visword.recognition.encoder import Area, Encoder, extracted, extraction
from visword.recognition.sources import OnFailure
from visword.recognition.vectors import as_sparse, check_width
from visword.search.weighting import idf
from visword.vocabulary.file import MOST_WORDS
from visword.vocabulary.kernels import SIGNATURE_BITS
from visword.vocabulary.quantizer import Grid, Quantizer, to_lattice
from visword.vocabulary.small import check_words
from visword.vocabulary.train import LEAST_WORDS, METHODS
from visword.vocabulary.vocabulary import Vocabulary, as_vocabulary

SAMPLE_IMAGES = 1000  # a vocabulary is learnt from this many random images,
SAMPLE_DESCRIPTORS = 1_500_000  # or from fewer if they give this many descriptors

type GivenVocabulary = Vocabulary | str | os.PathLike[str] | None
type SparseRow = tuple[np.ndarray, np.ndarray]  # ascending columns, and their values


class BagOfWords(Encoder):
    """Images to a sparse matrix of word counts, (images, words).

    `fit` learns `words` words by `clustering`, any method of `Vocabulary.train`, unless it is
    given a `vocabulary` or the path of one. Pictures are scaled to `area` pixels, or left at
    their own size by None.
    """

    FEATURES = "sift"

    def __init__(
        self,
        words: int = 200,
        *,
        features: FeatureKind | None = None,
        vocabulary: GivenVocabulary = None,
        clustering: Clustering = "hierarchical",
        area: Area = "auto",
        seed: int = 0,
        progress: Progress = None,
    ) -> None:
        self.words = words
        self.features = features
        self.vocabulary = vocabulary
        self.clustering = clustering
        self.area = area
        self.seed = seed
        self.progress = progress

    @property
    def width_(self) -> int:
        """The number of columns."""
        return len(self.vocabulary_)

    def _learn(self, sources: list[Source], on_failure: OnFailure) -> list[Source]:
        vocabulary = self._ready_vocabulary()
        if vocabulary is not None:
            settings = extraction(vocabulary.features, self.area, vocabulary.features_version)
        else:
            settings = extraction(self.features or self.FEATURES, self.area)
            check_count("words", self.words, LEAST_WORDS, MOST_WORDS)
            check_choice("clustering", self.clustering, METHODS)
            check_words(self.clustering, self.words)
            check_count("seed", self.seed, 0)
            sample = self._sample(settings, sources, on_failure)
            vocabulary = Vocabulary.train(
                sample.values(),
                self.words,
                method=self.clustering,
                features=cast(FeatureKind, settings.features),
                seed=self.seed,
                progress=False,
            )
            sources = [sample.get(position, source) for position, source in enumerate(sources)]
        self.extraction_, self.vocabulary_ = settings, vocabulary
        return sources

    def _ready_vocabulary(self) -> Vocabulary | None:
        given = self.vocabulary
        if given is None:
            return _edge_channels() if self.features == "edges" else None
        if not isinstance(given, Vocabulary | str | os.PathLike):
            raise OptionError(f"vocabulary must be a Vocabulary or a path, not {given!r}")
        vocabulary = as_vocabulary(given)
        if self.features not in (None, vocabulary.features):
            raise OptionError(
                f"the vocabulary holds {vocabulary.features} words, not {self.features} ones"
            )
        return vocabulary

    def _sample(
        self, settings: Extraction, sources: list[Source], on_failure: OnFailure
    ) -> dict[int, Features]:
        """The features of random images, by position. Large vocabularies draw on more."""
        order = np.random.default_rng(self.seed).permutation(len(sources))
        order = order[: max(SAMPLE_IMAGES, self.words)]
        sample, wanted = {}, max(SAMPLE_DESCRIPTORS, 100 * self.words)
        with progress_bar("Learning words", len(order), self.progress) as advance:
            found = extracted(settings, sources, order, on_failure)
            for position, features in zip(order.tolist(), found, strict=True):
                advance(1)
                if features is not None:
                    sample[position] = features
                    wanted -= len(features)
                if wanted <= 0:
                    break
        return sample

    def _encode(self, features: Features) -> SparseRow:
        return np.unique(self.vocabulary_.quantize(features.descriptors), return_counts=True)

    def _stack(self, rows: Iterator[SparseRow | None], count: int) -> scipy.sparse.csr_array:
        nothing = np.empty(0, np.int32)
        columns, values = zip(*(row or (nothing, nothing) for row in rows), strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        index_type = scipy.sparse.get_index_dtype(maxval=starts[-1])  # liblinear needs int32
        parts = np.concatenate(values, dtype=np.float32), np.concatenate(columns, dtype=index_type)
        return scipy.sparse.csr_array((*parts, starts.astype(index_type)), (count, self.width_))


class TfIdf(TransformerMixin, BaseEstimator):
    """Word counts to `tf * ln(N / df)`, with N and df from the histograms given to `fit`."""

    def fit(self, X: Any, y: object = None) -> Self:
        counts = as_sparse(X)
        holders = np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])
        self.idf_ = idf(holders, counts.shape[0])
        return self

    def transform(self, X: Any) -> scipy.sparse.csr_array:
        check_is_fitted(self)
        weighted = as_sparse(X).copy()
        check_width(weighted, len(self.idf_))
        weighted.data *= self.idf_[weighted.indices]
        weighted.eliminate_zeros()
        return weighted


def _edge_channels() -> Vocabulary:
    """Edge points need no clustering: each of their channels is a word."""
    grid = Grid(np.zeros(edges.WIDTH, np.float32), 255.0)
    words = to_lattice(grid.points(np.eye(edges.WIDTH, dtype=np.float32)))
    no_projection = np.zeros((SIGNATURE_BITS, words.shape[1]), np.int16)
    return Vocabulary("edges", 1, grid, Quantizer.flat(words), no_projection)
