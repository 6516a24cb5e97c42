"""Kernels that pair the features of two pictures: by shared words, and then under a mapping.

Both work on what an index stores, a word and a frame for each feature. So a picture gives the same
pairs whether it is a query or was stored long ago.

A picture's `frames` are (4, n): x, y, and size and angle as a complex number, in the units of
`fitting`. A pair's features are a column of `who`: the query's, then the found picture's.
"""

import numpy as np

from visword.matching.fitting import (
    FOUND_X,
    FOUND_Y,
    IMAGINARY,
    QUERY_X,
    QUERY_Y,
    REAL,
    TOLERANCE,
    WEIGHT,
    alike,
    tolerance_at,
)
from visword.vocabulary.geometry import DEGREES, POSITION_STEPS, SIZES
from visword_storage.compiled import inlined, routine

MOST_PAIRS = 6000
MOST_REPEATS = 8  # features of one word that are paired, on each side
REACH = 1.5  # tolerances around its mapped place in which a feature's partners are sought
CELL = REACH * TOLERANCE
OCTANTS = 8

_COSINES, _SINES = np.cos(np.radians(DEGREES)), np.sin(np.radians(DEGREES))
_COS_30, _SIN_30 = 0.75**0.5, 0.5


@routine
def unpack_frames(geometry: np.ndarray, shape: np.ndarray) -> np.ndarray:
    frames = np.empty((4, len(geometry)), np.float32)
    for f in range(len(geometry)):
        frames[0, f], frames[1, f], frames[2, f], frames[3, f] = _frame(geometry[f], shape)
    return frames


@inlined
def _frame(packed: np.uint32, shape: np.ndarray) -> tuple[float, float, float, float]:
    x = (((packed & 1023) + 0.5) / POSITION_STEPS - 0.5) * shape[0]
    y = (((packed >> 10 & 1023) + 0.5) / POSITION_STEPS - 0.5) * shape[1]
    size, angle = SIZES[packed >> 20 & 63], packed >> 26
    return x, y, size * _COSINES[angle], size * _SINES[angle]


@routine
def pair_words(
    firsts: np.ndarray, own_words: np.ndarray, words: np.ndarray, who: np.ndarray, pairs: np.ndarray
) -> int:
    """Pair features that share a word. If there are too many, words that repeat give fewer.

    `firsts[word]` is 1 + the place of the query's first feature with that word, or 0.
    """
    most = MOST_REPEATS
    while True:
        count = end = 0
        for first in range(len(words)):
            own_first = firsts[np.uint32(words[first])] - 1
            if own_first < 0 or first < end:
                continue
            end, own_end = _end_of_word(words, first), _end_of_word(own_words, own_first)
            weight = 1 / np.sqrt((own_end - own_first) * (end - first))
            for own in range(own_first, min(own_end, own_first + most)):
                for other in range(first, min(end, first + most)):
                    if count < MOST_PAIRS:
                        who[0, count], who[1, count] = own, other
                        pairs[WEIGHT, count] = weight
                        count += 1
        if count < MOST_PAIRS or most == 1:
            return count
        most //= 2


@inlined
def _end_of_word(words: np.ndarray, first: int) -> int:
    end = first + 1
    while end < len(words) and words[end] == words[first]:
        end += 1
    return end


@routine
def place_pairs(
    own_frames: np.ndarray, geometry: np.ndarray, shape: np.ndarray, who: np.ndarray, count: int,
    pairs: np.ndarray
) -> None:  # fmt: skip
    """Fill in the pairs' points, and the similarity that each implies."""
    for j in range(count):
        own = who[0, j]
        x, y, real, imaginary = _frame(geometry[who[1, j]], shape)
        own_real, own_imaginary = own_frames[2, own], own_frames[3, own]
        square = own_real * own_real + own_imaginary * own_imaginary
        pairs[QUERY_X, j], pairs[QUERY_Y, j] = own_frames[0, own], own_frames[1, own]
        pairs[FOUND_X, j], pairs[FOUND_Y, j] = x, y
        pairs[REAL, j] = (real * own_real + imaginary * own_imaginary) / square
        pairs[IMAGINARY, j] = (imaginary * own_real - real * own_imaginary) / square


@routine
def grid_of(frames: np.ndarray, shape: np.ndarray) -> tuple:
    """The query's features by angle, row and column: (columns, rows, starts, members, frames).

    Each is also listed in the rows and octants beside its own, so that all the possible partners of
    a feature are one run of three columns.
    """
    columns, rows = int(shape[0] / CELL) + 3, int(shape[1] / CELL) + 3
    count = frames.shape[1]
    cells, owners, listed = np.empty(9 * count, np.int32), np.empty(9 * count, np.int32), 0
    starts = np.zeros(OCTANTS * rows * columns + 1, np.int32)
    for f in range(count):
        column = int(frames[0, f] / CELL + columns / 2)
        row = int(frames[1, f] / CELL + rows / 2)
        real, imaginary, last = frames[2, f], frames[3, f], -1
        for cosine, sine in ((_COS_30, -_SIN_30), (1.0, 0.0), (_COS_30, _SIN_30)):
            octant = _octant(real * cosine - imaginary * sine, real * sine + imaginary * cosine)
            if octant != last:
                for beside in range(row - 1, row + 2):
                    cells[listed], owners[listed] = (octant * rows + beside) * columns + column, f
                    starts[cells[listed]] += 1
                    listed += 1
            last = octant
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    members, own_frames = np.empty(listed, np.int32), np.empty((listed, 4), np.float32)
    for i in range(listed):
        starts[cells[i]] -= 1
        members[starts[cells[i]]] = owners[i]
        for part in range(4):
            own_frames[starts[cells[i]], part] = frames[part, owners[i]]
    return columns, rows, starts, members, own_frames


@inlined
def _octant(real: float, imaginary: float) -> int:
    return 4 * (real < 0) + 2 * (imaginary < 0) + (abs(real) < abs(imaginary))


@routine
def pair_nearby(grid: tuple, frames: np.ndarray, model: np.ndarray, who: np.ndarray) -> int:
    """Pair features that the model brings together in place, size and angle, whatever the word."""
    columns, rows, starts, members, own_frames = grid
    m0, m1, m2, m3, m4, m5, m6, m7, m8 = _inverse(model)
    count, half = 0, np.float32(0.5)
    for f in range(frames.shape[1]):
        u, v = frames[0, f], frames[1, f]
        nearness = np.float32(1) / (m6 * u + m7 * v + m8)
        x, y = (m0 * u + m1 * v + m2) * nearness, (m3 * u + m4 * v + m5) * nearness
        across, down = x / CELL + columns / 2, y / CELL + rows / 2
        if not (nearness > 0 and 0 <= across < columns and 0 <= down < rows):
            continue
        # The similarity nearest to the inverse's derivative, and the frame that it expects.
        a = half * (m0 - m6 * x + m4 - m7 * y) * nearness
        b = half * (m3 - m6 * y - m1 + m7 * x) * nearness
        real, imaginary = a * frames[2, f] - b * frames[3, f], b * frames[2, f] + a * frames[3, f]
        shrink = np.sqrt(a * a + b * b)
        limit = (tolerance_at(1 / shrink, REACH) * shrink) ** 2
        line, column = (_octant(real, imaginary) * rows + int(down)) * columns, int(across)
        first, end = starts[line + max(column - 1, 0)], starts[line + min(column + 2, columns)]
        for i in range(np.uint32(first), np.uint32(end)):  # without a branch, which would miss
            near = (own_frames[i, 0] - x) ** 2 + (own_frames[i, 1] - y) ** 2 < limit
            who[0, count], who[1, count] = members[i], f
            fits = near & alike(own_frames[i, 2], own_frames[i, 3], real, imaginary)
            count += fits & (count < who.shape[1] - 1)
    return count


@inlined
def _inverse(m: np.ndarray) -> tuple:
    """Of a 3 x 3 matrix, by cofactors."""
    a, b, c = m[4] * m[8] - m[5] * m[7], m[5] * m[6] - m[3] * m[8], m[3] * m[7] - m[4] * m[6]
    scale = 1 / (m[0] * a + m[1] * b + m[2] * c)
    return (
        np.float32(scale * a),
        np.float32(scale * (m[2] * m[7] - m[1] * m[8])),
        np.float32(scale * (m[1] * m[5] - m[2] * m[4])),
        np.float32(scale * b),
        np.float32(scale * (m[0] * m[8] - m[2] * m[6])),
        np.float32(scale * (m[2] * m[3] - m[0] * m[5])),
        np.float32(scale * c),
        np.float32(scale * (m[1] * m[6] - m[0] * m[7])),
        np.float32(scale * (m[0] * m[4] - m[1] * m[3])),
    )


@routine
def keep_similar(
    lexicon: tuple, own_words: np.ndarray, words: np.ndarray, nearby: np.ndarray, count: int,
    who: np.ndarray, pairs: np.ndarray
) -> int:  # fmt: skip
    """Of the `nearby` pairs, keep those whose words are similar, weighted by how similar."""
    centroids, limit = lexicon
    kept = 0
    for j in range(count):
        distance = _distance(centroids, own_words[nearby[0, j]], words[nearby[1, j]])
        if distance <= limit and kept < MOST_PAIRS:
            who[0, kept], who[1, kept] = nearby[0, j], nearby[1, j]
            pairs[WEIGHT, kept] = min(1.0, 0.1 + 2 * (1 - distance / (limit + 1)))
            kept += 1
    return kept


@inlined
def _distance(centroids: np.ndarray, first: int, second: int) -> np.int32:
    """Squared. The narrow types let it compile to wide vectors."""
    one, other, total = centroids[np.uint32(first)], centroids[np.uint32(second)], np.int32(0)
    for d in range(centroids.shape[1]):
        gap = np.int16(np.int16(one[d]) - np.int16(other[d]))
        total = np.int32(total + np.int32(gap) * np.int32(gap))
    return total


@routine
def count_rivals(
    centroids: np.ndarray, own_word: int, words: np.ndarray, frames: np.ndarray, partner: int
) -> int:
    """The features elsewhere in the found picture that suit a feature as well as its partner."""
    x, y = frames[0, partner], frames[1, partner]
    real, imaginary = frames[2, partner], frames[3, partner]
    is_possible = np.empty(frames.shape[1], np.uint8)
    for f in range(frames.shape[1]):
        elsewhere = (frames[0, f] - x) ** 2 + (frames[1, f] - y) ** 2 > np.float32(TOLERANCE**2)
        is_possible[f] = elsewhere & alike(frames[2, f], frames[3, f], real, imaginary)
    distance, total = _distance(centroids, own_word, words[partner]), 0
    for f in range(frames.shape[1]):
        if is_possible[f]:
            total += _distance(centroids, own_word, words[f]) <= distance
    return total
