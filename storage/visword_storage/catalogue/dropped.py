"""Entries whose files have gone. Keys and metadata cannot be computed again, so they are kept.

One is known by its key, digest and metadata together: a key may have named several files in turn.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select
from xxhash import xxh3_128_hexdigest

from visword_storage.catalogue.entries import Entry, encode_key, sealed, unsealed
from visword_storage.file.schema import dropped

_REMEMBER = insert(dropped).prefix_with("OR REPLACE")
_FORGET = delete(dropped).where(
    dropped.c.key == bindparam("key"), dropped.c.digest == bindparam("digest")
)


@dataclass(frozen=True)
class Dropped(Entry):
    """An entry that has left the index, as it was."""

    pixel_digest: str | None = None  # that column, in hexadecimal
    had_thumbnail: bool = False
    on_purpose: bool = False  # it was removed, so only its source and content are known

    @classmethod
    def of(cls, entry: Entry, **changes: Any) -> Dropped:
        return cls(**(vars(entry) | changes))

    def as_removed(self) -> Dropped:
        return Dropped.of(self, key=self.source, metadata={}, had_thumbnail=False, on_purpose=True)


def read(connection: Connection, keys: Iterable[str] | None = None) -> list[Dropped]:
    """All, or those that have these keys."""
    query = select(dropped.c.key, dropped.c.data)
    if keys is not None:
        query = query.where(dropped.c.key.in_([encode_key(key) for key in keys]))
    return [unsealed(Dropped, key, cell) for key, cell in connection.execute(query)]


def remember(connection: Connection, entries: Sequence[Entry]) -> None:
    if entries:
        connection.execute(_REMEMBER, [_identity(e) | {"data": sealed(e)} for e in entries])


def forget(connection: Connection, entries: Sequence[Entry]) -> None:
    if entries:
        connection.execute(_FORGET, [_identity(entry) for entry in entries])


def identity(entry: Entry) -> tuple[str, str]:
    """The key, and a digest of the file's content with the metadata."""
    return entry.key, xxh3_128_hexdigest(json.dumps([entry.digest, entry.metadata]).encode())


def _identity(entry: Entry) -> dict[str, bytes | str]:
    key, digest = identity(entry)
    return {"key": encode_key(key), "digest": digest}
