"""What an evaluation returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from visword.search.results import Hit

# From the worst to the least.
type Problem = Literal["false match", "not found", "not first", "not matched", "unreadable"]


@dataclass(frozen=True)
class Failure:
    """A query that went wrong, under the worst of its problems."""

    query: str
    problem: Problem
    relevant: tuple[str, ...]  # the right answers; none if nothing should match
    rank: int | None = None  # of the first right hit, from 1
    hit: Hit | None = None  # the best false match, or else the first hit
    error: str | None = None  # why the query could not be searched with

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"hit": self.hit and self.hit.to_dict()}


@dataclass(frozen=True)
class Evaluation:
    """Shares are of the queries that have a right answer, and None if there is no such query.

    The measures of verdicts are None if the searches did not verify.
    """

    queries: int
    top1: float | None  # the first hit is right
    map: float | None  # mean average precision
    matched: float | None  # a right hit is called a match
    false_matches: int | None  # hits that are called a match and are not right, over all queries
    failures: tuple[Failure, ...] = field(repr=False)  # the worst first

    def to_dict(self) -> dict[str, Any]:
        """The JSON form that the command line gives."""
        return vars(self) | {"failures": [failure.to_dict() for failure in self.failures]}
