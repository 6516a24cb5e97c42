"""Kernels that weigh how well the geometry of two pictures agrees. Only the pair itself counts.

A few shared words propose a mapping. It then gathers all features that it brings together and whose
words are similar, as in guided matching (Hartley and Zisserman 2004, section 4.8).
"""

import numpy as np

from visword.matching.correspondence import (
    MOST_PAIRS,
    count_rivals,
    grid_of,
    keep_similar,
    pair_nearby,
    pair_words,
    place_pairs,
    unpack_frames,
)
from visword.matching.coverage import one_to_one, span
from visword.matching.fitting import (
    FOUND_X,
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
from visword_storage.compiled import inlined, kernel, routine

# Columns of a row of evidence. What is NARROW lacks only span, and sketches may make it a match.
MATCH, NARROW, INLIERS, DISTINCT, EXACT, SPAN, MODEL = range(7)
COLUMNS = MODEL + 9

LEAST_SEEDS = 3  # shared words that agree on a mapping, before it is tried
LEAST_TO_GROW = 8  # inliers of a first round that earn another
MOST_ROUNDS = 8
LEAST_GAIN = 1.04  # from one round to the next, to go on
MOST_MAPPINGS = 3  # tried in turn, since a shared logo may have more inliers than the object
LATER_DISTINCT_SHARE = 0.85  # for a match by a later one; a template's leftovers are repeats
PATCH = 0.07
RIVALS_SAMPLED = 48  # inliers

LEAST_SUPPORT = 11  # for a match: distinct inliers, times their share of all inliers
PATTERN_DISTINCT, PATTERN_EXACT, PATTERN_EXACT_SHARE = 20, 50, 0.25  # or all of these
IDENTICAL = 0.8  # the exact share at which a pattern needs no distinct inliers
LEAST_SPAN = 0.18  # of either picture, for a match
STAMP_SPAN, STAMP_INLIERS = 0.42, 90  # the span needed rises to this, at this many exact inliers
STAMP_EXACT_SHARE = 0.3
NARROW_SPAN = 0.25  # enough for inliers that are turned, as a stamp's are not
STAMP_SCALE = 0.25  # the logarithm of the most by which a stamp's size differs between pictures
SURE_WEIGHT = 0.6  # of a pair whose words are clearly similar
LEVEL = 0.03  # radians by which level inliers are turned, on average, at most
EXACT_SHARE = 0.2  # of the tolerance, within which an inlier is exact


@inlined
def _is_beyond_repeats(evidence: np.ndarray) -> bool:
    """Any two pages in one font have hundreds of inliers, but few distinct and few exact ones."""
    inliers, distinct, exact = evidence[INLIERS], evidence[DISTINCT], evidence[EXACT]
    fits_exactly = exact >= max(PATTERN_EXACT, PATTERN_EXACT_SHARE * inliers)
    is_same_pattern = fits_exactly and (
        distinct >= PATTERN_DISTINCT or exact >= IDENTICAL * inliers
    )
    return is_same_pattern or distinct * distinct >= LEAST_SUPPORT * inliers


@inlined
def _is_beyond_stamp(evidence: np.ndarray, is_level: bool) -> bool:
    """Many or mostly exact inliers, on a small part of both pictures, are the mark of a stamp.

    One mapping may cover a logo and a caption but fit only one exactly, so level inliers all count.
    """
    exact, inliers = evidence[EXACT], evidence[INLIERS]
    many = (inliers if is_level else exact) / STAMP_INLIERS
    stamped = min(max(many, exact / inliers - 0.4), 1.0)
    return evidence[SPAN] >= LEAST_SPAN + stamped * (STAMP_SPAN - LEAST_SPAN)


@inlined
def _are_level(pairs: np.ndarray, chosen: np.ndarray) -> bool:
    real = imaginary = 0.0
    for j in chosen:
        real, imaginary = real + pairs[REAL, j], imaginary + pairs[IMAGINARY, j]
    return abs(imaginary) < LEVEL * real


@kernel
def gather_evidence(
    query: tuple, lexicon: tuple, images: tuple, evidence: np.ndarray, partners: np.ndarray
) -> None:
    """Fill a row of `evidence` for each stored image.

    `query` is (firsts, words, geometry, shape): see `pair_words`. `lexicon` is the centroids, and
    the squared distance within which two are similar. `images` is (starts, words, geometry,
    shapes). Shapes are widths and heights, of area 1. For each stored feature that is an inlier,
    `partners` receives the query's feature.
    """
    firsts, own_words, own_geometry, own_shape = query
    starts, all_words, all_geometry, shapes = images
    own_frames = unpack_frames(own_geometry, own_shape)
    own = (own_words, own_frames, grid_of(own_frames, own_shape))
    seeds, seeded = np.empty((7, MOST_PAIRS), np.float32), np.empty((2, MOST_PAIRS), np.int32)
    pairs, who = np.empty((7, MOST_PAIRS), np.float32), np.empty((2, MOST_PAIRS), np.int32)
    agree, chosen = np.empty(MOST_PAIRS, np.uint8), np.empty(MOST_PAIRS, np.int32)
    nearby, trial = np.empty((2, 8 * MOST_PAIRS), np.int32), np.empty(COLUMNS)
    model, spent = trial[MODEL:], np.empty((64, 64), np.uint8)
    for image in range(len(evidence)):
        first, end = starts[image], starts[image + 1]
        words, geometry, shape = all_words[first:end], all_geometry[first:end], shapes[image]
        seed_count = pair_words(firsts, own_words, words, seeded, seeds)
        place_pairs(own_frames, geometry, shape, seeded, seed_count, seeds)
        spent[:] = 0
        for attempt in range(MOST_MAPPINGS):
            if seed_count < LEAST_SEEDS:
                break
            votes = best_similarity(seeds, seed_count, model, agree)
            if votes < LEAST_SEEDS:
                break
            if votes > LEAST_SEEDS:
                refine(seeds, seed_count, model, agree)
            frames = unpack_frames(geometry, shape)
            found = (words, frames, geometry, shape)
            count = _grow(own, found, lexicon, model, (nearby, who, pairs, agree, spent))
            inliers = chosen[: one_to_one(pairs, count, agree, chosen)]

            trial[:MODEL], sure = 0, inliers
            trial[INLIERS] = len(inliers)
            trial[DISTINCT] = _distinct(lexicon[0], own_words, words, frames, who, inliers)
            if trial[DISTINCT] >= LEAST_SUPPORT or len(inliers) >= 2 * PATTERN_EXACT:
                exact = _sharpen(pairs, count, inliers, model)
                trial[EXACT], is_level = len(exact), _are_level(pairs, inliers)
                sure = _beyond_chance(pairs, inliers, exact, is_level, model)
                own_span = span(pairs[QUERY_X:], sure, own_frames, own_shape)
                trial[SPAN] = max(own_span, span(pairs[FOUND_X:], sure, frames, shape))
                is_leftover = attempt and trial[DISTINCT] < LATER_DISTINCT_SHARE * len(inliers)
                if _is_beyond_repeats(trial) and not is_leftover:
                    trial[MATCH] = _is_beyond_stamp(trial, is_level)
                    trial[NARROW] = not (trial[MATCH] or is_level) and trial[SPAN] >= NARROW_SPAN

            if trial[MATCH] or trial[DISTINCT] > evidence[image, DISTINCT]:
                for column in range(COLUMNS):
                    evidence[image, column] = trial[column]
                partners[first:end] = -1
                for j in inliers:
                    partners[first + who[1, j]] = who[0, j]
            if trial[MATCH] or trial[DISTINCT] < LEAST_SUPPORT:
                break
            for j in sure:
                spent[_patch(pairs[QUERY_X, j], pairs[QUERY_Y, j])] = 1
            seed_count = _drop(seeds, seeded, seed_count, spent)


@routine
def _grow(own: tuple, found: tuple, lexicon: tuple, model: np.ndarray, work: tuple) -> int:
    """Pair features under the model and refit it, for as long as that gains inliers.

    Returns the number of pairs, of which `agree` marks the inliers.
    """
    own_words, own_frames, grid = own
    words, frames, geometry, shape = found
    nearby, who, pairs, agree, spent = work
    count = total = 0
    for _ in range(MOST_ROUNDS):
        count = pair_nearby(grid, frames, model, nearby)
        count = keep_similar(lexicon, own_words, words, nearby, count, who, pairs)
        place_pairs(own_frames, geometry, shape, who, count, pairs)
        count = _drop(pairs, who, count, spent)
        agree[:count] = 1
        before, total = total, refine(pairs, count, model, agree)
        if total < LEAST_TO_GROW or total <= LEAST_GAIN * before + 2:
            break
    return count


@routine
def _distinct(
    centroids: np.ndarray, own_words: np.ndarray, words: np.ndarray, frames: np.ndarray,
    who: np.ndarray, inliers: np.ndarray
) -> float:  # fmt: skip
    """Inliers, each counted as 1 / n if n features of the found picture suit it as well."""
    sampled, total = min(len(inliers), RIVALS_SAMPLED), 0.0
    for i in range(sampled):
        j = inliers[i * len(inliers) // sampled]
        total += 1 / (1 + count_rivals(centroids, own_words[who[0, j]], words, frames, who[1, j]))
    return total * len(inliers) / max(sampled, 1)


@routine
def _sharpen(pairs: np.ndarray, count: int, inliers: np.ndarray, model: np.ndarray) -> np.ndarray:
    """Refit to the closest pairs, and return the inliers that then fit exactly."""
    close = np.empty(count, np.uint8)
    for share in (2 * EXACT_SHARE, EXACT_SHARE):
        if mark_inliers(pairs, count, model, share, close) >= 2 * LEAST_FOR_PERSPECTIVE:
            refit(pairs, count, close, np.int64(8), model)
    return _where(inliers, close, 1.0)


@routine
def _beyond_chance(
    pairs: np.ndarray, inliers: np.ndarray, exact: np.ndarray, is_level: bool, model: np.ndarray
) -> np.ndarray:
    """The inliers that spans are measured on. Chance scatters weak ones all around a stamp."""
    is_exact = len(exact) >= STAMP_EXACT_SHARE * len(inliers)
    if not (is_level or is_exact):
        return inliers
    is_in_place = is_level and is_exact and abs(np.log(abs(model[0]))) < STAMP_SCALE
    return _where(exact if is_in_place else inliers, pairs[WEIGHT], SURE_WEIGHT)


@inlined
def _where(chosen: np.ndarray, values: np.ndarray, least: float) -> np.ndarray:
    kept, count = np.empty(len(chosen), np.int32), 0
    for j in chosen:
        if values[j] >= least:
            kept[count] = j
            count += 1
    return kept[:count]


@routine
def _drop(pairs: np.ndarray, who: np.ndarray, count: int, spent: np.ndarray) -> int:
    """Drop the pairs in spent patches of the query, or they would give the same mapping again."""
    kept = 0
    for j in range(count):
        if not spent[_patch(pairs[QUERY_X, j], pairs[QUERY_Y, j])]:
            for row in range(len(pairs)):
                pairs[row, kept] = pairs[row, j]
            who[0, kept], who[1, kept] = who[0, j], who[1, j]
            kept += 1
    return kept


@inlined
def _patch(x: float, y: float) -> tuple[int, int]:
    return int(x / PATCH + 4096) & 63, int(y / PATCH + 4096) & 63
