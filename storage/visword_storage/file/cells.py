"""Checksummed cells: named blobs of arrays or JSON, and the tables that hold a blob for each id."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, bindparam, delete, func, insert, select
from xxhash import xxh3_64_intdigest

from visword_storage.file.checksum import seal, verified
from visword_storage.file.database import blob_opener
from visword_storage.file.schema import GIVEN_IDS, blobs, given

_READ = select(blobs.c.data).where(blobs.c.name == bindparam("name"))
_WRITE = insert(blobs).prefix_with("OR REPLACE")


def read(connection: Connection, name: str) -> memoryview:
    cell = connection.execute(_READ, {"name": name}).scalar()
    return verified(cell, xxh3_64_intdigest(name.encode()), f"the {name}")


def write(connection: Connection, name: str, content: bytes) -> None:
    cell = seal(content, xxh3_64_intdigest(name.encode()))
    connection.execute(_WRITE, {"name": name, "data": cell})


def size(connection: Connection, name: str) -> int:
    """0 if there is no such blob."""
    return connection.scalar(select(func.length(blobs.c.data)).where(blobs.c.name == name)) or 0


def remove_under(connection: Connection, folder: str) -> None:
    """Remove the blobs named `folder/...`."""
    connection.execute(delete(blobs).where(blobs.c.name.between(f"{folder}/", f"{folder}/~")))


def read_json(connection: Connection, name: str) -> Any:
    return json.loads(bytes(read(connection, name)))


def write_json(connection: Connection, name: str, value: Any) -> None:
    write(connection, name, json.dumps(value).encode())


def read_arrays(connection: Connection, name: str) -> list[np.ndarray]:
    """The one-dimensional arrays that `write_arrays` stored, as writable copies."""
    content = read(connection, name)
    at = 4 + int.from_bytes(content[:4], "little")
    arrays = []
    for dtype, count in json.loads(bytes(content[4:at])):
        arrays.append(np.frombuffer(content, dtype, count, at).copy())
        at += arrays[-1].nbytes
    return arrays


def write_arrays(connection: Connection, name: str, arrays: Sequence[np.ndarray]) -> None:
    header = json.dumps([(array.dtype.str, array.size) for array in arrays]).encode()
    parts = (len(header).to_bytes(4, "little"), header, *(array.tobytes() for array in arrays))
    write(connection, name, b"".join(parts))


def read_rows(
    connection: Connection, table: Table, ids: Sequence[int], salt: int = 0
) -> list[memoryview]:
    """The cells with these ids, in the order given. Each must exist."""
    what, open_blob = f"a row of the table {table.name}", blob_opener(connection, len(ids))
    contents = []
    for row in ids:  # SELECT would copy each cell once more
        with open_blob(table.name, "data", row, readonly=True) as blob:
            contents.append(verified(blob.read(), salt + row, what))
    return contents


def write_rows(
    connection: Connection, table: Table, rows: Mapping[int, bytes | memoryview], salt: int = 0
) -> None:
    if rows:
        sealed = [{"id": row, "data": seal(content, salt + row)} for row, content in rows.items()]
        connection.execute(insert(table).prefix_with("OR REPLACE"), sealed)


def remove_rows(connection: Connection, table: Table, ids: Iterable[int]) -> None:
    connection.execute(delete(table).where(table.c.id.in_(GIVEN_IDS)), given(ids))
