"""What a shard is asked during one search, which `search` names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xxhash import xxh3_64_intdigest

from visword.cluster.messages import Site
from visword.search.parts import Candidate, Shortlist
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Lookup


def digest_of(statistics: Statistics) -> int:
    return xxh3_64_intdigest(statistics.frequencies.data, statistics.images)


@dataclass(frozen=True, eq=False)
class ShardStatistics:
    """Frequencies take 4 bytes a word, so they travel only to a side that lacks them."""

    digest: int  # of the shard's own statistics
    statistics: Statistics | None  # None if the caller has those already
    whole: int | None  # the digest of the collection's statistics, as the shard last saw them


@dataclass(frozen=True)
class BeginSearch:
    search: str
    known: int | None  # the digest of the shard's statistics, as the caller has them

    def answer(self, site: Site) -> ShardStatistics:
        site.sessions.begin((self.search, site.number), site.open())
        with site.sessions.using((self.search, site.number)) as session:
            statistics = session.part.statistics()
            whole = session.whole[0] if session.whole else None
        digest = digest_of(statistics)
        return ShardStatistics(digest, None if digest == self.known else statistics, whole)


@dataclass(frozen=True, eq=False)
class ListBestPartial:
    """The first stage of a walk in two. None stands for the query that was sent before."""

    search: str
    query: WeightedQuery | None
    matching: Filter
    count: int

    def answer(self, site: Site) -> np.ndarray:
        with site.sessions.using((self.search, site.number)) as session:
            query, part = session.remember(self.query), session.part
            return part.leading(query, part.statistics(), self.matching, self.count)


@dataclass(frozen=True, eq=False)
class ListBest:
    """None stands for what was sent before. Only tf-idf norms need the whole's statistics."""

    search: str
    query: WeightedQuery | None
    whole: Statistics | None
    matching: Filter
    limit: int
    floor: float

    def answer(self, site: Site) -> Shortlist:
        with site.sessions.using((self.search, site.number)) as session:
            if self.whole is not None:
                session.whole = session.shard.whole = digest_of(self.whole), self.whole
            query = session.remember(self.query)
            statistics = session.part.statistics()
            if query.signatures is None:
                assert session.whole is not None
                statistics = session.whole[1]
            return session.part.shortlist_from(
                self.floor, query, statistics, self.matching, self.limit
            )


@dataclass(frozen=True, eq=False)
class ListNearest:
    search: str
    embedding: np.ndarray
    matching: Filter
    limit: int

    def answer(self, site: Site) -> list[Candidate]:
        with site.sessions.using((self.search, site.number)) as session:
            return session.part.nearest(self.embedding, self.matching, self.limit)


@dataclass(frozen=True, eq=False)
class ReadCandidates[Value]:
    search: str
    lookup: Lookup[Value]
    candidates: Sequence[Candidate]

    def answer(self, site: Site) -> Sequence[Value]:
        with site.sessions.using((self.search, site.number)) as session:
            return session.part.read(self.lookup, self.candidates)


@dataclass(frozen=True)
class FindKey:
    search: str
    key: str

    def answer(self, site: Site) -> Candidate | None:
        with site.sessions.using((self.search, site.number)) as session:
            return session.part.find(self.key)


@dataclass(frozen=True)
class EndSearch:
    search: str

    def answer(self, site: Site) -> None:
        site.sessions.end((self.search, site.number))
