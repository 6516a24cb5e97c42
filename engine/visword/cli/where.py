"""`--where` as the mapping that the Python API takes."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from typer import BadParameter

_OPERATORS = {
    "=": "same",
    "==": "same",
    "!=": "differs",
    ">": "gt",
    ">=": "gte",
    "<": "lt",
    "<=": "lte",
}
_TEST = re.compile(r"([^=!<>]+)([=!<>]+)(.*)", re.DOTALL)


def parse_where(tests: Sequence[str] | None) -> dict[str, Any] | None:
    """All the tests, which must all hold."""
    where: dict[str, dict[str, Any]] = {}
    for typed in tests or ():
        for name, conditions in _json(typed) if typed.lstrip().startswith("{") else _short(typed):
            if where.setdefault(name, {}).keys() & conditions.keys():
                raise _refusal(
                    f"{name!r} is tested twice in the same way; for one of several values, "
                    f"write {json.dumps({name: {'in': ['a', 'b']}})}"
                )
            where[name] |= conditions
    return where or None


def _short(typed: str) -> Iterator[tuple[str, dict[str, Any]]]:
    from visword.filtering.typed import operand

    test = _TEST.fullmatch(typed.strip())
    if not test or test[2] not in _OPERATORS:
        raise _refusal(
            f"expected a test such as brand=acme, 'year>=1900' or 'seller!=7', not {typed!r}; "
            "in a shell, a test with < or > needs quotes"
        )
    operator, text = _OPERATORS[test[2]], test[3].strip()
    yield test[1].strip(), {operator: operand(operator, text)}


def _json(typed: str) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        tests = json.loads(typed)
    except (ValueError, RecursionError) as error:
        raise _refusal(f"{typed!r} is not JSON: {error}") from None
    for name, test in tests.items():
        yield name, test if isinstance(test, dict) else {"eq": test}


def _refusal(message: str) -> BadParameter:
    return BadParameter(message, param_hint="--where")
