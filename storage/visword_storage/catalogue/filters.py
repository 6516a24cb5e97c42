"""`where=` and `prefix=` as SQL. Names and values are always bound, never spliced in."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, and_, column, exists, func, or_, select, true

from visword_storage.catalogue.entries import Entry, has_prefix
from visword_storage.catalogue.fields import (
    EXACT_INTEGERS,
    checked_metadata,
    number_of,
    text_of,
    verify,
)
from visword_storage.errors import OptionError
from visword_storage.file.checksum import ensure
from visword_storage.file.schema import GIVEN_IDS, fields, given, images

OPERATORS = ("eq", "ne", "in", "gt", "gte", "lt", "lte")
MOST_CONDITIONS = 64
_COMPARISONS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


@dataclass(frozen=True)
class Filter:
    """Conditions of (name, operator, operand) that must all hold, and a start for the key."""

    conditions: tuple[tuple[str, str, Any], ...] = ()
    prefix: str = ""

    @classmethod
    def parse(cls, where: Mapping[str, Any] | None, prefix: str | None) -> Filter:
        if not isinstance(prefix, str | None):
            raise OptionError(f"prefix must be a string, not {prefix!r}")
        try:
            tests = checked_metadata({} if where is None else where)
        except OptionError as error:
            raise OptionError(str(error).replace("metadata", "where", 1)) from None
        conditions = []
        for name, test in tests.items():
            if test == {}:
                raise OptionError(f"where[{name!r}] names no operator")
            for operator, operand in (test if isinstance(test, dict) else {"eq": test}).items():
                _check(name, operator, operand)
                conditions.append((name, operator, operand))
        if len(conditions) > MOST_CONDITIONS:
            raise OptionError(f"where may have at most {MOST_CONDITIONS} conditions")
        return cls(tuple(conditions), prefix or "")

    def __bool__(self) -> bool:
        return bool(self.conditions or self.prefix)

    def clause(self, few: bool = False) -> ColumnElement[bool]:
        """The condition on `images`. With `few` rows to test, look each up; else list all once."""
        clauses = [has_prefix(self.prefix) if self.prefix else true()]
        for name, operator, operand in self.conditions:
            # An expression uses no index. Else SQLite would scan a range of values for each image.
            named = fields.c.name.concat("") if few else fields.c.name
            test = and_(named == name, _test(operator, operand))
            holds = (
                exists().where(fields.c.image == images.c.id, test)
                if few
                else images.c.id.in_(select(fields.c.image).where(test))
            )
            clauses.append(~holds if operator == "ne" else holds)
        return and_(*clauses)

    def ids(self, connection: Connection, among: Sequence[int] | None = None) -> np.ndarray:
        """The ids of the images that pass: of all, or of those `among` a few."""
        query = select(func.json_group_array(images.c.id)).where(self.clause(among is not None))
        if among is not None:
            query = query.where(images.c.id.in_(GIVEN_IDS)).params(given(among))
        return np.array(json.loads(connection.scalar(query) or "[]"), np.int64)

    def confirm(self, connection: Connection, entries: Mapping[int, Entry]) -> None:
        """Check that it was not damage that let these images pass."""
        if self.conditions:
            verify(connection, {image: entry.metadata for image, entry in entries.items()})
        if self:
            passing = self.ids(connection, list(entries))
            ensure(len(passing) == len(entries), "a filter contradicts itself")


def _check(name: str, operator: str, operand: Any) -> None:
    if operator not in OPERATORS:
        raise OptionError(f"where knows {', '.join(OPERATORS)}, but not {operator!r}")
    if operator == "in" and not isinstance(operand, list):
        raise OptionError(f"where[{name!r}]['in'] must be a list")
    if any(isinstance(item, dict | list) for item in (operand if operator == "in" else [operand])):
        raise OptionError(f"where[{name!r}] compares single values; for several, use 'in'")
    if operator in _COMPARISONS and not isinstance(operand, str) and number_of(operand) is None:
        raise OptionError(f"where[{name!r}][{operator!r}] must be a number or a string")


def _test(operator: str, operand: Any) -> ColumnElement[bool]:
    if operator in _COMPARISONS:
        compare = _COMPARISONS[operator]
        if isinstance(operand, str):
            return fields.c.text.bool_op(compare)(operand)
        return fields.c.number.bool_op(compare)(number_of(operand))
    values = operand if operator == "in" else [operand]
    numbers = [number for value in values if (number := _exact_number(value)) is not None]
    texts = [text_of(value) for value in values if _exact_number(value) is None]
    sides: list[tuple[Any, list[Any]]] = [(fields.c.text, texts), (fields.c.number, numbers)]
    return or_(*(_one_of(side, wanted) for side, wanted in sides if wanted), ~true())


def _exact_number(value: Any) -> float | None:
    """A number equals any spelling of it, unless it is so large that only its digits are exact."""
    number = None if isinstance(value, str) else number_of(value)
    return number if number is not None and abs(number) < EXACT_INTEGERS else None


def _one_of(side: ColumnElement[Any], wanted: list[Any]) -> ColumnElement[bool]:
    if len(wanted) <= 100:
        return side.in_(wanted)
    return side.in_(select(column("value")).select_from(func.json_each(json.dumps(wanted))))
