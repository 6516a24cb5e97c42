"""All shards as one part of a search."""

import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from visword.cluster.host import Patience
from visword.cluster.layout import Layout, home
from visword.cluster.session import Greeting, SearchInterruptedError, digest_of
from visword.cluster.shards import Shards, oldest_first
from visword.errors import ShardLostError
from visword.matching.probe import Probe
from visword.search.options import SearchOptions
from visword.search.parts import Candidate, Combined, Part, Shortlist
from visword.search.results import Results
from visword.search.searcher import Searcher
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.filters import Filter

ATTEMPTS = 3
SPREAD = 3.5  # standard deviations of a shard's share of the best

type Known = dict[int, tuple[int, Statistics]]  # by shard, its statistics under their digest


class Gatherer:
    """Opens searches. It remembers every shard's statistics, which seldom change between two."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._known: Known = {}
        self._sum: tuple[list[int], int, Statistics] | None = None

    @contextmanager
    def open_part(self, patience: Patience) -> Iterator[Scattered]:
        visit = secrets.token_hex(8)
        try:
            yield self._shards.following(lambda layout: self._greet(layout, visit, patience))
        finally:
            self._shards.post(self._shards.layout, "end", visit)

    def _greet(self, layout: Layout, visit: str, patience: Patience) -> Scattered:
        known = self._known
        greetings: dict[int, Greeting] = {}
        for group in oldest_first(layout):
            calls = {shard: (known[shard][0] if shard in known else None,) for shard in group}
            try:
                greetings |= self._shards.call(layout, "greet", calls, visit, patience)
            except ShardLostError:
                if not (greetings and patience is Patience.GLANCE):
                    raise
        current = {s: (g.digest, g.statistics or known[s][1]) for s, g in greetings.items()}
        self._known = known | current
        digest, whole = self._summed(current)
        informed = {shard: greeting.whole == digest for shard, greeting in greetings.items()}
        return Scattered(self._shards, layout, visit, patience, whole, informed)

    def _summed(self, current: Known) -> tuple[int, Statistics]:
        digests, kept = [digest for digest, _ in current.values()], self._sum
        if kept is None or kept[0] != digests:
            whole = Statistics.summed([statistics for _, statistics in current.values()])
            kept = self._sum = digests, digest_of(whole), whole
        return kept[1:]


class Scattered(Combined):
    """One snapshot of each shard that answered."""

    def __init__(
        self,
        shards: Shards,
        layout: Layout,
        visit: str,
        patience: Patience,
        whole: Statistics,
        informed: dict[int, bool],  # by shard, whether it has `whole`
    ) -> None:
        super().__init__(layout.shards, self._ask)
        self._shards, self._layout, self._visit, self._patience = shards, layout, visit, patience
        self._whole, self._informed = whole, informed
        self._query: WeightedQuery | None = None
        absent = (shard for shard in range(layout.shards) if shard not in informed)
        self.missing = tuple(map(shards.manifest.name, absent))

    def statistics(self) -> Statistics:
        return self._whole

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        if not self._layout.growing:
            return self._best(query, statistics, matching, limit)
        found = self._best(query, statistics, matching, 2 * limit)  # some are there twice
        distinct = {candidate.entry.key: candidate for candidate in found.candidates}
        return Shortlist.cut(list(distinct.values()), limit, found.walked)

    def find(self, key: str) -> Candidate | None:
        homes = {home(key, self._layout.shards), home(key, self._layout.settled)}
        for shard, found in self._ask("find", dict.fromkeys(homes, (key,))).items():
            if found:
                return replace(found, part=shard)
        if lost := homes - self._informed.keys():
            raise self._shards.lost(lost, f"the key {key!r} would be there")
        return None

    def _best(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        """Hashing spreads the best evenly, so each shard is first asked for little over its share.

        If all of some shard's make the cut, it may have more, and the full number is asked for.
        """
        mean = limit / len(self._informed)
        asked = min(limit, math.ceil(mean + SPREAD * math.sqrt(mean)) + 2)
        while True:
            answers = self._ask_all("shortlist", query, statistics, matching, asked).items()
            found = [
                Candidate(c.entry, c.id, c.score, s) for s, own in answers for c in own.candidates
            ]
            best = Shortlist.cut(found, limit, sum(own.walked for _, own in answers))
            if asked == limit or asked not in Counter(c.part for c in best.candidates).values():
                return best
            asked = limit

    def _ask(self, method: str, calls: dict[int, tuple]) -> dict[int, Any]:
        calls = {shard: given for shard, given in calls.items() if shard in self._informed}
        if method == "shortlist":
            calls = self._only_news(calls)
        try:
            return self._shards.call(self._layout, method, calls, self._visit, Patience.LOOK)
        except ShardLostError as error:
            if self._patience is Patience.GLANCE:  # the others' scores counted on this shard
                raise SearchInterruptedError(str(error)) from error
            raise

    def _only_news(self, calls: dict[int, tuple]) -> dict[int, tuple]:
        """Leave out of each call the query and the statistics, if its shard has them."""
        query, whole, *rest = next(iter(calls.values()))
        news, self._query = None if query is self._query else query, query
        wanting = [s for s in calls if query.signatures is None and not self._informed[s]]
        self._informed |= dict.fromkeys(wanting, True)
        return {shard: (news, whole if shard in wanting else None, *rest) for shard in calls}


@dataclass(frozen=True, eq=False)
class ShardedSearcher(Searcher):
    """Marks partial results, and starts a search again if a shard moved or was lost during it."""

    def run(
        self, probes: list[Probe], options: SearchOptions, leave_out: str | None = None
    ) -> Results:
        return _persisting(lambda: Searcher.run(self, probes, options, leave_out))

    def search_key(self, key: str, options: SearchOptions) -> Results:
        return _persisting(lambda: Searcher.search_key(self, key, options))

    def _search(
        self, part: Part, probes: list[Probe], options: SearchOptions, leave_out: str | None
    ) -> Results:
        assert isinstance(part, Scattered)
        results = super()._search(part, probes, options, leave_out)
        return replace(results, missing_shards=part.missing)


def _persisting(search: Callable[[], Results]) -> Results:
    for _ in range(ATTEMPTS - 1):
        try:
            return search()
        except SearchInterruptedError:
            continue
    return search()
