"""An open index file: its snapshots, and its commits.

Modules with kernels are imported where they are used, so that reading the catalogue loads no numba.
"""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visword_storage.batch import Batch, Changed
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.commit import apply
from visword_storage.errors import IndexBusyError, IndexFileError
from visword_storage.file import cells, drafts, files, schema
from visword_storage.file.database import Database, driver
from visword_storage.file.migration import migrate
from visword_storage.lookups import Lookup
from visword_storage.postings.budget import Budget
from visword_storage.postings.inventory import Inventory
from visword_storage.postings.merge_policy import AT_REST, COMPACT, LOADING, Policy
from visword_storage.snapshot import Snapshot

if TYPE_CHECKING:
    from visword_storage.postings.cache import Cache
    from visword_storage.postings.merge import Merger

BULK_STEP_BYTES = 16 << 20
BRIEF_STEP_BYTES = 2 << 20  # the merging that a single put or remove does
MERGED_BYTES_A_FEATURE = 32  # thrice what a load adds: merges keep up, and none stalls it
FREE_SHARE = 0.02  # of the file, left to later commits rather than given back


class Store:
    def __init__(self, path: Path, readonly: bool, memory: int | Budget, timeout: float) -> None:
        """Open an index. `memory` is for cached posting lists: bytes, or a shared budget."""
        files.identify(path)
        self.budget = memory if isinstance(memory, Budget) else Budget(memory)
        self.path, self.memory = path, self.budget.bytes
        self.database = Database(path, readonly, timeout)
        self._cache: Cache | None = None
        self._merger: Merger | None = None
        self._lock = threading.Lock()

    @staticmethod
    def create(path: Path, words: int, header: Mapping[str, bytes]) -> None:
        """Make an empty index for a vocabulary of this size, with the caller's named blobs."""
        files.refuse_network(path)
        with drafts.new_file(path) as partial:
            with closing(files.connect(partial, "mode=rwc")) as connection:
                connection.executescript(  # WAL comes last: it would make the first two no-ops
                    f"PRAGMA page_size={schema.PAGE_BYTES}; PRAGMA auto_vacuum=INCREMENTAL;"
                    f"PRAGMA application_id={schema.APPLICATION_ID};"
                    f"PRAGMA user_version={schema.FORMAT_VERSION}; PRAGMA journal_mode=WAL;"
                )
            with closing(Database(partial, False, 0)) as database, database.writing() as writer:
                schema.tables.create_all(writer, checkfirst=False)
                Inventory(words).write(writer)
                cells.write_arrays(writer, "frequencies", [np.zeros(words, np.int32)])
                for name, content in header.items():
                    cells.write(writer, name, content)

    def _shared_cache(self) -> Cache:
        from visword_storage.postings.cache import Cache

        with self._lock:
            self._cache = self._cache or Cache(self.budget)
            return self._cache

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with self.database.reading() as connection:
            yield Snapshot(self.database, connection, self._shared_cache)

    @contextmanager
    def writing(self) -> Iterator[Snapshot]:
        """One commit. Changes to the snapshot's inventory are stored with it.

        Use the snapshot's `contents` only before changing anything, as they are cached by version.
        """
        with self.database.writing() as connection:
            migrate(connection)
            snapshot = Snapshot(self.database, connection, self._shared_cache)
            yield snapshot
            snapshot.inventory.write(connection)

    def close(self) -> None:
        self.database.close()
        if cache := self._cache:
            cache.close()
        self._cache = self._merger = None

    def header(self, name: str) -> bytes:
        """One of the named blobs that the index was created with."""
        with self.reading() as snapshot:
            return bytes(cells.read(snapshot.connection, name))

    def read[Value](self, lookup: Lookup[Value], keys: Iterable[str]) -> dict[str, Value]:
        """The lookup's value for each of these keys that exists, all from one commit."""
        with self.reading() as snapshot:
            if not (found := snapshot.find(keys)):
                return {}
            ids = [image for image, _ in found.values()]
            values = lookup.read(snapshot, ids, [entry for _, entry in found.values()])
        return dict(zip(found, values, strict=True))

    def page(self, matching: Filter, after: str | None, limit: int) -> list[Entry]:
        """The first entries past the key `after` that pass a filter, in the order of their keys."""
        with self.reading() as snapshot:
            page = matching.page(snapshot.connection, after, limit)
            matching.confirm(snapshot.connection, dict(page))
        return [entry for _, entry in page]

    def commit(self, batch: Batch) -> Changed:
        """Make all of a batch's changes or none, and then do a share of the merging."""
        with self.writing() as snapshot:
            changed = apply(snapshot, batch)
        if batch.bulk:
            features = sum(len(image.encoded.words) for image in batch.images)
            self.merge(LOADING, steps=1 + MERGED_BYTES_A_FEATURE * features // BULK_STEP_BYTES)
        elif batch.images or changed.removed:
            self.merge_briefly()
        return changed

    def merge(
        self,
        policy: Policy,
        advance: Callable[[int], None] = lambda steps: None,
        steps: int = sys.maxsize,
        step_bytes: int = BULK_STEP_BYTES,
    ) -> None:
        """Commit steps of merging, until there is none to do."""
        from visword_storage.postings.merge import Merger

        for _ in range(steps):
            with self.reading() as snapshot:
                if not (snapshot.inventory.merge or policy.choose(snapshot.inventory.segments)):
                    return
            with self.writing() as snapshot:
                self._merger = self._merger or Merger()
                self._merger.step(snapshot, policy, step_bytes)
            advance(1)

    def merge_briefly(self, steps: int = 1) -> None:
        """Keep segments few after a small commit, which stands even if this cannot be done now."""
        with suppress(IndexBusyError, IndexFileError):
            self.merge(AT_REST, steps=steps, step_bytes=BRIEF_STEP_BYTES)

    def settle(self, advance: Callable[[int], None]) -> None:
        """After many commits, leave few segments and little free space."""
        self.merge(AT_REST, advance)
        self._shrink(FREE_SHARE, advance)

    def compact(self, advance: Callable[[int], None], before_shrinking: Callable[[], None]) -> None:
        """Leave the fewest segments, no tombstones and no free pages.

        The inbox stays: as a segment, its few images would take more room.
        """
        self.merge(COMPACT, advance)
        before_shrinking()
        self._shrink(0, advance)
        self.database.empty_log()

    def pages(self) -> tuple[int, int]:
        """The pages of the file, and how many of them are free."""
        with self.database.reading() as connection:
            counts: Any = driver(connection).execute(
                "SELECT * FROM pragma_page_count, pragma_freelist_count"
            )
            return counts.fetchone()

    def _shrink(self, free_share: float, advance: Callable[[int], None]) -> None:
        """Move pages from the end into free ones. VACUUM would need thrice the file's space."""
        pages, free = self.pages()
        step = BULK_STEP_BYTES // schema.PAGE_BYTES
        for left in range(free if free > free_share * pages else 0, 0, -step):
            with self.database.writing() as connection:
                for _ in range(min(left, step)):  # the driver runs one step of this pragma
                    driver(connection).execute("PRAGMA incremental_vacuum(1)").close()
            advance(1)
