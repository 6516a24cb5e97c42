"""One shard: an ordinary index file that also remembers the layout of the index that it is in."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import astuple
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from visword.backend.one_file import FileBackend
from visword.cluster.layout import Layout, OutdatedError, home
from visword.errors import IndexDamagedError, UnknownKeyError
from visword_storage.catalogue import entries
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.file import cells
from visword_storage.snapshot import Snapshot
from visword_storage.store import Store

if TYPE_CHECKING:
    from visword.search.weighting import Statistics
    from visword_storage.changes import StoredImage


callers_layout: ContextVar[Layout | None] = ContextVar("callers_layout", default=None)


class _FencedStore(Store):
    """Refuses a caller whose layout is out of date, inside the transaction that would serve it.

    Such a caller would miss images that have moved, or store one where nobody looks for it.
    """

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with super().reading() as snapshot:
            _fence(snapshot)
            yield snapshot

    @contextmanager
    def writing(self) -> Iterator[Snapshot]:
        with super().writing() as snapshot:
            _fence(snapshot)
            yield snapshot
        callers_layout.set(None)  # the change stands, and merging after it suits any layout

    def allow(self, memory: int) -> None:
        self.memory = memory
        if self._cache:
            self._cache.budget = memory


class Shard(FileBackend):
    """Every method may be called again after a failure, and then changes nothing further."""

    store: _FencedStore

    def __init__(self, path: Path, readonly: bool, timeout: float) -> None:
        self.path = path
        self.store = _FencedStore(path, readonly, 0, timeout)
        self.whole: tuple[int, Statistics] | None = None  # the collection's, by their digest

    @staticmethod
    def header_of(layout: Layout) -> dict[str, bytes]:
        return {"layout": json.dumps(astuple(layout)).encode(), "leaving": b"[]"}

    def page(self, matching: Filter, after: str | None, limit: int) -> list[Entry]:
        with self.store.reading() as snapshot:
            rows = entries.page(snapshot.connection, matching.clause(few=True), after, limit)
        return [entry for _, entry in rows]

    def images(self, keys: Sequence[str]) -> dict[str, StoredImage]:
        return of_held(self, keys, self.export)

    def thumbnails(self, keys: Sequence[str]) -> dict[str, bytes | None]:
        return of_held(self, keys, lambda held: [self.thumbnail(key) for key in held])

    def bags(self, keys: Sequence[str]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each image's distinct words, and their counts."""

        def read(held: Sequence[str]) -> list[tuple[np.ndarray, np.ndarray]]:
            terms = self.terms(held)
            cuts = terms.starts[1:-1]
            return list(zip(np.split(terms.words, cuts), np.split(terms.counts, cuts), strict=True))

        return of_held(self, keys, read)

    def adopt(self, layout: Layout) -> None:
        with self.store.writing() as snapshot:
            for name, content in self.header_of(layout).items():
                cells.write(snapshot.connection, name, content)

    def strays(self, own: int, shards: int, after: str | None, limit: int) -> list[str]:
        """The next keys whose home is not this shard."""
        keys = (entry.key for entry in self.scan(Filter(), after))
        return list(islice((key for key in keys if home(key, shards) != own), limit))

    def send_off(self, keys: Sequence[str]) -> dict[str, StoredImage]:
        """Images about to be copied to their new homes, which may hold them twice for a while."""
        images = self.images(keys)
        with self.store.writing() as snapshot:
            cells.write_json(snapshot.connection, "leaving", list(images))
        return images

    def census(self) -> tuple[int, list[str]]:
        """How many images there are, and those of them that may be in another shard too."""
        with self.store.reading() as snapshot:
            leaving = cells.read_json(snapshot.connection, "leaving")
            return snapshot.inventory.images, list(snapshot.find(leaving)) if leaving else []

    def check_all(self, own: int, layout: Layout) -> None:
        self.check(progress=False)
        for entry in self.scan(Filter()):
            if all(home(entry.key, shards) != own for shards in {layout.shards, layout.settled}):
                raise IndexDamagedError(
                    f"it holds {entry.key!r}, which belongs in another shard; "
                    "was the file renamed, or added to on its own?"
                )

    def tidy(self, changed: int) -> None:
        self.store.merge_briefly(steps=changed)

    def settle_under(self, whole: Statistics) -> None:
        """tf-idf norms are saved for the frequencies that searches will bring."""
        from visword.search.norms import save_norms

        self.store.settle(lambda steps: None)
        save_norms(self.store, whole)

    def compact_under(self, whole: Statistics) -> None:
        from visword.search.norms import save_norms

        self.store.compact(lambda steps: None, functools.partial(save_norms, statistics=whole))

    def rest(self) -> None:
        """Fold the log into the file if nobody is using it, and keep the cache."""
        self.store.database.close_idle()


def of_held[Value](
    backend: FileBackend, keys: Sequence[str], read: Callable[[Sequence[str]], list[Value]]
) -> dict[str, Value]:
    """`read` for those of the keys that a file holds, while others may be removing them."""
    while held := list(backend.find(keys)):
        with suppress(UnknownKeyError):
            return dict(zip(held, read(held), strict=True))
    return {}


def _fence(snapshot: Snapshot) -> None:
    if assumed := callers_layout.get():
        stored = Layout(*cells.read_json(snapshot.connection, "layout"))
        if stored > assumed:
            raise OutdatedError(stored)
