"""Metadata as rows that SQLite can search: one for each value, or each item of a list.

A value has a text, and also a number if it is one or spells one. So a spreadsheet's `"007"` stays
as typed, and its `"1950"` still compares with 1900.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select

from visword_storage.errors import OptionError
from visword_storage.file.checksum import ensure
from visword_storage.file.schema import GIVEN_IDS, IRREGULAR, fields, given

MOST_METADATA_BYTES = 1 << 20
MOST_DEPTH = 32
EXACT_INTEGERS = 2**53  # beyond this, neighbouring integers share a float
_NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
_CODE = re.compile(r"^0[0-9]|[eE][0-9]")


def checked_metadata(metadata: object) -> dict[str, Any]:
    """A copy of the metadata, as it will be read back."""
    if not isinstance(metadata, Mapping) or not all(isinstance(name, str) for name in metadata):
        raise OptionError("metadata must map names to values, such as {'brand': 'acme'}")
    try:
        text = json.dumps(dict(metadata), allow_nan=False, ensure_ascii=False, default=plain)
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise OptionError(f"metadata must be plain JSON: {error}") from error
    if size > MOST_METADATA_BYTES:
        raise OptionError(f"metadata may have at most {MOST_METADATA_BYTES:,} bytes as JSON")
    copy = json.loads(text)
    level = [copy]
    for _ in range(MOST_DEPTH):
        inner = (value.values() if isinstance(value, dict) else value for value in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        if not level:
            return copy
    raise OptionError(f"metadata may be nested at most {MOST_DEPTH} deep")


def plain(value: Any) -> Any:
    """numpy's scalars and arrays as Python's."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"it holds a {type(value).__name__}")
    return value.tolist()


def text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def number_of(value: object) -> float | None:
    if isinstance(value, str | int | float) and _NUMBER.fullmatch(str(value)):
        number = float(str(value))
        return number if math.isfinite(number) else None
    return None


def is_code(text: str) -> bool:
    """Whether text that spells a number is more likely a name, as 007 and 12E4 are."""
    return _CODE.search(text) is not None


def rows(image: int, metadata: Mapping[str, Any]) -> list[dict[str, Any]]:
    found = {
        (name, text_of(item)): number_of(item)
        for name, value in metadata.items()
        for item in (value if isinstance(value, list) else [value])
        if not isinstance(item, dict | list)
    }
    return [
        {"image": image, "name": name, "text": text, "number": number}
        for (name, text), number in found.items()
    ]


def add(connection: Connection, metadata: Mapping[int, Mapping[str, Any]]) -> None:
    if new := [row for image, values in metadata.items() for row in rows(image, values)]:
        connection.execute(insert(fields), new)


def remove(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(delete(fields).where(fields.c.image.in_(GIVEN_IDS)), given(ids))


def has_name(connection: Connection, name: str) -> bool:
    return (
        connection.scalar(select(fields.c.image).where(fields.c.name == name).limit(1)) is not None
    )


def names(connection: Connection) -> list[str]:
    """Every field's name, with one seek for each."""
    first = select(func.min(fields.c.name))
    found = [connection.scalar(first)]
    while found[-1] is not None:
        found.append(connection.scalar(first.where(fields.c.name > found[-1])))
    return found[:-1]


def irregular_texts(connection: Connection, name: str) -> list[str]:
    """A field's values that may be numbers or dates, but are not in the plain or ISO form."""
    return list(connection.scalars(_texts(name).where(IRREGULAR)))


def dotted_texts(connection: Connection, name: str) -> list[str]:
    """The plain numbers with a point: any that might group thousands, and one that cannot."""
    dotted = _texts(name).where(fields.c.number.is_not(None), fields.c.text.contains("."))
    three_digits = fields.c.text.bool_op("GLOB")("*[0-9].[0-9][0-9][0-9]")
    doubtful = connection.scalars(dotted.where(three_digits))
    return [*doubtful, *connection.scalars(dotted.where(~three_digits).limit(1))]


def _texts(name: str) -> Any:
    return select(fields.c.text).where(fields.c.name == name).distinct()


def verify(connection: Connection, metadata: Mapping[int, Mapping[str, Any]]) -> int:
    """Check these images' rows, which have no checksums of their own, and count them."""
    expected = {tuple(row.values()) for item in metadata.items() for row in rows(*item)}
    query = select(fields).where(fields.c.image.in_(GIVEN_IDS))
    stored = connection.execute(query, given(metadata)).all()
    ensure(set(map(tuple, stored)) == expected, "fields disagree with metadata")
    return len(expected)
