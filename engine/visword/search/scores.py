"""Scoring every image of one index file that shares a word with the query."""

import functools
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from visword.search.norms import inverse_norms
from visword.search.probing import add_chosen_scores
from visword.search.walk import add_frequency_scores, add_signature_scores
from visword.search.weighting import SELECTIVITY, Statistics, WeightedQuery
from visword.threads import cores, parallel
from visword_storage.file.checksum import ensure
from visword_storage.postings.lists import BLOCK
from visword_storage.postings.segment import Segment
from visword_storage.snapshot import Snapshot

LEAST_POSTINGS_A_THREAD = 200_000  # fewer take less time than waking one
LEAST_IMAGES_A_LOOKUP = 64  # in a segment with fewer for each chosen one, walking is faster
STRIPES = 64


@dataclass(frozen=True, eq=False)
class Scores:
    """Segments laid end to end, each from a multiple of STRIPES. Padding and the dead score 0."""

    values: np.ndarray  # float32
    ids: np.ndarray  # int64 image ids, never falling
    walked: int

    def best(self, limit: int) -> np.ndarray:
        """The places of the `limit` highest scores above 0, and of any that tie with the last."""
        # The limit-th highest of the columns' maxima is a floor that few scores reach.
        floor = _highest(self.values.reshape(STRIPES, -1).max(axis=0, initial=0), limit)
        places = np.flatnonzero(self.values >= floor if floor else self.values > 0)
        return places[self.values[places] >= _highest(self.values[places], limit)]

    def places_of(self, ids: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.ids, ids)
        is_known = (places < len(self.ids)).all() and (self.ids[places] == ids).all()
        ensure(is_known, "the catalogue has an image that the postings lack")
        return places

    def among(self, ids: np.ndarray) -> Scores:
        places = self.places_of(ids)
        values = np.zeros_like(self.values)
        values[places] = self.values[places]
        return Scores(values, self.ids, self.walked)


def unscored(snapshot: Snapshot) -> Scores:
    ids = layout(snapshot)[0]
    return Scores(np.zeros(len(ids), np.float32), ids, 0)


def score(
    snapshot: Snapshot, query: WeightedQuery, statistics: Statistics, one_thread: bool = False
) -> Scores:
    """Threads take a range of the words each, and add into sums of their own."""
    ids, starts = layout(snapshot)
    factors = _factors(snapshot, statistics, query.signatures is None)

    def walk(words: slice) -> tuple[np.ndarray, int]:
        sums, walked = np.zeros(len(ids) + BLOCK, np.float32), 0
        part = query.only(words)
        for view, start in zip(snapshot.contents.views, starts, strict=False):
            walked += _add_whole_lists(snapshot, view.segment, part, sums[start:])
        return sums[: len(ids)], walked

    ranges = [slice(None)] if one_thread else _word_ranges(query, statistics)
    sums, walked = zip(*parallel(walk, ranges), strict=True)
    values = functools.reduce(lambda total, more: np.add(total, more, out=total), sums)
    values *= factors
    return Scores(values, ids, sum(walked))


def completed(
    snapshot: Snapshot,
    partial: Scores,
    places: np.ndarray,
    rest: WeightedQuery,
    statistics: Statistics,
) -> Scores:
    """The scores of the images at these ascending places, with the rest of the query's words."""
    starts = layout(snapshot)[1]
    bounds = np.searchsorted(places, starts)

    def look_up(words: slice) -> tuple[np.ndarray, int]:
        sums, walked, part = np.zeros(len(places), np.float32), 0, rest.only(words)
        for view, start, some in zip(
            snapshot.contents.views, starts, pairwise(bounds), strict=False
        ):
            chosen = places[slice(*some)] - start
            if len(chosen):
                walked += _add_chosen(snapshot, view.segment, part, chosen, sums[slice(*some)])
        return sums, walked

    sums, walked = zip(*parallel(look_up, _word_ranges(rest, statistics)), strict=True)
    values = partial.values[places] + sum(sums) * _factors(snapshot, statistics, False)[places]
    ids = _spread([partial.ids[places]], "edge", np.int64)
    return Scores(_spread([values], "constant", np.float32), ids, partial.walked + sum(walked))


def _add_whole_lists(
    snapshot: Snapshot, segment: Segment, query: WeightedQuery, sums: np.ndarray
) -> int:
    """`sums` has room for the segment's whole blocks. Return the postings walked."""
    blocks, walked = sums[: segment.blocks * BLOCK].reshape(-1, BLOCK), 0
    for batch in snapshot.lists(segment, query.words):
        weights = query.weights[batch.part]
        if query.signatures is None:
            walked += add_frequency_scores(batch.addresses, weights, blocks)
        else:
            wanted = query.signatures[batch.part]
            walked += add_signature_scores(batch.addresses, weights, wanted, SELECTIVITY, blocks)
    return walked


def _add_chosen(
    snapshot: Snapshot, segment: Segment, query: WeightedQuery, chosen: np.ndarray, sums: np.ndarray
) -> int:
    """Add into `sums[c]` for the image `chosen[c]`, and return the postings walked or found."""
    size, walked = len(segment.image_ids), 0
    if len(chosen) * LEAST_IMAGES_A_LOOKUP > size:
        every_sum = np.zeros(segment.blocks * BLOCK, np.float32)
        walked = _add_whole_lists(snapshot, segment, query, every_sum)
        sums += every_sum[chosen]
        return walked
    assert query.signatures is not None
    for batch in snapshot.lists(segment, query.words):
        words = (batch.addresses, query.weights[batch.part], query.signatures[batch.part])
        walked += add_chosen_scores(*words, SELECTIVITY, chosen, segment.blocks, sums)
    return walked


def _highest(values: np.ndarray, rank: int) -> float:
    return np.partition(values, -rank)[-rank] if len(values) >= rank else 0


def _word_ranges(query: WeightedQuery, statistics: Statistics) -> list[slice]:
    """Equal in postings. They follow from the statistics alone, so sums always round alike."""
    postings = np.cumsum(statistics.frequencies[query.words], dtype=np.int64)
    total = int(postings[-1]) if len(postings) else 0
    count = max(1, min(cores(), total // max(LEAST_POSTINGS_A_THREAD, 2 * statistics.images)))
    cuts = [0, *postings.searchsorted(total * np.arange(1, count) / count), len(postings)]
    return [slice(*cuts[i : i + 2]) for i in range(count)]


def _spread(arrays: list[np.ndarray], mode: str, dtype: type) -> np.ndarray:
    padded = (np.pad(array, (0, -len(array) % STRIPES), mode) for array in arrays)  # type: ignore[call-overload]
    return np.concatenate([np.empty(0, dtype), *padded], dtype=dtype)


def layout(snapshot: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """The image id at each place, and the place where each segment starts."""
    derived = snapshot.contents.derived
    if "places" not in derived:
        ids = [view.segment.image_ids for view in snapshot.contents.views]
        starts = np.cumsum([0, *(len(part) + -len(part) % STRIPES for part in ids)])
        derived["places"] = _spread(ids, "edge", np.int64), starts
    return derived["places"]


def _factors(snapshot: Snapshot, statistics: Statistics, tfidf: bool) -> np.ndarray:
    """1 / norm at each place. tf-idf norms also depend on the statistics."""
    views, derived = snapshot.contents.views, snapshot.contents.derived
    name = "tfidf factors" if tfidf else "signature factors"
    assumed, factors = derived.get(name, (None, None))
    if factors is None or (tfidf and assumed != statistics):
        if tfidf:
            inverses = inverse_norms(snapshot, statistics)
        else:
            counts = (np.maximum(view.segment.word_counts, 1) for view in views)
            inverses = [1 / np.sqrt(words, dtype=np.float32) for words in counts]
        alive = [inverse * view.live for inverse, view in zip(inverses, views, strict=True)]
        factors = _spread(alive, "constant", np.float32)
        derived[name] = statistics, factors
    return factors
