"""Candidates among whole pictures: those whose sketches look alike, however they are turned."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from scipy.spatial.distance import pdist, squareform

from visword.features.sketch import Sketch
from visword.progress import Advance

GRID = 24
FREQUENCIES = 10  # along each side
WIDTH = FREQUENCIES**2 + 3
SHAPE_WEIGHT = 30.0  # grey levels for a factor of e in the aspect ratio
NEAR, NEAR_SHARE = 2.0, 0.08  # grey levels, and a share of the picture's contrast
NEIGHBOURS = 3
TREES = 4
LEAF = 256

_UPPER, _ABOVE = np.triu_indices(FREQUENCIES), np.triu_indices(FREQUENCIES, 1)


def look_of(sketch: Sketch, size: tuple[int, int]) -> np.ndarray:
    """WIDTH numbers in grey levels, which no quarter turn or flip changes: first the mean."""
    doubled = cv2.resize(sketch.grey, (4 * GRID, 4 * GRID))
    grid = cv2.resize(doubled, (GRID, GRID), interpolation=cv2.INTER_AREA).astype(np.float32)
    spectrum = np.abs(cv2.dct(grid)[:FREQUENCIES, :FREQUENCIES]) / GRID
    sums, gaps = (spectrum + spectrum.T)[_UPPER], np.abs(spectrum - spectrum.T)[_ABOVE]
    red, green, blue, _ = cv2.mean(sketch.pixels)
    rest = (red - green) / 4, (blue - green) / 4, SHAPE_WEIGHT * abs(math.log(size[0] / size[1]))
    return np.concatenate([sums / 2, gaps / 2, rest], dtype=np.float16, casting="unsafe")


def reach_of(look: np.ndarray) -> float:
    """How far the look of a copy may lie."""
    return NEAR + NEAR_SHARE * float(np.linalg.norm(look[1:-3].astype(np.float32)))


def near_pairs(
    looks: np.ndarray,
    reaches: np.ndarray,
    ranks: np.ndarray,
    advance: Advance,
    most: int = NEIGHBOURS,
) -> np.ndarray:
    """(m, 2) rows: each picture with its nearest few, and with the first by rank that is near.

    The last joins many versions of one picture, whose nearest could all be each other. Rows of NaN
    are left out. Random trees with even splits keep the work at n log n, however alike all are.
    """
    present = np.flatnonzero(~np.isnan(looks[:, 0]))
    nearest = np.full((len(looks), TREES, most), -1, np.int32)
    distances = np.full(nearest.shape, np.inf, np.float32)
    leaders = np.arange(len(looks))
    for tree in range(TREES):
        for leaf in _leaves(looks, present, np.random.default_rng(tree)):
            leaf = leaf[np.argsort(ranks[leaf])]
            apart = _distances_if_near(looks[leaf], reaches[leaf])
            rows = np.flatnonzero(np.isfinite(apart).any(axis=1))
            apart, own = apart[rows], leaf[rows]
            order = np.argsort(apart, axis=1, kind="stable")[:, :most]
            nearest[own, tree, : order.shape[1]] = leaf[order]
            distances[own, tree, : order.shape[1]] = np.take_along_axis(apart, order, axis=1)
            first = leaf[np.isfinite(apart).argmax(axis=1)]
            leaders[own] = np.where(ranks[first] < ranks[leaders[own]], first, leaders[own])
            advance(len(leaf))
    pictures, *_ = found = np.nonzero(np.isfinite(distances))
    pairs = np.c_[pictures, nearest[found]]
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)
    led = np.flatnonzero(leaders != np.arange(len(looks)))
    return np.r_[best_of_each(pairs, distances[found][firsts], most), np.c_[led, leaders[led]]]


def best_of_each(pairs: np.ndarray, costs: np.ndarray, most: int) -> np.ndarray:
    """For each value in the first column, its cheapest rows."""
    pairs = pairs[np.lexsort((costs, pairs[:, 0]))]
    places = np.arange(len(pairs)) - np.searchsorted(pairs[:, 0], pairs[:, 0])
    return pairs[places < most]


def _leaves(
    looks: np.ndarray, pictures: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(pictures) <= LEAF:
        yield from [pictures] if len(pictures) else []
        return
    a, b = looks[random.choice(pictures, 2, replace=False)].astype(np.float32)
    pieces = np.array_split(pictures, math.ceil(len(pictures) / 65_536))
    along = np.concatenate(
        [np.einsum("ij,j", looks[piece].astype(np.float32), a - b) for piece in pieces]
    )
    for half in np.array_split(pictures[np.argsort(along, kind="stable")], 2):
        yield from _leaves(looks, half, random)


def _distances_if_near(looks: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """Squared, and infinite for a picture and itself or one that is not near."""
    apart = squareform(pdist(looks.astype(np.float64), "sqeuclidean"))
    apart[apart > np.square(reaches)[:, None]] = np.inf
    np.fill_diagonal(apart, np.inf)
    return apart
