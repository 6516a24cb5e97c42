"""Fitting a filter to the fields and values that a collection has."""

import difflib
import logging
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

from visword.backend.protocol import Job
from visword.errors import OptionError
from visword.filtering.values import (
    COMMA,
    DAY_FIRST,
    MONTH_FIRST,
    POINT,
    Value,
    readings,
)
from visword.progress import Advance
from visword_storage.catalogue import fields
from visword_storage.catalogue.entries import any_exist
from visword_storage.catalogue.fields import is_code, number_of
from visword_storage.catalogue.filters import ORDERS, Condition, Filter
from visword_storage.store import Store

_log = logging.getLogger("visword")
_COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Files(Protocol):
    """A back end, or those of its shards that a search can reach."""

    def run[Result](self, job: Job[Result]) -> list[Result]: ...


def understood(
    files: Files,
    where: Mapping[str, Any] | Filter | None,
    prefix: str | None = None,
    strict: bool = False,
) -> Filter:
    """A field that no image has is logged, or if `strict`, refused."""
    matching = Filter.parse(where, prefix)
    if isinstance(where, Filter):
        return matching
    for message in unknown_fields(files, (condition.name for condition in matching.conditions)):
        if strict:
            raise OptionError(message)
        _log.warning(message)
    conditions = (_Column(files, each.name).fit(each) for each in matching.conditions)
    return replace(matching, conditions=tuple(conditions))


def unknown_fields(files: Files, names: Iterable[str]) -> list[str]:
    """A message, with the nearest name, for each field that no image has."""
    return [
        _no_such_field(files, name)
        for name in dict.fromkeys(names)
        if not any(files.run(_Ask(fields.has_name, (name,)))) and any(files.run(_Ask(any_exist)))
    ]


@dataclass(frozen=True)
class _Ask[Answer]:
    """A question for each file's table of fields."""

    question: Callable[..., Answer]
    arguments: tuple[str, ...] = ()

    def run(self, store: Store, advance: Advance) -> Answer:
        with store.reading() as snapshot:
            return self.question(snapshot.connection, *self.arguments)


def _texts(files: Files, question: Callable[..., list[str]], *arguments: str) -> list[str]:
    return sorted({text for texts in files.run(_Ask(question, arguments)) for text in texts})


def field_names(files: Files) -> list[str]:
    return _texts(files, fields.names)


def _no_such_field(files: Files, name: str) -> str:
    known = {other.casefold(): other for other in field_names(files)}
    nearest = difflib.get_close_matches(name.casefold(), known, n=1, cutoff=0)
    hint = f"the nearest is {known[nearest[0]]!r}" if nearest else "none has any metadata"
    return f"no image has the field {name!r}; {hint}"


class _Column:
    """One field's values that SQL cannot read, and the style that its other values reveal."""

    def __init__(self, files: Files, name: str) -> None:
        self._files, self._name = files, name
        self._irregular: list[str] = []
        self._styles: set[str] = set()

    def fit(self, condition: Condition) -> Condition:
        operands = [operand for test in condition.tests for operand in _to_be_read(*test)]
        if not operands:
            return condition
        self._learn([operand for operand in operands if isinstance(operand, str)])
        if condition.tests[0] in (("same", text) for text in self._irregular if self._doubts(text)):
            return condition  # whatever it means, it is typed as it is stored

        tests = tuple((test, self._operand(test, operand)) for test, operand in condition.tests)
        passing, failing, unread = [], [], []
        for text in self._irregular:
            outcomes = {_passes(value, tests) for value in self._values(text)}
            if len(outcomes) > 1:
                raise self._ambiguous(text)
            if not outcomes:
                unread.append(text)
            elif outcomes.pop():
                passing.append(text)
            elif any(isinstance(operand, str) for _, operand in tests) or number_of(text):
                failing.append(text)
        if unread and tests[0][0] in ORDERS:
            message = "%s values of %r cannot be read as numbers or dates, such as %r"
            _log.warning(message, f"{len(unread):,}", self._name, unread[0])
        return replace(condition, tests=tests, passing=tuple(passing), failing=tuple(failing))

    def _learn(self, typed: list[str]) -> None:
        self._irregular = _texts(self._files, fields.irregular_texts, self._name)
        evidence = list(self._irregular)
        if any("," in text and COMMA in readings(text) for text in (*evidence, *typed)):
            dotted = _texts(self._files, fields.dotted_texts, self._name)
            self._irregular += [text for text in dotted if COMMA in readings(text)]
            evidence += dotted
        clear = (found for found in map(readings, evidence) if len(found) == 1)
        self._styles = {style for found in clear for style in found}

    def _values(self, text: str) -> list[Value]:
        """The one value that the column's style gives a text, or all that it may have."""
        found = readings(text)
        if POINT in found and "," not in text and COMMA not in self._styles:
            return [found[POINT]]
        shown = [value for style, value in found.items() if style in self._styles]
        return shown or list(found.values())

    def _doubts(self, text: str) -> bool:
        return len(self._values(text)) > 1

    def _operand(self, test: str, operand: Any) -> Any:
        if not isinstance(operand, str) or not _to_be_read(test, operand):
            return operand
        if self._doubts(operand):
            raise self._ambiguous(operand)
        return self._values(operand)[0]

    def _ambiguous(self, text: str) -> OptionError:
        found = readings(text)
        spelled = " or ".join(f"{_spelled(value)} with {style}" for style, value in found.items())
        form = "as YYYY-MM-DD" if {DAY_FIRST, MONTH_FIRST} & found.keys() else "without grouping"
        return OptionError(
            f"{text!r} may be {spelled}, and the values of {self._name!r} do not tell which; "
            f"write it {form}"
        )


def _to_be_read(test: str, operand: Any) -> list[Any]:
    """The operands that stand for a number or a date. Any other is compared as text."""
    if not isinstance(operand, str):
        items = operand if isinstance(operand, list) else [operand]
        return [item for item in items if not isinstance(item, str) and number_of(item) is not None]
    if test == "same":
        exact = not is_code(operand) or number_of(operand) is None
        return [operand] if exact and readings(operand) and not _is_long(operand) else []
    return [operand] if test in ORDERS and number_of(operand) is None and readings(operand) else []


def _is_long(text: str) -> bool:
    return abs(number_of(text) or 0) >= fields.EXACT_INTEGERS


def _passes(value: Value, tests: Iterable[tuple[str, Any]]) -> bool:
    def passes(test: str, operand: Any) -> bool:
        if test == "in":
            return any(passes("eq", item) for item in _to_be_read(test, operand))
        if isinstance(operand, str) != isinstance(value, str):
            return False
        # A day stands for all the times in it.
        shown = value[: len(operand)] if isinstance(value, str) else value
        return bool(_COMPARE.get(test, operator.eq)(shown, operand))

    return all(passes(*test) for test in tests)


def _spelled(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
