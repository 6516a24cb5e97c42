"""One index file as a `Backend`. What needs kernels is imported late, so `info` loads no numba."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from visword.backend.protocol import Info
from visword.presets import Settings
from visword.progress import progress_bar
from visword_storage.catalogue import entries
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.file import cells
from visword_storage.file.backup import backup
from visword_storage.file.schema import FORMAT_VERSION, PAGE_BYTES
from visword_storage.store import Store

if TYPE_CHECKING:
    from visword.search.parts import Part
    from visword.vocabulary.vocabulary import Vocabulary
    from visword_storage.changes import StoredImage
    from visword_storage.postings.records import Terms

# Saving tf-idf norms reads most postings, so a bulk call does it only if it changed this share.
NORMS_SHARE = 1 / 32


class FileBackend:
    def __init__(self, path: Path, readonly: bool, memory: int, timeout: float) -> None:
        self.path = path
        self.store = Store(path, readonly, memory, timeout)

    @staticmethod
    def create(path: Path, vocabulary: Vocabulary, settings: Settings, **header: bytes) -> None:
        header |= {"settings": settings.to_bytes(), "vocabulary": vocabulary.to_bytes()}
        Store.create(path, len(vocabulary), header)

    def header(self, name: str) -> bytes:
        with self.store.reading() as snapshot:
            return bytes(cells.read(snapshot.connection, name))

    def count(self) -> int:
        with self.store.reading() as snapshot:
            return snapshot.inventory.images

    def find(self, keys: Sequence[str]) -> dict[str, Entry]:
        with self.store.reading() as snapshot:
            return {key: entry for key, (_, entry) in snapshot.find(keys).items()}

    def scan(self, matching: Filter, after: str | None = None) -> Iterator[Entry]:
        return (entry for _, entry in self.store.scan(matching, after))

    def thumbnail(self, key: str) -> bytes | None:
        with self.store.reading() as snapshot:
            return entries.thumbnail(snapshot.connection, snapshot.get(key)[0])

    def terms(self, keys: Sequence[str]) -> Terms:
        with self.store.reading() as snapshot:
            return snapshot.records([image for image, _ in snapshot.get_all(keys)]).terms

    def export(self, keys: Sequence[str]) -> list[StoredImage]:
        """Images as they were stored, for another index with the same vocabulary."""
        from visword_storage.changes import StoredImage

        with self.store.reading() as snapshot:
            found = snapshot.get_all(keys)
            encoded = snapshot.encoded([image for image, _ in found])
            return [
                StoredImage(entry, features, entries.thumbnail(snapshot.connection, image))
                for (image, entry), features in zip(found, encoded, strict=True)
            ]

    def open_part(self) -> AbstractContextManager[Part]:
        from visword.search.file_part import file_part

        return file_part(self.store)

    def require_writable(self) -> None:
        self.store.database.require_writable()

    def put(self, image: StoredImage) -> None:
        self.store.put([image])
        self.store.merge_briefly()

    def load(self, images: Sequence[StoredImage]) -> int:
        return self.store.load(images)

    def settle(self, changed: int, progress: bool | None) -> None:
        from visword.search.norms import save_norms

        if changed >= max(1, NORMS_SHARE * self.count()):
            with progress_bar("Merging", None, progress, transient=True) as advance:
                self.store.settle(advance)
                save_norms(self.store)
        else:
            self.store.merge_briefly(steps=changed)

    def edit(self, edits: Mapping[str, Callable[[Entry], Entry]]) -> int:
        return self.store.edit(edits)

    def remove(self, keys: Sequence[str]) -> int:
        removed = self.store.remove(keys)
        self.store.merge_briefly()
        return removed

    def info(self) -> Info:
        settings, (pages, free) = Settings.from_bytes(self.header("settings")), self.store.pages()
        with self.store.reading() as snapshot:
            inventory, vocabulary = (
                snapshot.inventory,
                cells.size(snapshot.connection, "vocabulary"),
            )
        used = (pages - free) * PAGE_BYTES - vocabulary
        return Info(
            path=str(self.path),
            format=FORMAT_VERSION,
            images=inventory.images,
            features=inventory.features,
            extractor=settings.extraction.features,
            preset=settings.preset,
            words=inventory.words,
            segments=len(inventory.segments),
            removed=sum(segment.dead for segment in inventory.segments),
            file_bytes=pages * PAGE_BYTES,
            free_bytes=free * PAGE_BYTES,
            bytes_per_image=used // inventory.images if inventory.images else 0,
            cache_bytes=inventory.posting_bytes,
            memory_budget=self.store.memory,
        )

    def warm(self) -> None:
        from visword.search.file_part import warm

        warm(self.store)

    def check(self, progress: bool | None) -> None:
        from visword_storage.check import check

        with (
            self.store.reading() as snapshot,
            progress_bar("Checking", snapshot.inventory.images, progress) as advance,
        ):
            check(snapshot, advance)

    def compact(self, progress: bool | None) -> None:
        from visword.search.norms import save_norms

        with progress_bar("Compacting", None, progress) as advance:
            self.store.compact(advance, before_shrinking=save_norms)

    def backup(self, target: Path) -> None:
        backup(self.store, target)

    def close(self) -> None:
        self.store.close()
