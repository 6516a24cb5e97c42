"""One snapshot of an index file, as a part of a search."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from visword.search.parts import Candidate, Shortlist
from visword.search.scores import Scores, score
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Lookup
from visword_storage.snapshot import Snapshot
from visword_storage.store import Store

MOST_TESTED_ONE_BY_ONE = 8192  # past this many candidates, a filter lists all that pass it


class FilePart:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._scored: tuple[WeightedQuery, Scores] | None = None

    def statistics(self) -> Statistics:
        return Statistics(self._snapshot.inventory.images, self._snapshot.contents.frequencies)

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        if not self._scored or self._scored[0] is not query:  # a shortlist that grows walks once
            self._scored = query, score(self._snapshot, query, statistics)
        scores = self._scored[1]
        places = self._best_passing(scores, matching, limit) if matching else scores.best(limit)
        ids = scores.ids[places].tolist()
        entries = self._snapshot.entries(ids)
        matching.confirm(self._snapshot.connection, dict(zip(ids, entries, strict=True)))
        found = map(Candidate, entries, ids, scores.values[places].tolist(), strict=False)
        return Shortlist.cut(list(found), limit, scores.walked)

    def read[Value](
        self, lookup: Lookup[Value], candidates: Sequence[Candidate]
    ) -> Sequence[Value]:
        ids, entries = [c.id for c in candidates], [c.entry for c in candidates]
        return lookup.read(self._snapshot, ids, entries) if candidates else []

    def find(self, key: str) -> Candidate | None:
        found = self._snapshot.find([key]).get(key)
        return Candidate(found[1], found[0]) if found else None

    def _best_passing(self, scores: Scores, matching: Filter, limit: int) -> np.ndarray:
        """A broad filter is cheapest to try on the best few, and a narrow one to list in full."""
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
