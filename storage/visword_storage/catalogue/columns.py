"""Named bytes for each picture, such as a thumbnail. Any picture may lack any column."""

import functools
from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, Select, select

from visword_storage.file import cells
from visword_storage.file.checksum import verified
from visword_storage.file.schema import GIVEN_IDS, given, images, picture_column

THUMBNAILS = "thumbnails"  # the one column of format 1


class Columns:
    """The columns of one file. A write that makes a new one appends it to `names`."""

    def __init__(self, connection: Connection, names: list[str]) -> None:
        self._connection, self._names = connection, names

    def read(self, name: str, ids: Sequence[int]) -> list[bytes | None]:
        if name not in self._names:
            return [None] * len(ids)
        salt, what = self._salt(name), f"a row of the table {name}"
        rows = self._connection.execute(_cells_of(name), given(ids))
        found = {image: bytes(verified(cell, salt + image, what)) for image, cell in rows.all()}
        return [found.get(image) for image in ids]

    def held(self, ids: Sequence[int]) -> list[set[str]]:
        """For each image, the names of the columns that it has."""
        names: dict[int, set[str]] = {image: set() for image in ids}
        for name in self._names:
            identifier = picture_column(name).c.id
            query = select(identifier).where(identifier.in_(GIVEN_IDS))
            for image in self._connection.scalars(query, given(ids)):
                names[image].add(name)
        return [names[image] for image in ids]

    def lacking(self, name: str) -> list[int]:
        """The images that lack a column."""
        query = select(images.c.id)
        if name in self._names:
            query = query.where(images.c.id.not_in(select(picture_column(name).c.id)))
        return list(self._connection.scalars(query))

    def write(self, values: Mapping[int, Mapping[str, bytes]]) -> None:
        """Set the named cells of each image."""
        for name in sorted({name for named in values.values() for name in named}):
            table = picture_column(name)
            if name not in self._names:
                table.create(self._connection)
                self._names.append(name)
            rows = {image: named[name] for image, named in values.items() if name in named}
            cells.write_rows(self._connection, table, rows, self._salt(name))

    def remove(self, ids: Sequence[int]) -> None:
        for name in self._names:
            cells.remove_rows(self._connection, picture_column(name), ids)

    def _salt(self, name: str) -> int:
        """Added to an id in its checksum, so that a cell cannot pass for another column's."""
        return self._names.index(name) << 40


@functools.cache
def _cells_of(name: str) -> Select:
    table = picture_column(name)
    return select(table).where(table.c.id.in_(GIVEN_IDS))
