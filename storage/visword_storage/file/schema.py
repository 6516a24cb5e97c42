"""The tables of an index file. docs/format.md describes what their cells hold."""

import functools
import json
from collections.abc import Iterable

from sqlalchemy import (
    DDL,
    REAL,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Select,
    Table,
    Text,
    bindparam,
    column,
    event,
    func,
    select,
    text,
)

APPLICATION_ID = int.from_bytes(b"visw")
FORMAT_VERSION = 2
OLDEST_FORMAT = 1
PAGE_BYTES = 65_536

tables = MetaData()


def _by_id(name: str, owner: MetaData = tables) -> Table:
    identifier = Column("id", Integer, primary_key=True)
    return Table(name, owner, identifier, Column("data", LargeBinary), sqlite_strict=True)


blobs = Table(
    "blobs",
    tables,
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary),
    sqlite_strict=True,
)
# Keys and sources are blobs, because a file's name need not be UTF-8.
images = Table(
    "images",
    tables,
    Column("id", Integer, primary_key=True),
    Column("key", LargeBinary, nullable=False, unique=True),
    Column("data", LargeBinary),
    sqlite_strict=True,
)
fields = Table(
    "fields",
    tables,
    Column("image", Integer, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("text", Text, primary_key=True),
    Column("number", REAL),
    Index("fields_by_text", "name", "text"),
    sqlite_strict=True,
    sqlite_with_rowid=False,
)
Index("fields_by_number", fields.c.name, fields.c.number, sqlite_where=fields.c.number.is_not(None))
# Values that may be numbers or dates in some local form. A query must repeat this to use the index.
IRREGULAR = text(
    "number IS NULL AND text NOT GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
    " AND (text GLOB '[-+0-9$€£¥]*' OR text GLOB '[A-Z][a-z][a-z]* [0-9]*, [12][0-9][0-9][0-9]*')"
)
fields_irregular = Index("fields_irregular", fields.c.name, fields.c.text, sqlite_where=IRREGULAR)
# For other tools. An entry's data is a JSON array and then a checksum of 8 bytes.
ENTRIES_VIEW = """CREATE VIEW entries AS SELECT
    key,
    iif(json_type(facts, '$[2]') = 'true', key, json_extract(facts, '$[2]')) AS source,
    json_extract(facts, '$[0]') AS width,
    json_extract(facts, '$[1]') AS height,
    json_extract(facts, '$[3]') AS metadata,
    json_extract(facts, '$[4]') AS file_bytes,
    json_extract(facts, '$[6]') AS digest,
    json_extract(facts, '$[7]') AS page,
    json_extract(facts, '$[8]') AS time
FROM (
    SELECT CAST(key AS TEXT) AS key, CAST(substr(data, 1, length(data) - 8) AS TEXT) AS facts
    FROM images
)"""
event.listen(images, "after_create", DDL(ENTRIES_VIEW))
records = _by_id("records")
inbox = _by_id("inbox")
# The pictures of a file after its first, such as pages, with the key of that file.
later_pictures = Table(
    "later_pictures",
    tables,
    Column("id", Integer, primary_key=True),
    Column("parent", LargeBinary, nullable=False, index=True),
    sqlite_strict=True,
)
dropped = Table(
    "dropped",
    tables,
    Column("key", LargeBinary, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("data", LargeBinary),
    sqlite_strict=True,
    sqlite_with_rowid=False,
)


@functools.cache
def picture_column(name: str) -> Table:
    """A table for each column, so that reading a small one never pages through a large one."""
    return _by_id(name, MetaData())


@functools.lru_cache(256)
def postings(segment: int) -> Table:
    """A table for each segment: dropping one frees its pages unwritten, unlike deleting rows."""
    return _by_id(f"postings_{segment}", MetaData())


def row_salt(segment: int) -> int:
    """Added to a row's id in its checksum, so that it cannot pass for another segment's row."""
    return (segment + 1) << 32


# Any number of ids in one bound value: `column.in_(GIVEN_IDS)`, executed with `given(ids)`.
GIVEN_IDS: Select = select(column("value")).select_from(func.json_each(bindparam("ids")))


def given(ids: Iterable[int]) -> dict[str, str]:
    return {"ids": json.dumps([int(value) for value in ids])}
