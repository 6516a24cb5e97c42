"""Holding the results of searches against the right answers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import get_args

from visword.errors import NoFeaturesError
from visword.evaluation.measures import Query, average_precision
from visword.evaluation.names import names_of
from visword.evaluation.report import Evaluation, Failure, Problem
from visword.search.results import Hit, Results

_WORST_FIRST = get_args(Problem.__value__)


@dataclass(frozen=True)
class Marks:
    """How one query did. It keeps no list of hits, so many queries cost little memory."""

    has_answer: bool
    first_is_right: bool
    precision: float
    matched: bool
    false_matches: int
    failure: Failure | None


def mark(query: Query, results: Results, depth: int) -> Marks:
    """Look at `depth` hits, besides those that the query ignores."""
    named = [(_name_in(query, hit), hit) for hit in results]
    counted = [(name, hit) for name, hit in named if name not in query.ignored][:depth]
    right = query.marks(dict.fromkeys(name for name, _ in counted))  # an answer counts once
    matched = any(hit.match for name, hit in counted if name in query.relevant)
    false = [hit for name, hit in counted if hit.match and name not in query.relevant]
    rank = right.index(True) + 1 if any(right) else None
    first = counted[0][1] if counted else None

    problem: Problem | None = None
    if results.error and (query.relevant or not isinstance(results.error, NoFeaturesError)):
        problem = "unreadable"
    elif false:
        problem = "false match"
    elif query.relevant and rank != 1:
        problem = "not first" if rank else "not found"
    elif query.relevant and first and first.match is not None and not matched:
        problem = "not matched"

    failure = None
    if problem:
        relevant, shown = tuple(sorted(query.relevant)), false[0] if false else first
        error = str(results.error) if results.error else None
        failure = Failure(query.image, problem, relevant, rank, shown, error)
    precision = average_precision(right, len(query.relevant)) if query.relevant else 0.0
    return Marks(bool(query.relevant), rank == 1, precision, matched, len(false), failure)


def summed(marks: Sequence[Marks], verified: bool) -> Evaluation:
    answered = [each for each in marks if each.has_answer]
    failures = (each.failure for each in marks if each.failure)
    return Evaluation(
        queries=len(marks),
        top1=_mean(each.first_is_right for each in answered),
        map=_mean(each.precision for each in answered),
        matched=_mean(each.matched for each in answered) if verified else None,
        false_matches=sum(each.false_matches for each in marks) if verified else None,
        failures=tuple(sorted(failures, key=_severity)),
    )


def _name_in(query: Query, hit: Hit) -> str:
    """What the answers call this hit, if they name it."""
    names = names_of(hit)
    known = (name for given in (query.relevant, query.ignored) for name in names if name in given)
    return next(known, hit.key)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _severity(failure: Failure) -> tuple[int, float]:
    """Within a problem: the surest false match, the lowest right hit, the weakest evidence."""
    score = failure.hit.score if failure.hit else 0.0
    within = {"false match": -score, "not first": -(failure.rank or 0), "not matched": score}
    return _WORST_FIRST.index(failure.problem), within.get(failure.problem, 0.0)
