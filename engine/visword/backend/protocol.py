"""What an `Index` needs from the place where its pictures are kept."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from visword.errors import UnknownKeyError
from visword.progress import Advance
from visword_storage.batch import IMAGES_AT_ONCE, Batch, Changed
from visword_storage.catalogue.dropped import Dropped, identity
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import Entries, Lookup
from visword_storage.store import Store

if TYPE_CHECKING:
    from visword.search.parts import Part

FIRST_PAGE = 64  # entries from each file


class Job[Result](Protocol):
    """Work on one file. It and its result must pickle, and running it twice must do no harm."""

    def run(self, store: Store, advance: Advance) -> Result: ...


def unwatched(steps: int) -> None:
    """The `Advance` of a job whose progress nobody sees."""


class Backend(ABC):
    """One index file, or several. Each call that writes is durable when it returns."""

    path: Path
    is_unexpected = False  # the caller opened the collection that this replaced, so may not write

    @abstractmethod
    def header(self, name: str) -> bytes:
        """The stored "settings" or "vocabulary"."""

    @abstractmethod
    def count(self) -> int: ...

    @abstractmethod
    def read[Value](self, lookup: Lookup[Value], keys: Iterable[str]) -> dict[str, Value]:
        """The lookup's value for each of these keys that exists."""

    @abstractmethod
    def run[Result](self, job: Job[Result], advance: Advance = unwatched) -> list[Result]:
        """The job's result on each file. Shards report no progress."""

    @abstractmethod
    def commit(self, batch: Batch) -> Changed:
        """It is atomic on each file, and can safely be made again."""

    @abstractmethod
    def open_part(self) -> AbstractContextManager[Part]:
        """One view of the whole collection, for the length of a search."""

    @abstractmethod
    def require_writable(self) -> None: ...

    @abstractmethod
    def is_replaced(self) -> bool:
        """Whether another collection is at the path now. Calls on this one then fail."""

    @abstractmethod
    def successor(self) -> Backend:
        """Open what is at the path now, as this was opened."""

    @abstractmethod
    def backup(self, target: Path) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    def read_one[Value](self, lookup: Lookup[Value], key: str) -> Value:
        found = self.read(lookup, [key])
        if key not in found:
            raise UnknownKeyError(key)
        return found[key]

    def find(self, keys: Iterable[str]) -> dict[str, Entry]:
        return self.read(Entries(), keys)

    def scan(self, matching: Filter, after: str | None = None) -> Iterator[Entry]:
        """Entries in the order of their keys. No transaction stays open while the caller works."""
        limit = FIRST_PAGE
        while True:
            pages = self.run(Page(matching, after, limit))
            entries = {entry.key: entry for page in pages for entry in page}
            # Past the end of the shortest full page, that file may have keys not seen yet.
            after = min((page[-1].key for page in pages if len(page) == limit), default=None)
            yield from (entries[key] for key in sorted(entries) if after is None or key <= after)
            if after is None:
                return
            limit = min(4 * limit, max(FIRST_PAGE, IMAGES_AT_ONCE // len(pages)))

    def dropped(self) -> list[Dropped]:
        """The entries that were dropped, and have not been forgotten."""
        found = (old for some in self.run(ListDropped()) for old in some)
        return list({identity(old): old for old in found}.values())


@dataclass(frozen=True)
class Page:
    matching: Filter
    after: str | None
    limit: int

    def run(self, store: Store, advance: Advance) -> list[Entry]:
        return store.page(self.matching, self.after, self.limit)


@dataclass(frozen=True)
class ListDropped:
    def run(self, store: Store, advance: Advance) -> list[Dropped]:
        with store.reading() as snapshot:
            return snapshot.dropped()
