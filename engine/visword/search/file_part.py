"""One snapshot of an index file, as a part of a search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from visword.search import stages
from visword.search.embedding_scan import scan
from visword.search.parts import Candidate, Shortlist
from visword.search.scores import Scores, completed, score, unscored
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.entries import first_by_key, keys_by_id
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Lookup
from visword_storage.snapshot import Snapshot
from visword_storage.store import Store

MOST_TESTED_ONE_BY_ONE = 8192  # past this many candidates, a filter lists all that pass it


class FilePart:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._query: WeightedQuery | None = None
        self._narrow: tuple[Filter | None, np.ndarray | None] = None, None
        self._leaders = np.empty(0, np.int64)  # places in the first stage's scores
        self._walks: dict[bool, Scores] = {}  # of that query, so that a shortlist can grow cheaply

    def statistics(self) -> Statistics:
        return Statistics(self._snapshot.inventory.images, self._snapshot.contents.frequencies)

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        floor, narrow = 0.0, self._narrow_ids(matching)
        count = stages.finalists(query, statistics, limit)
        if count and (narrow is None or len(narrow) >= count):  # else all that pass are finalists
            floor = stages.floor_of([self.leading(query, statistics, matching, count)], count)
        return self.shortlist_from(floor, query, statistics, matching, limit)

    def leading(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, count: int
    ) -> np.ndarray:
        """The best scores after the first stage, of images that pass the filter."""
        scores = self._walked(query, statistics, first_stage=True)
        self._leaders = self._best_passing(scores, matching, count)
        return scores.values[self._leaders]

    def shortlist_from(
        self,
        floor: float,
        query: WeightedQuery,
        statistics: Statistics,
        matching: Filter,
        limit: int,
    ) -> Shortlist:
        """With a floor above 0, only of those that `leading` has just found and that reach it."""
        if floor:
            partial = self._walked(query, statistics, first_stage=True)
            finalists = np.sort(self._leaders[partial.values[self._leaders] >= floor])
            rest = query.only(query.deferred)
            scores = completed(self._snapshot, partial, finalists, rest, statistics)
            places = scores.best(limit)
        elif query.signatures is not None and (narrow := self._narrow_ids(matching)) is not None:
            nothing = unscored(self._snapshot)
            scores = completed(
                self._snapshot, nothing, nothing.places_of(narrow), query, statistics
            )
            places = scores.best(limit)
        else:
            scores = self._walked(query, statistics, first_stage=False)
            places = self._best_passing(scores, matching, limit)
        return self._listed(scores, places, matching, limit)

    def nearest(self, embedding: np.ndarray, matching: Filter, limit: int) -> list[Candidate]:
        scores = scan(self._snapshot, embedding)
        places = self._best_passing(scores, matching, limit)
        return self._listed(scores, places, matching, limit).candidates

    def best_keys(self, queries: Sequence[WeightedQuery], limit: int) -> list[dict[str, float]]:
        """The best scores by key, for a batch of queries with signatures. It decodes no entry.

        It works in this thread alone: a job with many batches has one for each core.
        """
        statistics, best = self.statistics(), []
        for query in queries:
            scores = score(self._snapshot, query, statistics, one_thread=True)
            places = self._without_spare_ties(scores, scores.best(limit), limit)
            best.append((scores.ids[places].tolist(), scores.values[places].tolist()))
        keys = keys_by_id(self._snapshot.connection, [image for ids, _ in best for image in ids])
        return [dict(zip(map(keys.__getitem__, ids), values, strict=True)) for ids, values in best]

    def read[Value](
        self, lookup: Lookup[Value], candidates: Sequence[Candidate]
    ) -> Sequence[Value]:
        ids, entries = [c.id for c in candidates], [c.entry for c in candidates]
        return lookup.read(self._snapshot, ids, entries) if candidates else []

    def find(self, key: str) -> Candidate | None:
        found = self._snapshot.find([key]).get(key)
        return Candidate(found[1], found[0]) if found else None

    def _listed(
        self, scores: Scores, places: np.ndarray, matching: Filter, limit: int
    ) -> Shortlist:
        places = self._without_spare_ties(scores, places, limit)
        ids = scores.ids[places].tolist()
        entries = self._snapshot.entries(ids)
        matching.confirm(self._snapshot.connection, dict(zip(ids, entries, strict=True)))
        found = map(Candidate, entries, ids, scores.values[places].tolist(), strict=False)
        return Shortlist.cut(list(found), limit, scores.walked)

    def _walked(self, query: WeightedQuery, statistics: Statistics, first_stage: bool) -> Scores:
        if query is not self._query:
            self._query, self._walks = query, {}
        if first_stage not in self._walks:
            words = query.only(~query.deferred) if first_stage else query
            self._walks[first_stage] = score(self._snapshot, words, statistics)
        return self._walks[first_stage]

    def _without_spare_ties(self, scores: Scores, places: np.ndarray, limit: int) -> np.ndarray:
        """Of those that tie for the last place, the first by key. No entry is decoded for this."""
        if len(places) <= limit:
            return places
        values = scores.values[places]
        ahead, tied = places[values > values.min()], places[values == values.min()]
        kept = first_by_key(
            self._snapshot.connection, scores.ids[tied].tolist(), limit - len(ahead)
        )
        return np.concatenate([ahead, scores.places_of(np.array(kept))])

    def _narrow_ids(self, matching: Filter) -> np.ndarray | None:
        if matching is not self._narrow[0]:
            self._narrow = matching, matching.narrow_ids(self._snapshot.connection)
        return self._narrow[1]

    def _best_passing(self, scores: Scores, matching: Filter, limit: int) -> np.ndarray:
        """A broad filter is cheapest to try on the best few, and a narrow one to list in full."""
        if not matching:
            return scores.best(limit)
        if (narrow := self._narrow_ids(matching)) is not None:
            return scores.among(narrow).best(limit)
        connection, tested = self._snapshot.connection, 2 * limit
        while tested <= MOST_TESTED_ONE_BY_ONE:
            places = scores.best(tested)
            passing = matching.ids(connection, scores.ids[places].tolist())
            if len(passing) >= limit or len(places) < tested:
                return scores.among(passing).best(limit)
            # At the rate seen, enough would pass among this many.
            tested = 2 * tested * limit // max(len(passing), 1)
        return scores.among(matching.ids(connection)).best(limit)


@contextmanager
def file_part(store: Store) -> Iterator[FilePart]:
    with store.reading() as snapshot:
        yield FilePart(snapshot)
