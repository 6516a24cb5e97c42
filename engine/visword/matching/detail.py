"""Which of two copies has more real detail. Size and bytes cannot tell: enlargements have both.

The measures take tiles, (n, side, side) float32, cut at the same places from aligned pictures.
"""

import itertools
import math

import cv2
import numpy as np
from scipy.fft import dctn

from visword.matching.alignment import moved, zoom

BLOCK = 8  # JPEG's
TILE_SIDES = (6 * BLOCK, 3 * BLOCK, 2 * BLOCK)
LEAST_TILES, MOST_TILES = 3, 24
MOST_SAMPLED_PIXELS = 4_000_000
ERASED = 0.6  # a coefficient under this was zero before its pixels were rounded
BANDS = (0.1, 0.2, 0.35, 0.55, 0.95)  # of the highest frequency
WEAKENED = 1.07  # the least by which enlarging divides some band
ABSENT = 0.1
# What lies beyond a small picture's reach is detail if it is strong, or in keeping with the rest.
SURE_GRAIN, LEAST_GRAIN = 3.5, 0.8  # grey levels
LEAST_FINER_POWER = 0.05  # of that just within reach


def busiest_places(plane: np.ndarray, shared: np.ndarray | None, side: int) -> np.ndarray:
    """(n, 2) corners of shared tiles with many edges, on the plane's own grid."""
    rows, columns = plane.shape[0] // side, plane.shape[1] // side
    whole = np.s_[: rows * side, : columns * side]
    edges = cv2.morphologyEx(plane[whole], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    busy = cv2.resize(edges, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.int16)
    if shared is not None:
        busy[~_are_shared(shared, side)] = -1
    order = np.argsort(-busy, axis=None, kind="stable")[: max(1, (busy >= 0).sum())]
    # Spread over the busier half, since one pasted caption may hold all the very busiest.
    order = order[: max(MOST_TILES, (busy > 0).sum() // 2)]
    y, x = np.divmod(order[:: math.ceil(len(order) / MOST_TILES)], columns)
    return np.c_[x, y] * side


def tile_side(plane: np.ndarray, shared: np.ndarray | None) -> int:
    """The largest of which a few lie where both pictures have pixels."""
    for side in TILE_SIDES:
        count = (plane.shape[0] // side) * (plane.shape[1] // side)
        if count and (count if shared is None else _are_shared(shared, side).sum()) >= LEAST_TILES:
            return side
    return min(BLOCK, *plane.shape)


def _are_shared(shared: np.ndarray, side: int) -> np.ndarray:
    """For each tile. What is shared is convex, so a tile's corners tell."""
    rows = shared[: shared.shape[0] // side * side, : shared.shape[1] // side * side]
    ends = (0, side - 1)
    return np.all([rows[y::side, x::side] for y in ends for x in ends], axis=0)


def tiles(plane: np.ndarray, places: np.ndarray, side: int) -> np.ndarray:
    return np.stack([plane[y : y + side, x : x + side] for x, y in places]).astype(np.float32)


def blurred(tiles: np.ndarray, sigma: float) -> np.ndarray:
    """Near its top and bottom, a tile takes in some of its neighbours."""
    return cv2.GaussianBlur(np.concatenate(tiles), (0, 0), sigma).reshape(tiles.shape)


def sharpness(tiles: np.ndarray) -> float:
    """The power of the edges, with little regard for noise."""
    smooth = blurred(tiles, 1.0)
    return float(sum(np.square(np.diff(smooth, axis=axis)).sum() for axis in (1, 2)))


def erased(own: np.ndarray, other: np.ndarray) -> float:
    """The detail of `other` where compression has left `own` with none, in grey levels.

    The tiles lie on `own`'s grid, where JPEG's zeros show even after a later lossless save.
    """
    kept, offered = _block_spectra(own), _block_spectra(other)
    return math.sqrt(np.mean(np.square(offered) * (np.abs(kept) < ERASED)))


def smoothing(own: np.ndarray, other: np.ndarray) -> float:
    """How much flatter `own`'s blocks are than `other`'s, as the mean logarithm of their power."""
    kept, offered = (np.square(_block_spectra(each)).mean(axis=1) + 0.3 for each in (own, other))
    return float(np.log(offered / kept).mean())


def is_weakened(own: np.ndarray, other: np.ndarray) -> bool:
    """Whether some band of `own` is a fainter form of `other`'s. Noise in either does not count."""
    side = own.shape[1]
    faint, strong = (dctn(each, axes=(1, 2), norm="ortho") for each in (own, other))
    for low, high in itertools.pairwise(BANDS):
        band = _band(side, side, low, high)
        a, b = faint[:, band], strong[:, band]
        if np.vdot(a, b) > WEAKENED * np.vdot(a, a) + 0.1 * a.size:
            return True
    return False


def is_absent(own: np.ndarray, other: np.ndarray) -> bool:
    """Whether `own` has next to none of `other`'s finest detail."""
    band = _band(own.shape[1], own.shape[1], *BANDS[-2:])
    a, b = (dctn(each, axes=(1, 2), norm="ortho")[:, band] for each in (own, other))
    return bool(np.vdot(a, b) < ABSENT * np.vdot(b, b))


def has_finer_detail(fine: np.ndarray, mapping: np.ndarray, places: np.ndarray, side: int) -> bool:
    """Whether a plane has detail too small for a coarser frame, at these tiles of that frame."""
    wide = min(round(side * zoom(mapping)), *fine.shape)
    reach = wide / zoom(mapping)
    starts = np.round(moved(mapping, places + side / 2) - wide / 2).astype(int)
    starts = starts.clip(0, np.subtract(fine.shape[::-1], wide))
    sample = tiles(fine, starts[: math.ceil(MOST_SAMPLED_PIXELS / wide**2)], wide)
    power = np.square(dctn(sample, axes=(1, 2), norm="ortho")).mean(axis=0)
    within, just_beyond = _band(wide, reach, 0.5, 0.85), _band(wide, reach, 1.15, 1.6)
    if not (within.any() and just_beyond.any()):
        return False
    grain = math.sqrt(power[_band(wide, reach, 1.15, math.inf)].sum()) / wide
    is_in_keeping = power[just_beyond].mean() > LEAST_FINER_POWER * power[within].mean()
    return bool(grain > SURE_GRAIN or (grain > LEAST_GRAIN and is_in_keeping))


def _block_spectra(tiles: np.ndarray) -> np.ndarray:
    """A row of DCT coefficients for each block, with 0 in place of its mean."""
    count, side = tiles.shape[:2]
    block = min(BLOCK, side)
    blocks = tiles.reshape(count, side // block, block, side // block, block).swapaxes(2, 3)
    spectra = dctn(blocks, axes=(3, 4), norm="ortho").reshape(-1, block * block)
    spectra[:, 0] = 0
    return spectra


def _band(side: int, reach: float, low: float, high: float) -> np.ndarray:
    """The coefficients of a tile's DCT from `low` to `high` times the frequency `reach`."""
    frequency = np.maximum.outer(np.arange(side), np.arange(side)) / reach
    return (frequency >= low) & (frequency < high)
