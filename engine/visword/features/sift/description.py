"""Orientations and descriptors, from the gradients around keypoints (Lowe 2004, sections 5, 6).

Both read a square grid of samples, spaced in proportion to the keypoint's sigma, so that every
keypoint costs the same. A grid is kept flat, row after row, which lets its loops run in vectors.
"""

from typing import Any

import numpy as np

from visword.features.root_sift import WIDTH
from visword.features.sift.extrema import LAYER, SIZE, X, Y
from visword.features.sift.histograms import BINS, add_histogram
from visword.features.sift.scale_space import LAYERS, ScaleSpace
from visword.threads import parallel, shares
from visword_storage.compiled import inlined, kernel, routine

ORIENTATION_SIDE = 11  # samples across the grid
ORIENTATION_SPACING = 0.85  # sigmas between samples
ORIENTATION_SIGMAS = 1.5  # of the Gaussian window
ORIENTATION_BINS = 36
SECOND_PEAK = 0.8  # a peak this high, beside the highest, makes another keypoint

SIDE = 17
SPACING = 0.85
CELLS = 4  # across the descriptor
CELL_SIGMAS = 3.0
TURN_STEPS = 256  # to which a gradient's direction is rounded
MOST_SHARE = 0.2  # of a unit descriptor, in one bin
BYTE_SCALE = 512
LEAST_SHARED, MOST_AT_ONCE = 200, 640  # keypoints that one thread describes at a time

# The rows of the scratch array that `_gradients` fills, each as long as a grid.
RIGHTWARD, DOWNWARD, INSIDE, SAMPLE, MAGNITUDE, TURN = range(6)
SCRATCH = 6, 320

f32: Any = np.float32  # a Python number in a kernel would widen its expression to 64 bits
u32: Any = np.uint32  # an unsigned index spares numba the check for a negative one


def _grid(side: int, spacing: float) -> np.ndarray:
    """(2, n): the samples' columns and rows in sigmas from the centre, padded to whole vectors."""
    row, column = np.divmod(np.arange(-(-side * side // 16) * 16), side)
    return ((np.stack([column, row]) - (side - 1) / 2) * spacing).astype(np.float32)


def _between(side: int, spacing: float) -> np.ndarray:
    """Where gradients lie along one axis of a grid, in sigmas: between the samples."""
    return (np.arange(side - 1) - (side - 2) / 2) * spacing


def _cell_weights() -> tuple[np.ndarray, np.ndarray]:
    """For a gradient's place along one axis: the first of its two cells, and its weight in each.

    Cells count from 1, with a spare one at each end. The Gaussian window is part of the weights.
    """
    place = _between(SIDE, SPACING) / CELL_SIGMAS
    window = np.exp(-(place**2) / (2 * (CELLS / 2) ** 2))
    first, share = np.divmod(place + (CELLS + 1) / 2, 1)
    return first.astype(np.int64), (np.stack([1 - share, share]) * window).astype(np.float32)


def _bin_shares() -> np.ndarray:
    """(TURN_STEPS + 1, BINS): a clockwise turn's share in each bin. Bins run anticlockwise."""
    place = -np.arange(TURN_STEPS + 1)[:, None] * (BINS / TURN_STEPS)
    distance = np.abs((place - np.arange(BINS) + BINS / 2) % BINS - BINS / 2)
    return np.maximum(1 - distance, 0).astype(np.float32)


ORIENTATION_GRID = _grid(ORIENTATION_SIDE, ORIENTATION_SPACING)
ORIENTATION_WINDOW = np.exp(
    -(_between(ORIENTATION_SIDE, ORIENTATION_SPACING) ** 2) / (2 * ORIENTATION_SIGMAS**2)
).astype(np.float32)
GRID = _grid(SIDE, SPACING)
FIRST_CELL, CELL_WEIGHTS = _cell_weights()
BIN_SHARES = _bin_shares()


def orient(
    space: ScaleSpace, extrema: np.ndarray, limit: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Keypoints (n, 4) of the extrema in order, until there are `limit`, and the layer of each."""
    most_peaks = ORIENTATION_BINS // 2 * len(extrema)
    room = most_peaks if limit is None else min(limit, most_peaks)
    keypoints, layers = np.empty((room, 4), np.float32), np.empty(room, np.int64)
    histograms = np.empty((2, ORIENTATION_BINS + 6), np.float32)
    count = _orient(space.values, space.layout, extrema, *_scratch(), histograms, keypoints, layers)
    return keypoints[:count], layers[:count]


def describe(space: ScaleSpace, keypoints: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """(n, 128) uint8."""
    descriptors = np.empty((len(keypoints), WIDTH), np.uint8)
    order = np.argsort(layers * 2.0**32 + keypoints[:, 1])  # neighbours in memory share the cache

    def fill(part: slice) -> None:
        rows = order[part]
        bins = np.zeros((len(rows), WIDTH), np.float32)
        columns = np.empty((SIDE - 1) * (CELLS + 2) * BINS, np.float32)
        _describe(
            space.values, space.layout, keypoints[rows], layers[rows], *_scratch(), columns, bins
        )
        descriptors[rows] = _normalized(bins)

    parallel(fill, shares(len(order), LEAST_SHARED, MOST_AT_ONCE))
    return descriptors


def _normalized(bins: np.ndarray) -> np.ndarray:
    """Capping the bins of the unit vector lessens the effect of glare and hard shadows."""
    np.minimum(bins, MOST_SHARE * _lengths(bins), out=bins)
    bins *= BYTE_SCALE / _lengths(bins)
    return np.rint(bins, out=bins).clip(0, 255, out=bins)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(rows, rows) + 1e-12)[:, None]


def _scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(SCRATCH, np.float32), np.zeros(SCRATCH[1], np.uint32)


@inlined
def _turn(dx: float, dy: float) -> float:
    """`atan2(dy, dx)` in turns from 0 to 1, within 0.0003, without a call or a branch."""
    wide, tall = abs(dx), abs(dy)
    steep = tall > wide
    ratio = (wide if steep else tall) / ((tall if steep else wide) + f32(1e-20))
    turn = ratio * (f32(0.125) + (f32(1) - ratio) * (f32(0.03895) + f32(0.01055) * ratio))
    turn = f32(0.25) - turn if steep else turn
    turn = f32(0.5) - turn if dx < f32(0) else turn
    return f32(1) - turn if dy < f32(0) else turn


@inlined
def _clamp(value: float, most: float) -> float:
    value = value if value > f32(0) else f32(0)
    return value if value < most else most


@routine
def _gradients(
    values: np.ndarray,
    layout: np.ndarray,
    layer: int,
    keypoint: tuple[float, float, float, float],
    grid: np.ndarray,
    side: int,
    scratch: np.ndarray,
    corners: np.ndarray,
) -> None:
    """Sample a layer on a keypoint's turned grid, and leave gradients in MAGNITUDE and TURN.

    Gradient i lies between samples i, i + 1, i + side and i + side + 1. Its turn is clockwise from
    the keypoint's direction, and its magnitude is zero outside the picture.
    """
    start, height, width = layout[layer, 0], layout[layer, 1], layout[layer, 2]
    shrink = f32(1) / f32(1 << layer // LAYERS)
    x, y, sigma = keypoint[0] * shrink, keypoint[1] * shrink, keypoint[2] * shrink * f32(0.5)
    radians = keypoint[3] * f32(np.pi / 180)
    cos, sin = np.cos(radians) * sigma, np.sin(radians) * sigma
    last_x, last_y = f32(width - 1), f32(height - 1)
    count = grid.shape[1]

    for i in range(count):
        wanted_x = x + cos * grid[0, i] - sin * grid[1, i]
        wanted_y = y + sin * grid[0, i] + cos * grid[1, i]
        at_x, at_y = _clamp(wanted_x, last_x), _clamp(wanted_y, last_y)
        left, top = np.floor(at_x), np.floor(at_y)
        # On the last row or column, the share of the next is zero, and a later layer lies there.
        corners[i] = np.int32(top) * np.int32(width) + np.int32(left)
        scratch[RIGHTWARD, i], scratch[DOWNWARD, i] = at_x - left, at_y - top
        scratch[INSIDE, i] = f32(1) if (at_x == wanted_x) & (at_y == wanted_y) else f32(0)

    one, below = np.uint64(1), np.uint64(width)
    for i in range(count):  # bilinear
        upper = np.uint64(start) + corners[i]
        lower = upper + below
        down = scratch[DOWNWARD, i]
        near = values[upper] + down * (values[lower] - values[upper])
        far = values[upper + one] + down * (values[lower + one] - values[upper + one])
        scratch[SAMPLE, i] = near + scratch[RIGHTWARD, i] * (far - near)

    for i in range((side * (side - 1) + 15) // 16 * 16):
        under = np.uint64(i + side)
        falling = scratch[SAMPLE, under + one] - scratch[SAMPLE, i]
        rising = scratch[SAMPLE, i + 1] - scratch[SAMPLE, under]
        dx, dy = falling + rising, falling - rising
        inside = scratch[INSIDE, i] * scratch[INSIDE, under + one]
        scratch[MAGNITUDE, i] = np.sqrt(dx * dx + dy * dy) * inside
        scratch[TURN, i] = _turn(dx, dy)


@kernel
def _orient(
    values: np.ndarray,
    layout: np.ndarray,
    extrema: np.ndarray,
    scratch: np.ndarray,
    corners: np.ndarray,
    histograms: np.ndarray,
    keypoints: np.ndarray,
    layers: np.ndarray,
) -> int:
    """A keypoint for each peak in an extremum's histogram of gradient directions."""
    count, bins = 0, ORIENTATION_BINS
    raw, smooth = 0, 1
    for n in range(len(extrema)):
        if count == len(keypoints):
            break
        x, y, size, layer = extrema[n, X], extrema[n, Y], extrema[n, SIZE], int(extrema[n, LAYER])
        side = np.int64(ORIENTATION_SIDE)
        _gradients(
            values, layout, layer, (x, y, size, f32(0)), ORIENTATION_GRID, side, scratch, corners
        )

        for b in range(bins + 6):
            histograms[raw, b] = 0
        for row in range(ORIENTATION_SIDE - 1):
            for column in range(ORIENTATION_SIDE - 1):
                i = row * ORIENTATION_SIDE + column
                weight = (
                    scratch[MAGNITUDE, i] * ORIENTATION_WINDOW[row] * ORIENTATION_WINDOW[column]
                )
                place = scratch[TURN, i] * f32(bins)
                low = u32(place)
                share = weight * (place - f32(low))
                histograms[raw, low] += weight - share
                histograms[raw, low + 1] += share
        for b in range(6):  # the ends of the circle overlap
            histograms[raw, b] += histograms[raw, bins + b]
            histograms[raw, bins + b] = histograms[raw, b]

        highest = f32(0)
        for b in range(bins + 2):  # smooth[b] is centred on raw[b + 2]
            outer = histograms[raw, b] + histograms[raw, b + 4]
            inner = histograms[raw, b + 1] + histograms[raw, b + 3]
            value = outer + f32(4) * inner + f32(6) * histograms[raw, b + 2]
            histograms[smooth, b] = value
            highest = value if value > highest else highest

        for b in range(bins):
            before, peak, after = (
                histograms[smooth, b],
                histograms[smooth, b + 1],
                histograms[smooth, b + 2],
            )
            is_peak = (peak >= f32(SECOND_PEAK) * highest) & (peak > before) & (peak >= after)
            if is_peak and count < len(keypoints):
                summit = (
                    b + 3 + (before - after) / (2 * (before - 2 * peak + after))
                )  # a parabola's
                keypoints[count, 0], keypoints[count, 1], keypoints[count, 2] = x, y, size
                keypoints[count, 3] = summit * (360 / bins) % 360
                layers[count] = layer
                count += 1
    return count


@kernel
def _describe(
    values: np.ndarray,
    layout: np.ndarray,
    keypoints: np.ndarray,
    layers: np.ndarray,
    scratch: np.ndarray,
    corners: np.ndarray,
    columns: np.ndarray,
    bins: np.ndarray,
) -> None:
    """Share each gradient between 2 x 2 cells and 2 orientation bins, an axis at a time.

    `columns` is (SIDE - 1, CELLS + 2, BINS), flat: each column of gradients, pooled downwards.
    """
    for n in range(len(keypoints)):
        keypoint = keypoints[n, 0], keypoints[n, 1], keypoints[n, 2], keypoints[n, 3]
        _gradients(values, layout, layers[n], keypoint, GRID, np.int64(SIDE), scratch, corners)

        for b in range(len(columns)):
            columns[b] = 0
        for row in range(SIDE - 1):
            upper, lower = CELL_WEIGHTS[0, row], CELL_WEIGHTS[1, row]
            for column in range(SIDE - 1):
                i = row * SIDE + column
                step = np.int32(scratch[TURN, i] * f32(TURN_STEPS) + f32(0.5))
                cell = column * (CELLS + 2) + FIRST_CELL[row]
                add_histogram(columns, cell, BIN_SHARES, step, upper * scratch[MAGNITUDE, i])
                add_histogram(columns, cell + 1, BIN_SHARES, step, lower * scratch[MAGNITUDE, i])

        for column in range(SIDE - 1):
            for side in range(2):
                across = FIRST_CELL[column] + side - 1
                if 0 <= across < CELLS:
                    for down in range(CELLS):
                        cell = (n * CELLS + down) * CELLS + across
                        gathered = column * (CELLS + 2) + down + 1
                        add_histogram(bins, cell, columns, gathered, CELL_WEIGHTS[side, column])
