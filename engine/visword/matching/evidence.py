"""Kernels that weigh how well a query and a stored image agree. Only the pair itself counts."""

import numpy as np

from visword.matching.fitting import (
    FOUND_X,
    FOUND_Y,
    IMAGINARY,
    LEAST_FOR_PERSPECTIVE,
    QUERY_X,
    QUERY_Y,
    REAL,
    WEIGHT,
    best_similarity,
    mark_inliers,
    refine,
    refit,
)
from visword.vocabulary.geometry import DEGREES, POSITION_STEPS, SIZES
from visword_storage.compiled import inlined, kernel, routine

MATCH, INLIERS, EXACT, QUERY_SPAN, FOUND_SPAN, MODEL = range(6)  # columns of a row of evidence
COLUMNS = MODEL + 9

LEAST_INLIERS = 12  # for a match
LEAST_SPAN = 0.18  # of either picture, for a match
STAMP_SPAN, STAMP_INLIERS = 0.42, 90  # the span needed rises to this, at this many exact inliers
LEVEL = 0.03  # radians by which level inliers are turned, on average, at most
EXACT_SHARE = 0.2  # of the tolerance, within which an inlier is exact
MOST_PAIRS = 6000
MOST_REPEATS = 8  # features of one word that are paired, on each side
MOST_MAPPINGS = 3  # tried in turn, since a shared logo may have more inliers than the object
SAME_PLACE = 0.005  # SIFT puts several features at one place, and they count once
PATCH = 0.07
CELLS = 24  # across the grid on which spans are measured
SAMPLED = 96  # inliers whose spacing is measured
LINE_HEIGHT = 1 / 6  # of a picture: the most that a caption or a watermark's text takes
LEAST_OFF_LINE = 5  # inliers; chance adds fewer to those on such a line

_COSINES, _SINES = np.cos(np.radians(DEGREES)), np.sin(np.radians(DEGREES))


@inlined
def _is_match(evidence: np.ndarray, is_level: bool) -> bool:
    """Many or mostly exact inliers, on a small part of both pictures, are the mark of a stamp.

    One mapping may cover a logo and a caption but fit only one exactly, so level inliers all count.
    """
    exact, inliers = evidence[EXACT], evidence[INLIERS]
    many = (inliers if is_level else exact) / STAMP_INLIERS
    stamped = min(max(many, exact / max(inliers, 1.0) - 0.4), 1.0)
    needed = LEAST_SPAN + stamped * (STAMP_SPAN - LEAST_SPAN)
    return max(evidence[QUERY_SPAN], evidence[FOUND_SPAN]) >= needed


@inlined
def _are_level(pairs: np.ndarray, chosen: np.ndarray) -> bool:
    real = imaginary = 0.0
    for j in chosen:
        real, imaginary = real + pairs[REAL, j], imaginary + pairs[IMAGINARY, j]
    return abs(imaginary) < LEVEL * real


@kernel
def gather_evidence(
    query: tuple, starts: np.ndarray, words: np.ndarray, geometry: np.ndarray, shapes: np.ndarray,
    evidence: np.ndarray, links: np.ndarray
) -> None:  # fmt: skip
    """Fill a row of `evidence` for each stored image.

    `query` is (slots, bag starts, bag members, frames, shape): `slots[word]` is 1 + the word's
    place in the bag, or 0, and `frames` (4, n) holds each feature's x, y and the complex inverse
    of its size and angle. `shapes` are widths and heights, of area 1. `links` (2, MOST_PAIRS)
    receives the last image's inliers, as query feature and stored feature.
    """
    slots, bag_starts, members, frames, query_shape = query
    pairs, who = np.empty((7, MOST_PAIRS), np.float32), np.empty((2, MOST_PAIRS), np.int32)
    agree, chosen = np.empty(MOST_PAIRS, np.uint8), np.empty(MOST_PAIRS, np.int32)
    trial = np.empty(COLUMNS)
    for image in range(len(evidence)):
        first, end = starts[image], starts[image + 1]
        points = np.empty((2, end - first), np.float32)
        for f in range(end - first):
            x, y = geometry[first + f] & 1023, geometry[first + f] >> 10 & 1023
            points[0, f] = ((x + 0.5) / POSITION_STEPS - 0.5) * shapes[image, 0]
            points[1, f] = ((y + 0.5) / POSITION_STEPS - 0.5) * shapes[image, 1]
        count = _pair_up(slots, bag_starts, members, words[first:end], who, pairs)
        for j in range(count):
            own, other = who[0, j], geometry[first + who[1, j]]
            size = SIZES[other >> 20 & 63]
            real, imaginary = size * _COSINES[other >> 26], size * _SINES[other >> 26]
            pairs[QUERY_X, j], pairs[QUERY_Y, j] = frames[0, own], frames[1, own]
            pairs[FOUND_X, j], pairs[FOUND_Y, j] = points[0, who[1, j]], points[1, who[1, j]]
            pairs[REAL, j] = real * frames[2, own] - imaginary * frames[3, own]
            pairs[IMAGINARY, j] = real * frames[3, own] + imaginary * frames[2, own]

        for _ in range(MOST_MAPPINGS):
            model = trial[MODEL:]
            if count < 2 or best_similarity(pairs, count, model, agree) < 3:
                break
            refine(pairs, count, model, agree)
            inliers = _one_to_one(pairs, count, agree, chosen)
            trial[INLIERS] = inliers
            trial[EXACT] = trial[QUERY_SPAN] = trial[FOUND_SPAN] = 0
            if inliers >= LEAST_INLIERS:
                some = chosen[:inliers]
                trial[QUERY_SPAN] = _span(pairs[QUERY_X:], some, frames, query_shape)
                trial[FOUND_SPAN] = _span(pairs[FOUND_X:], some, points, shapes[image])
                trial[EXACT] = _sharpen(pairs, count, some, model)
            trial[MATCH] = _is_match(trial, _are_level(pairs, chosen[:inliers]))
            if trial[MATCH] or inliers > evidence[image, INLIERS]:
                for column in range(COLUMNS):
                    evidence[image, column] = trial[column]
                for j in range(inliers):
                    links[0, j], links[1, j] = who[0, chosen[j]], who[1, chosen[j]]
            if trial[MATCH] or inliers < LEAST_INLIERS:
                break
            count = _drop(pairs, who, count, agree)


@routine
def _pair_up(
    slots: np.ndarray, bag_starts: np.ndarray, members: np.ndarray, words: np.ndarray,
    who: np.ndarray, pairs: np.ndarray
) -> int:  # fmt: skip
    """Pair features that share a word. If there are too many, words that repeat give fewer."""
    most = MOST_REPEATS
    while True:
        count = end = 0
        for first in range(len(words)):
            slot = slots[np.uint32(words[first])]
            if slot == 0 or first < end:
                continue
            end = first + 1
            while end < len(words) and words[end] == words[first]:
                end += 1
            low, high = bag_starts[slot - 1], bag_starts[slot]
            weight = 1 / np.sqrt((high - low) * (end - first))
            for own in range(low, min(high, low + most)):
                for other in range(first, min(end, first + most)):
                    if count < MOST_PAIRS:
                        who[0, count], who[1, count] = members[own], other
                        pairs[WEIGHT, count] = weight
                        count += 1
        if count < MOST_PAIRS or most == 1:
            return count
        most //= 2


@routine
def _one_to_one(pairs: np.ndarray, count: int, agree: np.ndarray, chosen: np.ndarray) -> int:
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


@routine
def _sharpen(pairs: np.ndarray, count: int, chosen: np.ndarray, model: np.ndarray) -> int:
    """Refit to the closest inliers, and count the chosen ones that then fit exactly."""
    close = np.empty(count, np.uint8)
    for share in (2 * EXACT_SHARE, EXACT_SHARE):
        if mark_inliers(pairs, count, model, share, close) >= 2 * LEAST_FOR_PERSPECTIVE:
            refit(pairs, count, close, np.int64(8), model)
    total = 0
    for j in chosen:
        total += int(close[j])
    return total


@routine
def _drop(pairs: np.ndarray, who: np.ndarray, count: int, agree: np.ndarray) -> int:
    """Drop a rejected mapping's patches of the query, or their leftovers would form another."""
    kept, used = 0, np.zeros((64, 64), np.uint8)
    for j in range(count):
        used[_patch(pairs[QUERY_X, j], pairs[QUERY_Y, j])] |= agree[j]
    for j in range(count):
        if not used[_patch(pairs[QUERY_X, j], pairs[QUERY_Y, j])]:
            for row in range(len(pairs)):
                pairs[row, kept] = pairs[row, j]
            who[0, kept], who[1, kept] = who[0, j], who[1, j]
            kept += 1
    return kept


@inlined
def _patch(x: float, y: float) -> tuple[int, int]:
    return int(x / PATCH + 4096) & 63, int(y / PATCH + 4096) & 63


@inlined
def _cell(position: float, side: float) -> int:
    return min(max(int((position / side + 0.5) * CELLS), 0), CELLS - 1)


@routine
def _span(points: np.ndarray, chosen: np.ndarray, features: np.ndarray, shape: np.ndarray) -> float:
    """The share of a picture's textured cells that the chosen points cover.

    A cell is covered if it is near a point, for their spacing, and within the ellipse of their
    scatter. So dense logos in two corners cover little. One line of text covers nothing.
    """
    count = min(len(chosen), SAMPLED)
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
