"""All shards as one part of a search."""

import math
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from visword.cluster.layout import Layout, homes
from visword.cluster.messages import IfLost, Request
from visword.cluster.search_requests import (
    BeginSearch,
    EndSearch,
    FindKey,
    ListBest,
    ListBestPartial,
    ListNearest,
    ReadCandidates,
    ShardStatistics,
    digest_of,
)
from visword.cluster.session import SearchInterruptedError
from visword.cluster.shards import Shards, oldest_first
from visword.errors import ShardLostError
from visword.matching.probe import Probe
from visword.search import stages
from visword.search.options import SearchOptions
from visword.search.parts import Candidate, Part, Shortlist
from visword.search.results import Results
from visword.search.searcher import Searcher
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Lookup

ATTEMPTS = 3
SPREAD = 3.5  # standard deviations of a shard's share of the best

type Known = dict[int, tuple[int, Statistics]]  # by shard, its statistics under their digest


class SearchOpener:
    """It remembers every shard's statistics, which seldom change between two searches."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._known: Known = {}
        self._sum: tuple[list[int], int, Statistics] | None = None

    @contextmanager
    def open_part(self, if_lost: IfLost) -> Iterator[ShardedPart]:
        search = secrets.token_hex(8)
        try:
            yield self._shards.following(lambda layout: self._begin(layout, search, if_lost))
        finally:
            self._shards.post(EndSearch(search))

    def _begin(self, layout: Layout, search: str, if_lost: IfLost) -> ShardedPart:
        known = self._known
        digests = {shard: digest for shard, (digest, _) in known.items()}
        answers: dict[int, ShardStatistics] = {}
        for group in oldest_first(layout):
            requests = {shard: BeginSearch(search, digests.get(shard)) for shard in group}
            try:
                answers |= self._shards.call(layout, requests, if_lost)
            except ShardLostError:
                if not (answers and if_lost is IfLost.SKIP):
                    raise
        current = {s: (own.digest, own.statistics or known[s][1]) for s, own in answers.items()}
        self._known = known | current
        digest, whole = self._summed(current)
        informed = {shard: answer.whole == digest for shard, answer in answers.items()}
        return ShardedPart(self._shards, layout, search, if_lost, whole, informed)

    def _summed(self, current: Known) -> tuple[int, Statistics]:
        digests, kept = [digest for digest, _ in current.values()], self._sum
        if kept is None or kept[0] != digests:
            whole = Statistics.summed([statistics for _, statistics in current.values()])
            kept = self._sum = digests, digest_of(whole), whole
        return kept[1:]


class ShardedPart:
    """One snapshot of each shard that answered."""

    def __init__(
        self,
        shards: Shards,
        layout: Layout,
        search: str,
        if_lost: IfLost,
        whole: Statistics,
        informed: dict[int, bool],  # by shard, whether it has `whole`
    ) -> None:
        self._shards, self._layout, self._search, self._if_lost = shards, layout, search, if_lost
        self._whole, self._informed = whole, informed
        self._query: WeightedQuery | None = None
        absent = (shard for shard in range(layout.shards) if shard not in informed)
        self.missing = tuple(map(shards.manifest.name, absent))

    def statistics(self) -> Statistics:
        return self._whole

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        floor = 0.0
        if count := stages.finalists(query, statistics, limit):
            request = ListBestPartial(self._search, self._if_new(query), matching, count)
            leading = self._ask(dict.fromkeys(self._informed, request)).values()
            floor = stages.floor_of(list(leading), count)
        if not self._layout.growing:
            return self._best(query, statistics, matching, limit, floor)
        found = self._best(query, statistics, matching, 2 * limit, floor)  # some are there twice
        distinct = {candidate.entry.key: candidate for candidate in found.candidates}
        return Shortlist.cut(list(distinct.values()), limit, found.walked)

    def nearest(self, embedding: np.ndarray, matching: Filter, limit: int) -> list[Candidate]:
        request = ListNearest(self._search, embedding, matching, limit)
        answers = self._ask(dict.fromkeys(self._informed, request)).items()
        distinct = {c.entry.key: replace(c, part=shard) for shard, own in answers for c in own}
        return Shortlist.cut(list(distinct.values()), limit, 0).candidates

    def read[Value](self, lookup: Lookup[Value], candidates: Sequence[Candidate]) -> list[Value]:
        shares: dict[int, list[Candidate]] = {}
        for candidate in candidates:
            shares.setdefault(candidate.part, []).append(candidate)
        requests = {s: ReadCandidates(self._search, lookup, some) for s, some in shares.items()}
        values = {shard: iter(answer) for shard, answer in self._ask(requests).items()}
        return [next(values[candidate.part]) for candidate in candidates]

    def find(self, key: str) -> Candidate | None:
        places = homes(key, self._layout.shards) | homes(key, self._layout.settled)
        for shard, found in self._ask(dict.fromkeys(places, FindKey(self._search, key))).items():
            if found:
                return replace(found, part=shard)
        if lost := places - self._informed.keys():
            raise self._shards.lost(lost, f"the key {key!r} would be there")
        return None

    def _best(
        self,
        query: WeightedQuery,
        statistics: Statistics,
        matching: Filter,
        limit: int,
        floor: float,
    ) -> Shortlist:
        """Hashing spreads the best evenly, so each shard is first asked for little over its share.

        If all of some shard's make the cut, it may have more, and the full number is asked for.
        """
        mean = limit / len(self._informed)
        asked = min(limit, math.ceil(mean + SPREAD * math.sqrt(mean)) + 2)
        while True:
            requests = self._requests_for_best(query, statistics, matching, asked, floor)
            answers = self._ask(requests).items()
            found = [replace(c, part=shard) for shard, own in answers for c in own.candidates]
            best = Shortlist.cut(found, limit, sum(own.walked for _, own in answers))
            if asked == limit or asked not in Counter(c.part for c in best.candidates).values():
                return best
            asked = limit

    def _requests_for_best(
        self, query: WeightedQuery, whole: Statistics, matching: Filter, limit: int, floor: float
    ) -> dict[int, ListBest]:
        """Each leaves out the query and the statistics, if its shard has them."""
        news = self._if_new(query)
        is_tfidf = query.signatures is None
        wanting = [shard for shard, informed in self._informed.items() if is_tfidf and not informed]
        self._informed |= dict.fromkeys(wanting, True)
        return {
            shard: ListBest(
                self._search, news, whole if shard in wanting else None, matching, limit, floor
            )
            for shard in self._informed
        }

    def _if_new(self, query: WeightedQuery) -> WeightedQuery | None:
        sent, self._query = self._query, query
        return None if query is sent else query

    def _ask[Answer](self, requests: Mapping[int, Request[Answer]]) -> dict[int, Answer]:
        present = {shard: request for shard, request in requests.items() if shard in self._informed}
        try:
            return self._shards.call(self._layout, present, IfLost.RETRY)
        except ShardLostError as error:
            if self._if_lost is IfLost.SKIP:  # the others' scores counted on this shard
                raise SearchInterruptedError(str(error)) from error
            raise


@dataclass(frozen=True, eq=False)
class ShardedSearcher(Searcher):
    """Marks partial results, and starts a search again if a shard moved or was lost during it."""

    def on_part[Result](self, work: Callable[[Part], Result]) -> Result:
        return _persisting(lambda: Searcher.on_part(self, work))

    def search_key(self, key: str, options: SearchOptions) -> Results:
        return _persisting(lambda: Searcher.search_key(self, key, options))

    def _search(
        self, part: Part, probes: list[Probe], options: SearchOptions, leave_out: str | None
    ) -> Results:
        assert isinstance(part, ShardedPart)
        results = super()._search(part, probes, options, leave_out)
        return replace(results, missing_shards=part.missing)


def _persisting[Result](search: Callable[[], Result]) -> Result:
    for _ in range(ATTEMPTS - 1):
        try:
            return search()
        except SearchInterruptedError:
            continue
    return search()
