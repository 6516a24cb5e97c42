"""One commit of an index: its catalogue and its postings."""

import functools
from collections.abc import Iterable, Sequence

from sqlalchemy import func, select

from visword_storage.catalogue import dropped, entries
from visword_storage.catalogue.columns import Columns
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.entries import Entry, Found
from visword_storage.file import schema
from visword_storage.file.migration import format_of
from visword_storage.postings.reader import PostingsReader


class Snapshot(PostingsReader):
    """Only `lists`, `records` and `column` may be called from several threads at once."""

    @functools.cached_property
    def format(self) -> int:
        return format_of(self.connection)

    @property
    def columns(self) -> Columns:
        return Columns(self.connection, self.inventory.columns)

    def column(self, name: str, ids: Sequence[int]) -> list[bytes | None]:
        """Each image's bytes under this name, or None if it has none."""
        with self._connection_lock:
            return self.columns.read(name, ids)

    def entries(self, ids: Sequence[int]) -> list[Entry]:
        return entries.by_id(self.connection, ids)

    def find(self, keys: Iterable[str]) -> Found:
        return entries.by_key(self.connection, keys)

    def find_with_later(self, keys: Iterable[str]) -> Found:
        """As `find`, and for a file's key all its later pictures too."""
        found = self.find(keys)
        return found | entries.by_parent(self.connection, found) if self.format > 1 else found

    def dropped(self) -> list[Dropped]:
        return dropped.read(self.connection) if self.format > 1 else []

    def touch_images(self) -> None:
        """Read every record's and entry's page, so that the operating system caches them."""
        for table in (schema.records, schema.images):
            self.connection.scalar(select(func.sum(func.length(table.c.data))))
