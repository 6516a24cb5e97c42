"""`where=` and `prefix=` as SQL. Names and values are always bound, never spliced in."""

import datetime
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    column,
    exists,
    false,
    func,
    or_,
    select,
    true,
)

from visword_storage.catalogue import entries
from visword_storage.catalogue.entries import Entry, has_prefix
from visword_storage.catalogue.fields import (
    EXACT_INTEGERS,
    checked_metadata,
    is_code,
    number_of,
    text_of,
    verify,
)
from visword_storage.errors import OptionError
from visword_storage.file.checksum import ensure
from visword_storage.file.schema import GIVEN_IDS, fields, given, images

ORDERS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
OPERATORS = ("eq", "ne", "in", *ORDERS, "same", "differs")
MOST_CONDITIONS = 64
NARROW = 16_384  # so few rows are quicker to list than to come upon
ISO_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_NEGATIONS = {"ne": "eq", "differs": "same"}
_AFTER_ANY_TIME = "~"


@dataclass(frozen=True)
class Condition:
    """Some value of the field passes all the tests; or, if it is `negated`, none does."""

    name: str
    tests: tuple[tuple[str, Any], ...]  # operators and operands; several make a range
    negated: bool = False
    # Texts that the caller has judged already, since SQL would misread them.
    passing: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()

    def holds(self, image: ColumnElement[int] = images.c.id) -> ColumnElement[bool]:
        """For one image at a time."""
        # An expression uses no index. Else SQLite would scan a range of values for each image.
        named = fields.c.name.concat("") == self.name
        found = exists().where(fields.c.image == image, named, or_(*self._ways()))
        return ~found if self.negated else found

    def rows(self) -> Any:
        """The images of the values that pass, read through the indexes. An image may repeat."""
        named = select(fields.c.image).where(fields.c.name == self.name)
        first, *others = (named.where(way) for way in self._ways())
        return first.union_all(*others) if others else first

    def _ways(self) -> Iterator[ColumnElement[bool]]:
        """A value passes in any of these ways, each of which one index serves."""
        unjudged = ~_one_of(fields.c.text, self.failing) if self.failing else true()
        (operator, operand), *_ = self.tests
        if operator in ORDERS:
            yield and_(unjudged, *(_order(*test) for test in self.tests))
        else:
            yield from (and_(unjudged, way) for way in _equalities(operator, operand))
        if self.passing:
            yield _one_of(fields.c.text, self.passing)


@dataclass(frozen=True)
class Filter:
    """Conditions that must all hold, and a start for the key."""

    conditions: tuple[Condition, ...] = ()
    prefix: str = ""

    @classmethod
    def parse(cls, where: Mapping[str, Any] | Filter | None, prefix: str | None) -> Filter:
        if not isinstance(prefix, str | None):
            raise OptionError(f"prefix must be a string, not {prefix!r}")
        if isinstance(where, Filter):
            return replace(where, prefix=prefix or where.prefix)
        try:
            tests = checked_metadata({} if where is None else _with_dates_as_text(where))
        except OptionError as error:
            raise OptionError(str(error).replace("metadata", "where", 1)) from None
        conditions = [each for name, test in tests.items() for each in _conditions(name, test)]
        if sum(len(condition.tests) for condition in conditions) > MOST_CONDITIONS:
            raise OptionError(f"where may have at most {MOST_CONDITIONS} conditions")
        return cls(tuple(conditions), prefix or "")

    def __bool__(self) -> bool:
        return bool(self.conditions or self.prefix)

    def narrow_ids(self, connection: Connection) -> np.ndarray | None:
        """The ids of all images that pass, ascending, if few pass one of the tests. Else None."""
        leads = [condition.rows() for condition in self.conditions if not condition.negated]
        if self.prefix:
            leads.append(select(images.c.id).where(has_prefix(self.prefix)))
        best, fewest = None, NARROW
        for lead in leads:
            if (count := _count(connection, lead.limit(fewest))) < fewest:
                best, fewest = lead, count
        if best is None:
            return None
        found = _listed(connection, best)
        is_only_test = len(self.conditions) + bool(self.prefix) == 1
        return found if is_only_test else self.ids(connection, found.tolist())

    def page(
        self, connection: Connection, after: str | None, limit: int
    ) -> list[tuple[int, Entry]]:
        """The first ids and entries that pass, in the order of their keys, past the key `after`."""
        narrow = self.narrow_ids(connection) if self.conditions else None
        if narrow is None:
            start = has_prefix(self.prefix) if self.prefix else true()
            passes = and_(start, *(condition.holds() for condition in self.conditions))
        else:
            passes = images.c.id.in_(GIVEN_IDS.params(given(narrow)))
        return entries.page(connection, passes, after, limit)

    def ids(self, connection: Connection, among: Sequence[int] | None = None) -> np.ndarray:
        """The ids of the images that pass, ascending: of all, or of those `among` a few."""
        if among is not None:
            return _listed(connection, self._passing_among(sorted(among)))
        if (narrow := self.narrow_ids(connection)) is not None:
            return narrow
        query = select(images.c.id).where(has_prefix(self.prefix) if self.prefix else true())
        for condition in self.conditions:
            listed = images.c.id.in_(condition.rows())
            query = query.where(~listed if condition.negated else listed)
        return _listed(connection, query)

    def _passing_among(self, ids: list[int]) -> Select:
        """Only a prefix needs the table of images, whose rows are large."""
        asked = GIVEN_IDS.params(given(ids)).subquery()
        query = select(asked).where(*(each.holds(asked.c.value) for each in self.conditions))
        if self.prefix:  # as an expression, it cannot lead SQLite through the index of keys
            starts_so = func.coalesce(has_prefix(self.prefix), False)
            query = query.where(exists().where(images.c.id == asked.c.value, starts_so))
        return query

    def confirm(self, connection: Connection, found: Mapping[int, Entry]) -> None:
        """Check that it was not damage that let these images pass."""
        if self.conditions:
            verify(connection, {image: entry.metadata for image, entry in found.items()})
        if self:
            passing = self.ids(connection, list(found))
            ensure(len(passing) == len(found), "a filter contradicts itself")


def _with_dates_as_text(where: Any, depth: int = 3) -> Any:
    if isinstance(where, datetime.date):
        return where.isoformat()
    if depth and isinstance(where, Mapping):
        return {name: _with_dates_as_text(test, depth - 1) for name, test in where.items()}
    if depth and isinstance(where, list):
        return [_with_dates_as_text(item, 0) for item in where]
    return where


def _conditions(name: str, test: Any) -> Iterator[Condition]:
    if test == {}:
        raise OptionError(f"where[{name!r}] names no operator")
    bounds = []
    for operator, operand in (test if isinstance(test, dict) else {"eq": test}).items():
        _check(name, operator, operand)
        if operator in ORDERS:
            bounds.append((operator, operand))
        else:
            plain = _NEGATIONS.get(operator, operator)
            yield Condition(name, ((plain, operand),), negated=plain != operator)
    if bounds:
        yield Condition(name, tuple(bounds))


def _check(name: str, operator: str, operand: Any) -> None:
    if operator not in OPERATORS:
        raise OptionError(f"where knows {', '.join(OPERATORS)}, but not {operator!r}")
    if operator == "in" and not isinstance(operand, list):
        raise OptionError(f"where[{name!r}]['in'] must be a list")
    if any(isinstance(item, dict | list) for item in (operand if operator == "in" else [operand])):
        raise OptionError(f"where[{name!r}] compares single values; for several, use 'in'")
    if operator in ORDERS and not isinstance(operand, str) and number_of(operand) is None:
        raise OptionError(f"where[{name!r}][{operator!r}] must be a number or a string")


def _order(operator: str, operand: Any) -> ColumnElement[bool]:
    compare = ORDERS[operator]
    if not isinstance(operand, str):
        return fields.c.number.bool_op(compare)(number_of(operand))
    if not ISO_DAY.match(operand):
        return fields.c.text.bool_op(compare)(operand)
    # A day or minute stands for all the times in it, whether a space or a T comes before them.
    day, moment = operand[:10], operand.replace(" ", "T")
    end = _AFTER_ANY_TIME if operator in ("gt", "lte") else ""
    near = fields.c.text >= day if ">" in compare else fields.c.text <= day + _AFTER_ANY_TIME
    exact = func.replace(fields.c.text, " ", "T").bool_op(compare)(moment + end)
    return and_(near, _STARTS_WITH_YEAR, exact)


def _equalities(operator: str, operand: Any) -> Iterator[ColumnElement[bool]]:
    if operator == "same" and isinstance(operand, str) and ISO_DAY.match(operand):
        yield and_(_order("gte", operand), _order("lte", operand))
    elif operator == "same":
        yield fields.c.text == text_of(operand)
        number = None if is_code(text_of(operand)) else _exact_number(number_of(operand))
        if number is not None:
            yield and_(fields.c.number == number, ~_IS_CODE)
    else:
        values = operand if operator == "in" else [operand]
        numbers = [number for value in values if (number := _exact_number(value)) is not None]
        texts = [text_of(value) for value in values if _exact_number(value) is None]
        if numbers:
            yield _one_of(fields.c.number, numbers)
        if texts or not numbers:
            yield _one_of(fields.c.text, texts) if texts else false()


_STARTS_WITH_YEAR = fields.c.text.concat("-").bool_op("GLOB")("[0-9][0-9][0-9][0-9]-*")
_IS_CODE = or_(*map(fields.c.text.bool_op("GLOB"), ("0[0-9]*", "*[eE][0-9]*")))  # as `is_code`


def _listed(connection: Connection, rows: Select) -> np.ndarray:
    """The distinct values of a query's one column."""
    (values,) = rows.subquery().c
    listing = connection.scalar(select(func.json_group_array(values)))
    return np.unique(np.array(json.loads(listing), np.int64))


def _count(connection: Connection, rows: Select) -> int:
    return connection.scalar(select(func.count()).select_from(rows.subquery())) or 0


def _exact_number(value: Any) -> float | None:
    """A number equals any spelling of it, unless it is so large that only its digits are exact."""
    number = None if isinstance(value, str) else number_of(value)
    return number if number is not None and abs(number) < EXACT_INTEGERS else None


def _one_of(side: ColumnElement[Any], wanted: Sequence[Any]) -> ColumnElement[bool]:
    if len(wanted) <= 100:
        return side.in_(wanted)
    return side.in_(select(column("value")).select_from(func.json_each(json.dumps(wanted))))
