"""Extrema of the difference of Gaussians (Lowe 2004, sections 3.1 and 4)."""

import numpy as np

from visword.features.sift.scale_space import BORDER, FIRST_SIGMA, INTERVALS, LAYERS, ScaleSpace
from visword.threads import parallel
from visword_storage.compiled import inlined, kernel, routine

LEAST_CONTRAST = 0.5  # grey levels; far below the paper's, so that dim pictures get features
EDGE_RATIO = 10.0  # of the principal curvatures: the paper's r
MOST_OFFSET = 1.0  # samples that refinement may move an extremum
PIXELS_AN_EXTREMUM = 4  # sets the room for them; noise has one in about 30
BAND_PIXELS = 100_000  # of an octave: one thread's share at a time
LEAST_BAND_ROWS = 32

X, Y, SIZE, CONTRAST, LAYER = range(5)  # the columns of a table of extrema


def find_extrema(space: ScaleSpace) -> np.ndarray:
    """(n, 5) float32. X, Y and SIZE, which is two sigmas, are in pixels of the picture."""
    bands = []
    for number in range(space.octaves):
        _, height, width = space.octave(number).shape
        step = max(BAND_PIXELS // width, LEAST_BAND_ROWS)
        end = height - BORDER
        bands += [(number, top, min(top + step, end)) for top in range(BORDER, end, step)]
    tables = parallel(lambda band: _in_band(space, *band), bands)
    return np.concatenate([np.empty((0, 5), np.float32), *tables])


def _in_band(space: ScaleSpace, octave: int, top: int, end: int) -> np.ndarray:
    gaussians = space.octave(octave)
    width = gaussians.shape[2]
    table = np.empty(((end - top) * width // PIXELS_AN_EXTREMUM, 5), np.float32)
    rows, bounds = np.empty((LAYERS - 1, 3, width), np.float32), np.empty((2, width), np.float32)
    marks = np.zeros(-(-width // 8), np.uint64)
    count = _scan(gaussians, octave, top, end, rows, bounds, marks.view(np.uint8), marks, table)
    return table[:count]


@inlined
def _greater(a: float, b: float) -> float:
    return a if a > b else b


@inlined
def _lesser(a: float, b: float) -> float:
    return a if a < b else b


@kernel
def _scan(
    gaussians: np.ndarray,
    octave: int,
    top: int,
    end: int,
    rows: np.ndarray,
    bounds: np.ndarray,
    marks: np.ndarray,
    eight_marks: np.ndarray,
    table: np.ndarray,
) -> int:
    """Fill the table with the extrema in an octave's rows `top:end`, and return their number.

    Differences are never stored whole: `rows[layer, y % 3]` holds the last three rows of each.
    `marks` and `eight_marks` are the same memory, as bytes and as words.
    """
    width, count = gaussians.shape[2], np.int64(0)
    for newest in range(top - 1, end + 1):
        slot = newest % 3
        for layer in range(LAYERS - 1):
            for x in range(width):
                rows[layer, slot, x] = gaussians[layer + 1, newest, x] - gaussians[layer, newest, x]
        if newest <= top:
            continue
        y = newest - 1
        for layer in range(1, INTERVALS + 1):
            _mark(rows, layer, y % 3, bounds, marks)
            for word in range(len(eight_marks)):
                if eight_marks[word]:
                    for x in range(8 * word, 8 * word + 8):
                        if marks[x] and count < len(table):
                            count += _refine(rows, octave, layer, y, x, table, count)
    return int(count)


@routine
def _mark(rows: np.ndarray, layer: int, slot: int, bounds: np.ndarray, marks: np.ndarray) -> None:
    """Mark the samples of one row that none of their 26 neighbours exceeds, or undercuts."""
    width = rows.shape[2]
    for x in range(width):
        high = low = rows[layer, slot, x]
        for near in range(3):
            for row in range(3):
                value = rows[layer - 1 + near, row, x]
                high, low = _greater(high, value), _lesser(low, value)
        bounds[0, x], bounds[1, x] = high, low
    least = np.float32(0.8 * LEAST_CONTRAST)  # refinement adds a little
    for step in range(width - 2 * BORDER):
        left, x, right = step + BORDER - 1, step + BORDER, step + BORDER + 1
        high = _greater(_greater(bounds[0, left], bounds[0, x]), _greater(bounds[0, right], least))
        low = _lesser(_lesser(bounds[1, left], bounds[1, x]), _lesser(bounds[1, right], -least))
        marks[x] = (rows[layer, slot, x] >= high) | (rows[layer, slot, x] <= low)


@routine
def _refine(
    d: np.ndarray, octave: int, layer: int, y: int, x: int, table: np.ndarray, row: int
) -> bool:
    """Fit a quadratic around a sample of the differences `d`, and keep its peak if it is stable."""
    up, mid, down = (y - 1) % 3, y % 3, (y + 1) % 3
    left, right, finer, coarser = x - 1, x + 1, layer - 1, layer + 1
    value = d[layer, mid, x]
    dxx = d[layer, mid, right] + d[layer, mid, left] - 2 * value
    dyy = d[layer, down, x] + d[layer, up, x] - 2 * value
    dxy = (
        d[layer, down, right] - d[layer, down, left] - d[layer, up, right] + d[layer, up, left]
    ) / 4
    trace, determinant = dxx + dyy, dxx * dyy - dxy * dxy
    if trace * trace * EDGE_RATIO >= (EDGE_RATIO + 1) * (EDGE_RATIO + 1) * determinant:
        return False  # on an edge (equation 4)

    dx = (d[layer, mid, right] - d[layer, mid, left]) / 2
    dy = (d[layer, down, x] - d[layer, up, x]) / 2
    ds = (d[coarser, mid, x] - d[finer, mid, x]) / 2
    dss = d[coarser, mid, x] + d[finer, mid, x] - 2 * value
    dxs = (
        d[coarser, mid, right] - d[coarser, mid, left] - d[finer, mid, right] + d[finer, mid, left]
    ) / 4
    dys = (d[coarser, down, x] - d[coarser, up, x] - d[finer, down, x] + d[finer, up, x]) / 4

    # The offset is minus the Hessian's inverse times the gradient (equation 3), by cofactors.
    cxx, cyy, css = dyy * dss - dys * dys, dxx * dss - dxs * dxs, determinant
    cxy, cxs, cys = dxs * dys - dxy * dss, dxy * dys - dxs * dyy, dxy * dxs - dxx * dys
    scale = -1 / (dxx * cxx + dxy * cxy + dxs * cxs)
    across = scale * (cxx * dx + cxy * dy + cxs * ds)
    along = scale * (cxy * dx + cyy * dy + cys * ds)
    deeper = scale * (cxs * dx + cys * dy + css * ds)
    contrast = abs(value + (dx * across + dy * along + ds * deeper) / 2)
    near = (abs(across) < MOST_OFFSET) & (abs(along) < MOST_OFFSET) & (abs(deeper) < MOST_OFFSET)
    if not (near and contrast >= LEAST_CONTRAST):
        return False

    pixel = 1 << octave
    table[row, X] = (x + across) * pixel
    table[row, Y] = (y + along) * pixel
    table[row, SIZE] = 2 * FIRST_SIGMA * np.exp2((layer + deeper) / INTERVALS) * pixel
    table[row, CONTRAST] = contrast
    table[row, LAYER] = octave * LAYERS + layer
    return True
