"""Integer kernels for nearest words and signatures. They give the same bits on every machine."""

import numpy as np

from visword_storage.compiled import inlined, kernel

SIGNATURE_BITS = 64
FAR = np.iinfo(np.int32).max


@inlined
def _dot_four(rows: np.ndarray, first: int, other: np.ndarray, at: int) -> tuple:
    """`rows[first : first + 4] @ other[at]`. The casts let LLVM multiply 16-bit lanes."""
    a = b = c = d = np.int32(0)
    for column in range(rows.shape[1]):
        value = np.int32(other[at, column])
        a = np.int32(a + np.int32(rows[first, column]) * value)
        b = np.int32(b + np.int32(rows[first + 1, column]) * value)
        c = np.int32(c + np.int32(rows[first + 2, column]) * value)
        d = np.int32(d + np.int32(rows[first + 3, column]) * value)
    return a, b, c, d


@inlined
def _insert(distances: np.ndarray, found: np.ndarray, row: int, distance: int, word: int) -> int:
    """Put a word into a row's sorted nearest ones, and return the distance of the last."""
    place = distances.shape[1] - 1
    while place and distances[row, place - 1] > distance:
        distances[row, place], found[row, place] = distances[row, place - 1], found[row, place - 1]
        place -= 1
    distances[row, place], found[row, place] = distance, word
    return distances[row, distances.shape[1] - 1]


@kernel
def nearest_in_cells(
    points: np.ndarray,
    visitors: np.ndarray,
    visitor_starts: np.ndarray,
    centroids: np.ndarray,
    half_norms: np.ndarray,
    cell_starts: np.ndarray,
    distances: np.ndarray,
    found: np.ndarray,
) -> None:
    """Improve each point's nearest centroids, a cell at a time so that centroids are read once.

    points (n, d) int16; centroids (words, d) uint8, grouped by cell; the points that probe cell c
    are `visitors[visitor_starts[c] : visitor_starts[c + 1]]`. `distances` (n, k) holds
    `|centroid|² / 2 - point · centroid` and starts at FAR.
    """
    four = np.empty((4, points.shape[1]), np.int16)
    for cell in range(len(cell_starts) - 1):
        end = visitor_starts[cell + 1]
        for first in range(visitor_starts[cell], end, 4):
            # A short group repeats its last point, whose copies accept nothing.
            for lane in range(4):
                row = visitors[min(first + lane, end - 1)]
                for column in range(points.shape[1]):
                    four[lane, column] = points[row, column]
            row_a, row_b = visitors[first], visitors[min(first + 1, end - 1)]
            row_c, row_d = visitors[min(first + 2, end - 1)], visitors[min(first + 3, end - 1)]
            last = distances.shape[1] - 1
            limit_a = distances[row_a, last]
            limit_b = distances[row_b, last] if first + 1 < end else -FAR
            limit_c = distances[row_c, last] if first + 2 < end else -FAR
            limit_d = distances[row_d, last] if first + 3 < end else -FAR
            for word in range(np.uint64(cell_starts[cell]), np.uint64(cell_starts[cell + 1])):
                a, b, c, d = _dot_four(four, 0, centroids, word)
                half = half_norms[word]
                if half - a < limit_a:
                    limit_a = _insert(distances, found, row_a, half - a, word)
                if half - b < limit_b:
                    limit_b = _insert(distances, found, row_b, half - b, word)
                if half - c < limit_c:
                    limit_c = _insert(distances, found, row_c, half - c, word)
                if half - d < limit_d:
                    limit_d = _insert(distances, found, row_d, half - d, word)


@kernel
def group(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Counting sort of labels in [0, count): the stable order, and where each label starts."""
    starts = np.zeros(count + 1, np.int64)
    for label in labels:
        starts[label + 1] += 1
    for label in range(count):
        starts[label + 1] += starts[label]
    order, taken = np.empty(len(labels), np.int64), np.zeros(count, np.int64)
    for position in range(len(labels)):
        label = labels[position]
        order[starts[label] + taken[label]] = position
        taken[label] += 1
    return order, starts


@kernel
def sign_residuals(
    points: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    words: np.ndarray,
    centroids: np.ndarray,
    projection: np.ndarray,
    signatures: np.ndarray,
) -> None:
    """For each word, the signs of the projected mean residual (ASMK*, Tolias et al. 2013).

    The points of `words[i]` are `members[starts[i] : starts[i + 1]]`; projection is (64, d) int16.
    """
    width = points.shape[1]
    total, residual = np.empty(width, np.int32), np.empty((1, width), np.int16)
    for i in range(len(words)):
        word, count = words[i], starts[i + 1] - starts[i]
        for column in range(width):
            total[column] = 0
        for member in range(starts[i], starts[i + 1]):
            row = members[member]
            for column in range(width):
                total[column] += points[row, column] - centroids[word, column]
        scale = np.float32(1 / count)
        for column in range(width):
            residual[0, column] = np.int16(np.float32(total[column]) * scale)
        bits = 0
        for bit in range(0, SIGNATURE_BITS, 4):
            a, b, c, d = _dot_four(projection, bit, residual, 0)
            bits |= ((a > 0) | (b > 0) << 1 | (c > 0) << 2 | (d > 0) << 3) << bit
        signatures[i] = bits
