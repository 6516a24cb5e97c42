"""What the search procedure asks of a collection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Lookup


@dataclass(frozen=True, eq=False)
class Candidate:
    entry: Entry
    id: int  # within its part
    score: float = 0.0
    part: int = 0


@dataclass(frozen=True, eq=False)
class Shortlist:
    candidates: list[Candidate]  # best first, ties by key
    walked: int  # postings

    @classmethod
    def cut(cls, candidates: list[Candidate], limit: int, walked: int) -> Shortlist:
        return cls(sorted(candidates, key=lambda c: (-c.score, c.entry.key))[:limit], walked)


class Part(Protocol):
    """One view of a collection, for the length of one search."""

    def statistics(self) -> Statistics: ...

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        """The best images that pass the filter and score above 0, under these statistics."""

    def nearest(self, embedding: np.ndarray, matching: Filter, limit: int) -> list[Candidate]:
        """The images that pass the filter, by how well their embeddings' signs agree with this."""

    def read[Value](
        self, lookup: Lookup[Value], candidates: Sequence[Candidate]
    ) -> Sequence[Value]:
        """The lookup's value for each candidate."""

    def find(self, key: str) -> Candidate | None: ...
