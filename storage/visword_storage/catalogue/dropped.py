"""Entries whose files have gone. Keys and metadata cannot be computed again, so they are kept.

One is known by its key and digest together, since a key may have named several files in turn.
"""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, delete, insert, select

from visword_storage.catalogue.entries import Entry, encode_key, sealed, unsealed
from visword_storage.file.schema import dropped

_REMEMBER = insert(dropped).prefix_with("OR REPLACE")
_FORGET = delete(dropped).where(
    dropped.c.key == bindparam("key"), dropped.c.digest == bindparam("digest")
)


def read(connection: Connection) -> list[Entry]:
    rows = connection.execute(select(dropped.c.key, dropped.c.data))
    return [unsealed(key, cell) for key, cell in rows]


def remember(connection: Connection, entries: Sequence[Entry]) -> None:
    if entries:
        connection.execute(_REMEMBER, [_identity(e) | {"data": sealed(e)} for e in entries])


def forget(connection: Connection, entries: Sequence[Entry]) -> None:
    if entries:
        connection.execute(_FORGET, [_identity(entry) for entry in entries])


def _identity(entry: Entry) -> dict[str, bytes | str]:
    return {"key": encode_key(entry.key), "digest": entry.digest or ""}
