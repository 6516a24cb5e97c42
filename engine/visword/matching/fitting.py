"""Kernels that find the mapping which most of two pictures' shared words agree with.

Points are measured from the middle of their picture, in units of the square root of its area. A
correspondence is a column of `pairs`: the query point, the found point, the similarity that their
sizes and angles imply (as a complex number), and a weight that is low for repeated words.
"""

import numpy as np

from visword_storage.compiled import inlined, routine

QUERY_X, QUERY_Y, FOUND_X, FOUND_Y, REAL, IMAGINARY, WEIGHT = range(7)

TOLERANCE = 0.025  # of an inlier's position; about 14 pixels of 640 x 480
LEAST_TOLERANCE = 0.005  # where the query falls small, features are still no more exact than this
SHAPE_TOLERANCE = 0.3  # on |a - b|² / |a||b| for two similarities: 32 degrees, or 1.7 in scale
DRIFT = 0.25  # how far a single feature's similarity may stray, for each unit of distance
MOST_HYPOTHESES = 256
SURE_VOTES = 30  # a hypothesis with this many needs no rival
LEAST_FOR_PERSPECTIVE = 12
STIFFNESS = 1e-3  # holds to the earlier model whatever the inliers leave open


@inlined
def tolerance_at(scale: float, share: float) -> np.float32:
    return np.float32(share * max(LEAST_TOLERANCE, TOLERANCE * min(scale, 1.0)))


@routine
def best_similarity(pairs: np.ndarray, count: int, model: np.ndarray, agree: np.ndarray) -> int:
    """Try single correspondences as hypotheses (Philbin et al. 2007), and keep the best supported.

    Writes its 3 x 3 `model`, marks the pairs that `agree`, and returns their number.
    """
    best, best_votes, stride = 0, np.float32(-1), 1 + count // MOST_HYPOTHESES
    for i in range(0, count, stride):
        _vote(pairs, count, i, agree)
        votes = np.int32(0)
        for j in range(count):
            votes += np.int32(pairs[WEIGHT, j] * np.float32(256)) * agree[j]
        if votes > best_votes:
            best, best_votes = i, np.float32(votes)
        if best_votes > 256 * SURE_VOTES and i > count // 2:
            break
    _vote(pairs, count, best, agree)
    real, imaginary = pairs[REAL, best], pairs[IMAGINARY, best]
    x, y = pairs[QUERY_X, best], pairs[QUERY_Y, best]
    model[0], model[1], model[2] = real, -imaginary, pairs[FOUND_X, best] - real * x + imaginary * y
    model[3], model[4], model[5] = imaginary, real, pairs[FOUND_Y, best] - imaginary * x - real * y
    model[6], model[7], model[8] = 0, 0, 1
    total = 0
    for j in range(count):
        total += agree[j]
    return total


@routine
def _vote(pairs: np.ndarray, count: int, i: int, agree: np.ndarray) -> None:
    real, imaginary = pairs[REAL, i], pairs[IMAGINARY, i]
    query_x, query_y = pairs[QUERY_X, i], pairs[QUERY_Y, i]
    found_x, found_y = pairs[FOUND_X, i], pairs[FOUND_Y, i]
    square = real * real + imaginary * imaginary
    slack = tolerance_at(np.sqrt(square), 1.0) ** 2
    for j in range(count):
        across, down = pairs[QUERY_X, j] - query_x, pairs[QUERY_Y, j] - query_y
        x, y = real * across - imaginary * down, imaginary * across + real * down
        miss_x, miss_y = pairs[FOUND_X, j] - found_x - x, pairs[FOUND_Y, j] - found_y - y
        near = miss_x * miss_x + miss_y * miss_y < slack + np.float32(DRIFT**2) * (x * x + y * y)
        agree[j] = near & alike(pairs[REAL, j], pairs[IMAGINARY, j], real, imaginary)


@inlined
def alike(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.bool:
    gap = (a - c) * (a - c) + (b - d) * (b - d)
    return gap * gap < np.float32(SHAPE_TOLERANCE**2) * (a * a + b * b) * (c * c + d * d)


@routine
def mark_inliers(
    pairs: np.ndarray, count: int, model: np.ndarray, share: float, agree: np.ndarray
) -> int:
    """Mark the pairs that fit the model in place, size and angle, at a share of the tolerance."""
    m = model.astype(np.float32)
    m0, m1, m2, m3, m4, m5, m6, m7 = m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7]
    total, half = 0, np.float32(0.5)
    for j in range(count):
        x, y = pairs[QUERY_X, j], pairs[QUERY_Y, j]
        depth = m6 * x + m7 * y + np.float32(1)
        u, v = (m0 * x + m1 * y + m2) / depth, (m3 * x + m4 * y + m5) / depth
        # The similarity nearest to the model's derivative at this point.
        real = half * (m0 - m6 * u + m4 - m7 * v) / depth
        imaginary = half * (m3 - m6 * v - m1 + m7 * u) / depth
        scale = min(np.sqrt(real * real + imaginary * imaginary), np.float32(1))
        limit = np.float32(share) * max(np.float32(LEAST_TOLERANCE), np.float32(TOLERANCE) * scale)
        miss_x, miss_y = pairs[FOUND_X, j] - u, pairs[FOUND_Y, j] - v
        fits = (miss_x * miss_x + miss_y * miss_y < limit * limit) & (depth > 0)
        agree[j] = fits & alike(pairs[REAL, j], pairs[IMAGINARY, j], real, imaginary)
        total += agree[j]
    return total


@routine
def refit(pairs: np.ndarray, count: int, agree: np.ndarray, free: int, model: np.ndarray) -> None:
    """Weighted least squares on the model's first `free` entries: 6 is affine, 8 projective."""
    system = np.zeros((8, 9))
    for j in range(count):
        if not agree[j]:
            continue
        x, y, weight = (
            np.float64(pairs[QUERY_X, j]),
            np.float64(pairs[QUERY_Y, j]),
            pairs[WEIGHT, j],
        )
        for axis in range(2):
            target, at = np.float64(pairs[FOUND_X + axis, j]), 3 * axis
            terms = (x, y, 1.0, -x * target, -y * target, target)
            places = (at, at + 1, at + 2, 6, 7, 8)
            for a in range(5):
                for b in range(6):
                    system[places[a], places[b]] += weight * terms[a] * terms[b]
    for row in range(8):
        if row >= free:
            model[row] = 0
        system[row, row] += STIFFNESS
        system[row, 8] += STIFFNESS * model[row]
    for pivot in range(free):  # Gauss-Jordan; the matrix is positive definite
        for row in range(free):
            factor = system[row, pivot] / system[pivot, pivot] if row != pivot else 0.0
            for column in range(9):
                system[row, column] -= factor * system[pivot, column]
    for row in range(free):
        model[row] = system[row, 8] / system[row, row]


@routine
def refine(pairs: np.ndarray, count: int, model: np.ndarray, agree: np.ndarray) -> int:
    """Grow a similarity's support into an affine mapping, or a homography if there is enough."""
    free, total = np.int64(6), 0
    for share in (2.0, 1.0):
        refit(pairs, count, agree, free, model)
        total = mark_inliers(pairs, count, model, share, agree)
    if total < LEAST_FOR_PERSPECTIVE:
        return total
    for _ in range(5):
        before = total
        for share in (2.0, 1.0):
            mark_inliers(pairs, count, model, share, agree)
            refit(pairs, count, agree, free + 2, model)
        total = mark_inliers(pairs, count, model, 1.0, agree)
        if total <= before + before // 20:
            break
    return total
