"""Conditions as a person types them, with every value as text."""

from collections.abc import Iterable, Sequence
from typing import Any

from visword.errors import OptionError
from visword.filtering.values import readings
from visword_storage.catalogue.fields import is_code, number_of
from visword_storage.catalogue.filters import MOST_CONDITIONS, ORDERS

type Typed = tuple[str, str, str]  # a field, an operator of `where`, and the text


def operand(operator: str, text: str) -> Any:
    """An order compares numbers where it can. Text such as 12,50 is read with its column."""
    if operator == "in":
        items = [item.strip() for item in text.split(";")]
        numbers = (number_of(item) for item in items if not is_code(item))
        return [*items, *(number for number in numbers if number is not None)]
    number = number_of(text) if operator in ORDERS else None
    return text if number is None else number


def as_wheres(tests: Sequence[Typed]) -> list[dict[str, Any]]:
    """Filters that must all hold. There are several if a field is tested twice in one way."""
    if len(tests) > MOST_CONDITIONS:
        raise OptionError(f"a filter may have at most {MOST_CONDITIONS} conditions")
    wheres: list[dict[str, Any]] = []
    for name, operator, text in tests:
        free = next((where for where in wheres if operator not in where.get(name, ())), None)
        if free is None:
            wheres.append(free := {})
        free.setdefault(name, {})[operator] = operand(operator, text)
    return wheres


def compared_as_text(tests: Iterable[Typed]) -> list[str]:
    """A warning for each bound that is neither a number nor a date."""
    return [
        f"{text!r} is not a number or a date, so {name!r} is compared in alphabetical order"
        for name, operator, text in tests
        if operator in ORDERS and number_of(text) is None and not readings(text)
    ]
