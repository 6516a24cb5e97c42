"""Who the images are: keys, sources, sizes and metadata."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    and_,
    bindparam,
    delete,
    insert,
    select,
    true,
)
from xxhash import xxh3_64_intdigest

from visword_storage.catalogue import fields
from visword_storage.errors import IndexDamagedError, OptionError
from visword_storage.file.checksum import ensure, seal, verified
from visword_storage.file.schema import GIVEN_IDS, given, images, later_pictures

MOST_KEY_BYTES = 4096
LATER_PICTURE = re.compile(r"#(page|t)=[0-9.]+\Z")  # what such a key adds to its file's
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
    page: int | None = None  # from 1, in a file of several pages or frames
    time: float | None = None  # seconds into a video
    parent: str | None = None  # of a file's later pictures: the key of its first


type Found = dict[str, tuple[int, Entry]]  # ids and entries, by key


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
_KEYS: Any = bindparam("keys", expanding=True)
_BY_KEY = select(images).where(images.c.key.in_(_KEYS))
_BY_PARENT = select(images).where(
    images.c.id.in_(select(later_pictures.c.id).where(later_pictures.c.parent.in_(_KEYS)))
)


def by_id(connection: Connection, ids: Sequence[int]) -> list[Entry]:
    """The entries of these images, in the order given. Each must exist."""
    found = dict(map(_decode, connection.execute(_BY_ID, given(ids)).all()))
    ensure(found.keys() >= set(ids), "an image has postings but no entry")
    return [found[image] for image in ids]


def keys_by_id(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    """The keys alone, for a caller that has verified the entries. Each image must exist."""
    query = select(images.c.id, images.c.key).where(images.c.id.in_(GIVEN_IDS))
    rows = connection.execute(query, given(ids)).all()
    keys = {image: key.decode("utf-8", "surrogatepass") for image, key in rows}
    ensure(keys.keys() >= set(ids), "an image has postings but no entry")
    return keys


def first_by_key(connection: Connection, ids: Sequence[int], count: int) -> Sequence[int]:
    """The ids of the first of these images, in the order of their keys."""
    query = select(images.c.id).where(images.c.id.in_(GIVEN_IDS)).order_by(images.c.key)
    return connection.scalars(query.limit(count), given(ids)).all()


def any_exist(connection: Connection) -> bool:
    return connection.scalar(select(images.c.id).limit(1)) is not None


def by_key(connection: Connection, keys: Iterable[str]) -> Found:
    """The id and entry of each of these keys that exists."""
    return _select(connection, _BY_KEY, keys)


def by_parent(connection: Connection, keys: Iterable[str]) -> Found:
    """The later pictures of the files that have these keys."""
    return _select(connection, _BY_PARENT, keys)


def _select(connection: Connection, query: Select, keys: Iterable[str]) -> Found:
    wanted = [encode_key(key) for key in keys]
    found = {}
    for first in range(0, len(wanted), KEYS_AT_ONCE):
        rows = connection.execute(query, {"keys": wanted[first : first + KEYS_AT_ONCE]}).all()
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
    if later := parent_rows(entries):
        connection.execute(insert(later_pictures), later)


def parent_rows(entries: dict[int, Entry]) -> list[dict[str, Any]]:
    return [{"id": i, "parent": encode_key(e.parent)} for i, e in entries.items() if e.parent]


def delete_entries(connection: Connection, ids: Sequence[int]) -> None:
    for table in (images, later_pictures):
        connection.execute(delete(table).where(table.c.id.in_(GIVEN_IDS)), given(ids))
    fields.remove(connection, ids)


def sealed(entry: Entry, image: int = 0) -> bytes:
    """All of an entry but its key, which the checksum covers too."""
    source = True if entry.source == entry.key else entry.source  # most keys are their source
    file = [entry.file_bytes, entry.mtime, entry.digest]
    facts: list[Any] = [*entry.size, source, entry.metadata, *file]
    rare = list(vars(entry).values())[len(facts) :]  # in the order of the fields
    if any(value is not None for value in rare):
        facts += rare
    text = json.dumps(facts, separators=(",", ":")).encode()
    return seal(text, xxh3_64_intdigest(encode_key(entry.key), image))


def unsealed[Kind: Entry](
    kind: type[Kind], stored_key: object, cell: object, image: int = 0
) -> Kind:
    if not isinstance(stored_key, bytes) or not isinstance(image, int):
        raise IndexDamagedError("the index is damaged: an image has lost its key")
    text = verified(cell, xxh3_64_intdigest(stored_key, image), "an image's entry")
    width, height, source, *rest = json.loads(str(text, "ascii"))
    key = stored_key.decode("utf-8", "surrogatepass")
    return kind(key, (width, height), key if source is True else source, *rest)


def _encode(image: int, entry: Entry) -> dict[str, Any]:
    return {"id": image, "key": encode_key(entry.key), "data": sealed(entry, image)}


def _decode(row: Any) -> tuple[int, Entry]:
    image, stored_key, cell = row
    return image, unsealed(Entry, stored_key, cell, image)
