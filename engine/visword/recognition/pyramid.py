"""Spatial pyramids (Lazebnik, Schmid and Ponce 2006): a histogram for each cell of finer grids."""

import numpy as np

from visword.choices import Clustering, FeatureKind
from visword.features.batch import Source
from visword.features.model import Features
from visword.options import check_count
from visword.progress import Progress
from visword.recognition.encoder import Area
from visword.recognition.histograms import BagOfWords, GivenVocabulary, SparseRow
from visword.recognition.sources import OnFailure

MOST_LEVELS = 3


def level_weights(levels: int) -> np.ndarray:
    """1 / 2^L for level 0 and 1 / 2^(L - l + 1) for level l. They sum to 1."""
    return 0.5 ** np.r_[levels, levels - np.arange(levels)]


def cells_before(level: int) -> int:
    """How many cells the coarser levels have."""
    return (4**level - 1) // 3


def cell_of(features: Features, level: int) -> np.ndarray:
    """Each feature's cell in the grid of 2^level x 2^level, numbered row by row."""
    side = 1 << level
    column, row = (
        (features.keypoints[:, axis] * (side / length)).astype(np.int32).clip(0, side - 1)
        for axis, length in enumerate(features.size)
    )
    return row * side + column


class SpatialPyramid(BagOfWords):
    """Images to weighted pyramids, whose histogram intersection is the pyramid match kernel.

    Columns run by level, then cell, then word, and a row sums to 1. `single_level` keeps the
    finest grid alone. The other options are those of `BagOfWords`.
    """

    FEATURES = "dense-sift"

    def __init__(
        self,
        words: int = 200,
        levels: int = 2,
        *,
        single_level: bool = False,
        features: FeatureKind | None = None,
        vocabulary: GivenVocabulary = None,
        clustering: Clustering = "hierarchical",
        area: Area = "auto",
        seed: int = 0,
        progress: Progress = None,
    ) -> None:
        super().__init__(
            words,
            features=features,
            vocabulary=vocabulary,
            clustering=clustering,
            area=area,
            seed=seed,
            progress=progress,
        )
        self.levels = levels
        self.single_level = single_level

    @property
    def width_(self) -> int:
        return len(self.vocabulary_) * sum(4**level for level in self._weights())

    def _weights(self) -> dict[int, float]:
        if self.single_level:
            return {self.levels: 1.0}
        return dict(enumerate(level_weights(self.levels)))

    def _learn(self, sources: list[Source], on_failure: OnFailure) -> list[Source]:
        check_count("levels", self.levels, 0, MOST_LEVELS)
        return super()._learn(sources, on_failure)

    def _encode(self, features: Features) -> SparseRow:
        words, size = self.vocabulary_.quantize(features.descriptors), len(self.vocabulary_)
        columns, values, first = [], [], 0
        for level, weight in self._weights().items():
            bins, counts = np.unique(cell_of(features, level) * size + words, return_counts=True)
            columns.append(first + bins)
            values.append(counts * (weight / len(words)))
            first += 4**level * size
        return np.concatenate(columns), np.concatenate(values, dtype=np.float32)
