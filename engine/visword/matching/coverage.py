"""Kernels that say how much of a picture some inliers cover."""

import numpy as np

from visword.matching.fitting import FOUND_X, FOUND_Y, QUERY_X, QUERY_Y
from visword_storage.compiled import inlined, routine

SAME_PLACE = 0.005  # SIFT puts several features at one place, and they count once
CELLS = 24  # across the grid on which spans are measured
SAMPLED = 96  # inliers whose spacing is measured
LINE_HEIGHT = 1 / 6  # of a picture: the most that a caption or a watermark's text takes
LEAST_OFF_LINE = 5  # inliers; chance adds fewer to those on such a line


@routine
def one_to_one(pairs: np.ndarray, count: int, agree: np.ndarray, chosen: np.ndarray) -> int:
    """Choose inliers so that each place, in either picture, is used once."""
    total, taken = 0, np.zeros((2, 256, 32), np.uint8)  # a bit a place; far places may share one
    for j in range(count):
        if not agree[j]:
            continue
        x, y = (
            int(pairs[QUERY_X, j] / SAME_PLACE + 4096),
            int(pairs[QUERY_Y, j] / SAME_PLACE + 4096),
        )
        u, v = (
            int(pairs[FOUND_X, j] / SAME_PLACE + 4096),
            int(pairs[FOUND_Y, j] / SAME_PLACE + 4096),
        )
        own, other = (0, y & 255, x >> 3 & 31), (1, v & 255, u >> 3 & 31)
        if not (taken[own] >> (x & 7) | taken[other] >> (u & 7)) & 1:
            taken[own] |= 1 << (x & 7)
            taken[other] |= 1 << (u & 7)
            chosen[total] = j
            total += 1
    return total


@inlined
def _cell(position: float, side: float) -> int:
    return min(max(int((position / side + 0.5) * CELLS), 0), CELLS - 1)


@routine
def span(points: np.ndarray, chosen: np.ndarray, features: np.ndarray, shape: np.ndarray) -> float:
    """The share of a picture's textured cells that the chosen points cover.

    A cell is covered if it is near a point, for their spacing, and within the ellipse of their
    scatter. So dense logos in two corners cover little. One line of text covers nothing.
    """
    count = min(len(chosen), SAMPLED)
    if count < LEAST_OFF_LINE:
        return 0.0
    xs, ys = np.empty(count), np.empty(count)
    mean_x = mean_y = xx = xy = yy = spacing = 0.0
    for i in range(count):
        j = chosen[i * len(chosen) // count]
        xs[i], ys[i] = points[0, j], points[1, j]
        mean_x, mean_y = mean_x + xs[i] / count, mean_y + ys[i] / count
    for i in range(count):
        on_line = 0
        for other in range(count):
            on_line += 0 <= ys[other] - ys[i] < LINE_HEIGHT * shape[1]
        if count - on_line < LEAST_OFF_LINE:
            return 0.0
        x, y = xs[i] - mean_x, ys[i] - mean_y
        xx, xy, yy = xx + x * x / count, xy + x * y / count, yy + y * y / count
        nearest = second = 1e9
        for other in range(count):
            gap = (xs[other] - xs[i]) ** 2 + (ys[other] - ys[i]) ** 2 if other != i else 1e9
            nearest, second = min(nearest, gap), min(second, max(nearest, gap))
        spacing += np.log(second + 1e-6) / count
    reach = 4 * np.exp(spacing)  # squared: twice the typical distance to the second neighbour

    seen, textured, covered = np.zeros((CELLS, CELLS), np.uint8), 0, 0
    for f in range(features.shape[1]):
        cell = _cell(features[0, f], shape[0]), _cell(features[1, f], shape[1])
        if seen[cell]:
            continue
        seen[cell] = 1
        textured += 1
        x, y = features[0, f] - mean_x, features[1, f] - mean_y
        if yy * x * x - 2 * xy * x * y + xx * y * y <= 5 * (xx * yy - xy * xy):
            for i in range(count):
                if (xs[i] - features[0, f]) ** 2 + (ys[i] - features[1, f]) ** 2 < reach:
                    covered += 1
                    break
    return covered / textured
