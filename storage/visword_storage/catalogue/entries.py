"""Who the images are: keys, sources, sizes and metadata."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, insert, select, true
from xxhash import xxh3_64_intdigest

from visword_storage.catalogue import fields
from visword_storage.errors import OptionError
from visword_storage.file import cells
from visword_storage.file.checksum import ensure, seal, verified
from visword_storage.file.schema import GIVEN_IDS, given, images, thumbnails

MOST_KEY_BYTES = 4096
KEYS_AT_ONCE = 10_000  # under every SQLite build's limit on bound values


@dataclass(frozen=True)
class Entry:
    """What an index knows of one image, apart from its features."""

    key: str
    size: tuple[int, int]  # width and height
    source: str | None = None  # the path or URL that it was read from
    metadata: dict[str, Any] = field(default_factory=dict)
    file_bytes: int | None = None
    mtime: int | None = None  # nanoseconds
    digest: str | None = None  # of the file's content


def check_key(key: object) -> None:
    if not isinstance(key, str) or not key:
        raise OptionError(f"a key must be a string that is not empty, not {key!r}")
    if len(encode_key(key)) > MOST_KEY_BYTES:
        raise OptionError(f"a key may have at most {MOST_KEY_BYTES:,} bytes")


def encode_key(key: str) -> bytes:
    """UTF-8, extended to every `str` and sorting as `str` does."""
    return key.encode("utf-8", "surrogatepass")


def has_prefix(prefix: str) -> ColumnElement[bool]:
    start = encode_key(prefix)
    return and_(images.c.key >= start, images.c.key < start + b"\xff")


_BY_ID = select(images).where(images.c.id.in_(GIVEN_IDS))
_BY_KEY = select(images).where(images.c.key.in_(bindparam("keys", expanding=True)))


def by_id(connection: Connection, ids: Sequence[int]) -> list[Entry]:
    """The entries of these images, in the order given. Each must exist."""
    found = dict(map(_decode, connection.execute(_BY_ID, given(ids)).all()))
    ensure(found.keys() >= set(ids), "an image has postings but no entry")
    return [found[image] for image in ids]


def by_key(connection: Connection, keys: Iterable[str]) -> dict[str, tuple[int, Entry]]:
    """The id and entry of each of these keys that exists."""
    wanted = [encode_key(key) for key in keys]
    found = {}
    for first in range(0, len(wanted), KEYS_AT_ONCE):
        rows = connection.execute(_BY_KEY, {"keys": wanted[first : first + KEYS_AT_ONCE]}).all()
        found.update({entry.key: (image, entry) for image, entry in map(_decode, rows)})
    return found


def page(
    connection: Connection, condition: ColumnElement[bool], after: str | None, limit: int
) -> list[tuple[int, Entry]]:
    """Ids and entries in the order of their keys, starting past the key `after`."""
    # SQLite seeks to the first lower bound only, so a needless one would hide a prefix's.
    later = images.c.key > encode_key(after) if after else true()
    query = select(images).where(later, condition).order_by(images.c.key).limit(limit)
    return [_decode(row) for row in connection.execute(query).all()]


def insert_entries(connection: Connection, entries: dict[int, Entry]) -> None:
    connection.execute(insert(images), [_encode(*item) for item in entries.items()])
    fields.add(connection, {image: entry.metadata for image, entry in entries.items()})


def delete_entries(connection: Connection, ids: Sequence[int]) -> None:
    connection.execute(delete(images).where(images.c.id.in_(GIVEN_IDS)), given(ids))
    fields.remove(connection, ids)


def thumbnail(connection: Connection, image: int) -> bytes | None:
    if connection.scalar(select(thumbnails.c.id).where(thumbnails.c.id == image)) is None:
        return None
    return bytes(cells.read_rows(connection, thumbnails, [image])[0])


def _encode(image: int, entry: Entry) -> dict[str, Any]:
    source = True if entry.source == entry.key else entry.source  # most keys are their source
    facts = [*entry.size, source, entry.metadata, entry.file_bytes, entry.mtime, entry.digest]
    key, text = encode_key(entry.key), json.dumps(facts, separators=(",", ":")).encode()
    return {"id": image, "key": key, "data": seal(text, _place(image, key))}


def _decode(row: Any) -> tuple[int, Entry]:
    image, stored_key, cell = row
    ensure(isinstance(stored_key, bytes) and isinstance(image, int), "an image has lost its key")
    text = verified(cell, _place(image, stored_key), "an image's entry")
    width, height, source, *rest = json.loads(str(text, "ascii"))
    key = stored_key.decode("utf-8", "surrogatepass")
    return image, Entry(key, (width, height), key if source is True else source, *rest)


def _place(image: int, key: bytes) -> int:
    return xxh3_64_intdigest(key, image)
