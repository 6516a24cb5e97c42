"""What the search procedure asks of a collection, and how several parts answer as one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from visword.matching.probe import Probe
from visword.matching.verification import Verdict
from visword.search.weighting import Statistics, WeightedQuery
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.postings.records import Encoded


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

    def verify(self, probe: Probe, candidates: Sequence[Candidate]) -> list[Verdict]: ...

    def encoded(self, candidates: Sequence[Candidate]) -> list[Encoded]: ...

    def find(self, key: str) -> Candidate | None: ...


# Calls a method of some parts, each with its own arguments, and returns answers by part number.
type CallParts = Callable[[str, dict[int, tuple]], dict[int, Any]]


class Combined:
    """Several parts as one. `call` decides how they are reached."""

    def __init__(self, count: int, call: CallParts) -> None:
        self._count, self._call = count, call

    def statistics(self) -> Statistics:
        return Statistics.summed(list(self._ask_all("statistics").values()))

    def shortlist(
        self, query: WeightedQuery, statistics: Statistics, matching: Filter, limit: int
    ) -> Shortlist:
        answers = self._ask_all("shortlist", query, statistics, matching, limit)
        found = [replace(c, part=part) for part, own in answers.items() for c in own.candidates]
        return Shortlist.cut(found, limit, sum(own.walked for own in answers.values()))

    def verify(self, probe: Probe, candidates: Sequence[Candidate]) -> list[Verdict]:
        return self._ask_owners("verify", (probe,), candidates)

    def encoded(self, candidates: Sequence[Candidate]) -> list[Encoded]:
        return self._ask_owners("encoded", (), candidates)

    def find(self, key: str) -> Candidate | None:
        answers = self._ask_all("find", key).items()
        return next((replace(found, part=part) for part, found in answers if found), None)

    def _ask_all(self, method: str, *arguments: Any) -> dict[int, Any]:
        return self._call(method, dict.fromkeys(range(self._count), arguments))

    def _ask_owners(self, method: str, shared: tuple, candidates: Sequence[Candidate]) -> list:
        owners = {candidate.part for candidate in candidates}
        calls = {part: (*shared, [c for c in candidates if c.part == part]) for part in owners}
        answers = {part: iter(answer) for part, answer in self._call(method, calls).items()}
        return [next(answers[candidate.part]) for candidate in candidates]
