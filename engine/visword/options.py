"""Checks on arguments that several calls share."""

from collections.abc import Collection
from numbers import Integral

from visword.errors import OptionError


def check_count(name: str, value: object, least: int = 1, most: int | None = None) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not whole or int(value) < least or (most is not None and int(value) > most):  # type: ignore[call-overload]
        bounds = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
        raise OptionError(f"{name} must be a whole number {bounds}, not {value!r}")


def check_timeout(timeout: object) -> None:
    if not isinstance(timeout, int | float) or not timeout >= 0:
        raise OptionError(f"timeout must be a number of seconds, not {timeout!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
