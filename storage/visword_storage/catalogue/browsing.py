"""A page of entries with its place among all that pass, for a person who leafs through them."""

import unicodedata
from dataclasses import dataclass

import numpy as np
from sqlalchemy import ColumnElement, Connection, func, select, true

from visword_storage.catalogue import entries
from visword_storage.catalogue.entries import Entry, encode_key
from visword_storage.catalogue.filters import Filter
from visword_storage.file.schema import GIVEN_IDS, given, images


@dataclass(frozen=True)
class Window:
    total: int  # of the entries that pass
    earlier: int  # those of them before the page
    keys_before: list[str]  # the last `limit + 1` of these, from which the previous page follows
    entries: list[Entry]


def window(
    connection: Connection, matching: Filter, name: str, after: str | None, limit: int
) -> Window:
    """Of the entries that pass the filter and have `name` in their key, those past `after`."""
    passes = _passes(connection, matching, name)
    is_earlier = images.c.key <= encode_key(after or "")
    count = select(func.count()).select_from(images).where(passes)
    before = select(images.c.key).where(passes, is_earlier).order_by(images.c.key.desc())
    page = entries.page(connection, passes, after, limit)
    matching.confirm(connection, dict(page))
    return Window(
        connection.scalar(count) or 0,
        connection.scalar(count.where(is_earlier)) or 0,
        [_text(key) for key in connection.scalars(before.limit(limit + 1))],
        [entry for _, entry in page],
    )


def _passes(connection: Connection, matching: Filter, name: str) -> ColumnElement[bool]:
    if not matching and not name:
        return true()
    ids = matching.ids(connection) if matching else _named(connection, name)
    if matching and name:
        ids = np.intersect1d(ids, _named(connection, name))
    return images.c.id.in_(GIVEN_IDS.params(given(ids)))


def _named(connection: Connection, name: str) -> np.ndarray:
    """SQLite's LIKE knows the cases of ASCII only, so this reads the index of keys."""
    wanted = _folded(name)
    rows = connection.execute(select(images.c.id, images.c.key))
    return np.array([image for image, key in rows if wanted in _folded(_text(key))], np.int64)


def _text(key: bytes) -> str:
    return key.decode("utf-8", "surrogatepass")


def _folded(text: str) -> str:
    """macOS spells an accented letter as two characters, and keyboards as one."""
    return unicodedata.normalize("NFKC", text).casefold()
