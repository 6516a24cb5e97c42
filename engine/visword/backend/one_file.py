"""One index file as a `Backend`. What needs kernels is imported late, so `info` loads no numba."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from visword.backend.protocol import Backend, Job, unwatched
from visword.presets import Settings
from visword.progress import Advance
from visword_storage.batch import Batch, Changed
from visword_storage.errors import IndexFileError, replaced
from visword_storage.file.backup import backup
from visword_storage.lookups import Lookup
from visword_storage.postings.budget import Budget
from visword_storage.store import Store

if TYPE_CHECKING:
    from visword.search.parts import Part
    from visword.vocabulary.vocabulary import Vocabulary


class FileBackend(Backend):
    def __init__(self, path: Path, readonly: bool, memory: int | Budget, timeout: float) -> None:
        self.path = path
        self.store = Store(path, readonly, memory, timeout)

    @staticmethod
    def create(path: Path, vocabulary: Vocabulary, settings: Settings, **header: bytes) -> None:
        header |= {"settings": settings.to_bytes(), "vocabulary": vocabulary.to_bytes()}
        Store.create(path, len(vocabulary), header)

    def header(self, name: str) -> bytes:
        return self.store.header(name)

    def count(self) -> int:
        with self.store.reading() as snapshot:
            return snapshot.inventory.images

    def read[Value](self, lookup: Lookup[Value], keys: Iterable[str]) -> dict[str, Value]:
        return self.store.read(lookup, keys)

    def run[Result](self, job: Job[Result], advance: Advance = unwatched) -> list[Result]:
        return [job.run(self.store, advance)]

    def commit(self, batch: Batch) -> Changed:
        self.require_writable()
        return self.store.commit(batch)

    def open_part(self) -> AbstractContextManager[Part]:
        from visword.search.file_part import file_part

        return file_part(self.store)

    def require_writable(self) -> None:
        self.store.database.require_writable()
        if self.is_unexpected:
            raise replaced(self.path)

    def is_replaced(self) -> bool:
        return self.store.database.is_replaced()

    def successor(self) -> FileBackend:
        path, database = self.path.resolve(), self.store.database  # it may be a link now
        try:
            return FileBackend(path, database.readonly, self.store.budget, database.timeout)
        except IndexFileError:
            if not path.exists():  # it has gone in its turn, which is then what to report
                database.require_in_place()
            raise

    def backup(self, target: Path) -> None:
        backup(self.store.database, target)

    def close(self) -> None:
        self.store.close()
