"""Reading the postings of one commit. Modules with kernels load only when they are needed."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection, Table

from visword_storage.errors import IndexDamagedError
from visword_storage.file import cells, schema
from visword_storage.file.checksum import ensure
from visword_storage.file.database import Database
from visword_storage.postings.inventory import Inventory

if TYPE_CHECKING:
    from visword_storage.postings.cache import Cache, Contents
    from visword_storage.postings.records import Encoded, Records
    from visword_storage.postings.segment import Lists, Segment


class PostingsReader:
    """`lists` and `records` may be called from several threads at once."""

    def __init__(
        self, database: Database, connection: Connection, cache: Callable[[], Cache]
    ) -> None:
        self.connection = connection
        self.inventory = Inventory.read(connection)
        self._database, self._cache = database, cache
        self._connection_lock = threading.Lock()

    @functools.cached_property
    def contents(self) -> Contents:
        return self._cache().contents(self.connection, self.inventory)

    def records(self, ids: Sequence[int]) -> Records:
        from visword_storage.postings import records

        return records.decode(self._read_rows(schema.records, ids), self.inventory.words)

    def lists(self, segment: Segment, words: np.ndarray, keep: bool = True) -> Iterator[Lists]:
        """The posting lists of ascending words. With `keep`, they stay cached if there is room."""
        return segment.lists(words, self._read_postings, keep)

    def encoded(self, ids: Sequence[int], keep: bool = True) -> list[Encoded]:
        """Images as they were stored, with their signatures looked up through their words."""
        from visword_storage.postings.lists import look_up
        from visword_storage.postings.records import Encoded

        features = self.records(ids)
        terms = features.terms
        owners = np.repeat(np.array(ids, np.int64), np.diff(terms.starts))
        signatures, filled = np.empty(len(owners), np.uint64), 0
        for segment in (view.segment for view in self.contents.views):
            here = np.flatnonzero(
                (owners >= segment.image_ids[0]) & (owners <= segment.image_ids[-1])
            )
            here = here[np.argsort(terms.words[here])]
            numbers = np.searchsorted(segment.image_ids, owners[here])
            for batch in self.lists(segment, terms.words[here], keep):
                found = np.empty(len(batch.addresses), np.uint64)
                whole = look_up(batch.addresses, segment.blocks, numbers[batch.part], found)
                ensure(whole, "an image has a word whose list lacks it")
                signatures[here[batch.part]] = found
            filled += len(here)
        ensure(filled == len(owners), "an image is in no segment")
        pieces = (
            np.split(features.words, features.starts[1:-1]),
            np.split(features.geometry, features.starts[1:-1]),
            np.split(signatures, terms.starts[1:-1]),
        )
        return [Encoded(*arrays) for arrays in zip(*pieces, strict=True)][: len(ids)]

    def _read_rows(self, table: Table, ids: Sequence[int], salt: int = 0) -> list[memoryview]:
        """Rows never change, so any connection that still has them will do while ours is busy."""
        if self._connection_lock.locked():
            with suppress(IndexDamagedError), self._database.reading(nested=True) as other:
                return cells.read_rows(other, table, ids, salt)
        with self._connection_lock:
            return cells.read_rows(self.connection, table, ids, salt)

    def _read_postings(self, segment: int, ids: list[int]) -> list[memoryview]:
        return self._read_rows(schema.postings(segment), ids, schema.row_salt(segment))
