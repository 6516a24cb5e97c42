"""Queries with right answers, and the measures of a ranking."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

DEPTH = 100  # the hits that average precision looks at, unless a data set has its own rule

# From whether each hit is right, and how many could be.
type Measure = Callable[[list[bool], int], float]


@dataclass(frozen=True)
class Query:
    image: str
    relevant: frozenset[str]  # none, if nothing should match
    ignored: frozenset[str] = frozenset()  # neither right nor wrong
    region: tuple[float, float, float, float] | None = None

    def marks(self, ranking: Iterable[str]) -> list[bool]:
        """Whether each hit that counts is right."""
        return [name in self.relevant for name in ranking if name not in self.ignored]


@dataclass(frozen=True)
class Task:
    name: str
    queries: list[Query]
    measure: Measure
    depth: int | None  # hits that the measure looks at; None for all

    def score(self, rankings: Iterable[Sequence[str]]) -> float:
        """The measure's mean, over one ranking for each query."""
        values = [
            self.measure(query.marks(ranking)[: self.depth], len(query.relevant))
            for query, ranking in zip(self.queries, rankings, strict=True)
        ]
        return float(np.mean(values))


def count_right(right: list[bool], relevant: int) -> float:
    return sum(right)


def average_precision(right: list[bool], relevant: int) -> float:
    """Not interpolated. A right answer that was not found counts as 0."""
    ranks = np.flatnonzero(right)
    return float(((np.arange(len(ranks)) + 1) / (ranks + 1)).sum() / relevant)


def trapezoid_precision(right: list[bool], relevant: int) -> float:
    """The area under the precision-recall curve, as the Holidays and Oxford kits compute it."""
    ranks = np.flatnonzero(right)
    found = np.arange(len(ranks))
    before = np.where(ranks > 0, found / np.maximum(ranks, 1), 1)
    return float(((before + (found + 1) / (ranks + 1)) / 2).sum() / relevant)
