"""What an `Index` needs from the place where its images are kept."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from visword.search.parts import Part
    from visword_storage.catalogue.entries import Entry
    from visword_storage.catalogue.filters import Filter
    from visword_storage.changes import StoredImage
    from visword_storage.postings.records import Terms


@dataclass(frozen=True)
class Info:
    """An index's size and settings."""

    path: str
    format: int
    images: int
    features: int  # in all images
    extractor: str
    preset: str
    words: int
    segments: int
    removed: int  # images whose postings still take up room
    file_bytes: int
    free_bytes: int  # of the file; later commits use them, and `compact` gives them back
    bytes_per_image: int  # leaving out free bytes and the vocabulary
    cache_bytes: int  # the memory that holding every posting list would take
    memory_budget: int


class Backend(Protocol):
    """One index file, or several. Each call that writes is durable when it returns."""

    path: Path

    def header(self, name: str) -> bytes:
        """The stored "settings" or "vocabulary"."""

    def count(self) -> int: ...

    def find(self, keys: Sequence[str]) -> dict[str, Entry]: ...

    def scan(self, matching: Filter, after: str | None = None) -> Iterator[Entry]:
        """Entries in the order of their keys."""

    def thumbnail(self, key: str) -> bytes | None: ...

    def terms(self, keys: Sequence[str]) -> Terms: ...

    def open_part(self) -> AbstractContextManager[Part]: ...

    def require_writable(self) -> None: ...

    def put(self, image: StoredImage) -> None: ...

    def load(self, images: Sequence[StoredImage]) -> int:
        """Commit one batch of many, and return how many images replaced another."""

    def settle(self, changed: int, progress: bool | None) -> None:
        """Tidy up after a bulk call that stored or removed this many images."""

    def edit(self, edits: Mapping[str, Callable[[Entry], Entry]]) -> int:
        """Change entries by key, and return how many of the keys exist."""

    def remove(self, keys: Sequence[str]) -> int: ...

    def info(self) -> Info: ...

    def warm(self) -> None: ...

    def check(self, progress: bool | None) -> None: ...

    def compact(self, progress: bool | None) -> None: ...

    def backup(self, target: Path) -> None: ...

    def close(self) -> None: ...
