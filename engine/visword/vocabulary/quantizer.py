"""Two-level nearest-word search over uint8 centroids."""

import functools
from dataclasses import dataclass

import numpy as np

from visword.threads import parallel, shares
from visword.vocabulary.kernels import BLOCK, FAR, LANES, group, in_blocks, nearest_in_cells

SIMILAR_SHARE = 0.01  # of all pairs of words, which count as similar
PROBED_CELLS = 5
POINTS_AT_ONCE = 16_384  # keeps a piece's points in the processor's cache


@dataclass(frozen=True, eq=False)
class Grid:
    """The map from descriptor space to the 0..255 lattice that centroids are stored on."""

    offset: np.ndarray  # (d,) float32
    scale: float

    @classmethod
    def around(cls, points: np.ndarray) -> Grid:
        low = points.min(axis=0)
        return cls(low, float(np.float32(255 / (float((points - low).max()) or 1))))

    def points(self, values: np.ndarray) -> np.ndarray:
        """Padded int16 coordinates. They may overhang the lattice, as far as int32 sums allow."""
        scaled = values - self.offset
        scaled *= np.float32(self.scale)
        points = np.zeros((len(values), padded(len(self.offset))), np.int16)
        points[:, : len(self.offset)] = np.rint(np.clip(scaled, -256, 511, out=scaled), out=scaled)
        return points

    def values(self, points: np.ndarray) -> np.ndarray:
        return points[:, : len(self.offset)] / np.float32(self.scale) + self.offset


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def to_lattice(points: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(points, 0, 255)).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Quantizer:
    """The words of cell c are `centroids[starts[c] : starts[c + 1]]`, and no cell is empty."""

    cells: np.ndarray  # (cells, d) uint8
    starts: np.ndarray  # (cells + 1,) int64
    centroids: np.ndarray  # (words, d) uint8

    @classmethod
    def flat(cls, centroids: np.ndarray) -> Quantizer:
        """One cell, so that the search is exact."""
        return cls(centroids[:1], np.array([0, len(centroids)]), centroids)

    def nearest(self, points: np.ndarray, count: int = 1) -> np.ndarray:
        """The `count` nearest words of each int16 point, nearest first: (n, count) int32.

        -1 fills in where the probed cells hold fewer words.
        """
        pieces = shares(len(points), 128, POINTS_AT_ONCE)
        return np.concatenate(parallel(lambda piece: self._search(points[piece], count)[0], pieces))

    def _search(self, points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        probes = min(PROBED_CELLS, len(self.cells))
        if len(self.cells) == 1:
            probed = np.zeros(len(points), np.int32)
        else:
            probed = self._coarse._search(points, probes)[0].ravel()
        order, starts = group(probed, len(self.cells))
        distances = np.full((len(points), count), FAR, np.int32)
        found = np.full((len(points), count), -1, np.int32)
        nearest_in_cells(
            points,
            order // probes,
            starts,
            self._blocks,
            self._half_norms,
            self.starts,
            distances,
            found,
        )
        return found, distances

    @functools.cached_property
    def similar_within(self) -> int:
        """The squared distance between centroids up to which two words are similar."""
        draws = np.arange(4096) * np.array([[7919], [104_729]]) + np.array([[0], [1]])
        first, second = self.centroids[draws % 1_000_003 % len(self.centroids)].astype(np.int32)
        distances = np.sort(np.square(first - second).sum(axis=1))
        return int(distances[int(SIMILAR_SHARE * len(distances))])

    @functools.cached_property
    def _coarse(self) -> Quantizer:
        return Quantizer.flat(self.cells)

    @functools.cached_property
    def _half_norms(self) -> np.ndarray:
        """Padded to whole blocks."""
        norms = np.einsum("ij,ij->i", self.centroids, self.centroids, dtype=np.int32)
        return np.pad(norms // 2, (0, -len(norms) % BLOCK))

    @functools.cached_property
    def _blocks(self) -> np.ndarray:
        return in_blocks(self.centroids)
