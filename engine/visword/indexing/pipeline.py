"""The parallel path from files and images to an index: look up, extract, encode, commit."""

import functools
import sys
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

from visword.backend.protocol import Backend
from visword.errors import ImageError, OptionError
from visword.features.batch import held
from visword.features.extract import Image
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.workers import Executor, in_workers
from visword.images.document import Place
from visword.indexing.columns import COMPUTED
from visword.indexing.dividing import Piece, Workers, pieces
from visword.indexing.loading import load
from visword.indexing.reading import (
    Extracted,
    Task,
    Unchanged,
    as_source,
    fetched_ahead,
    is_light_task,
    read,
)
from visword.progress import Advance, Progress, progress_bar, shows_progress
from visword.sources.files import ImageFile, Skipped
from visword.sources.passed_over import Leftovers
from visword.threads import streamed
from visword.vocabulary.encode import encode
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.batch import Batch, Edit, Fill, StoredImage
from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.catalogue.entries import Entry, check_key
from visword_storage.catalogue.fields import checked_metadata
from visword_storage.lookups import EntriesAndColumnNames

KEYS_AT_ONCE = 512

type Stored = list[StoredImage] | Unchanged | ImageError


@dataclass(frozen=True)
class Report(Leftovers):
    """What a call on many images did. A file counts once, however many pictures it has."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    skipped: tuple[Skipped, ...] = ()


def task_for(key: str, image: Image, metadata: Any = None) -> Task:
    check_key(key)
    return Task(key, as_source(image), checked_metadata({} if metadata is None else metadata))


def stored_files(
    workers: Workers, vocabulary: Vocabulary, tasks: Iterator[Task]
) -> Iterator[tuple[Task, Stored] | None]:
    """Each task with all its pictures, or with none. None marks a part of a long file."""
    gathered: list[StoredImage] = []
    for piece, outcome in streamed(functools.partial(_encode, vocabulary), pieces(workers, tasks)):
        if isinstance(outcome, list):
            gathered += outcome
        if piece.is_last:
            yield piece.task, _as_one_file(gathered) if isinstance(outcome, list) else outcome
            gathered = []
        else:
            yield None


def _encode(vocabulary: Vocabulary, piece: Piece) -> tuple[Piece, Stored]:
    if not isinstance(piece.outcome, list):
        return piece, piece.outcome
    try:
        return piece, [_stored_image(vocabulary, piece.task, each) for each in piece.outcome]
    except ImageError as error:  # only of features that were given, which come in one piece
        return piece, error


def _stored_image(vocabulary: Vocabulary, task: Task, extracted: Extracted) -> StoredImage:
    entry = Entry(task.key, extracted.size, metadata=task.metadata or {}, digest=extracted.digest)
    entry = replace(at_file(task.image, entry), **extracted.place._asdict())
    features = extracted.features
    encoded = encode(vocabulary, features) if isinstance(features, Features) else features
    return StoredImage(entry, encoded, extracted.columns, task.metadata is None)


def _as_one_file(pictures: list[StoredImage]) -> list[StoredImage] | ImageError:
    """The first keeps the file's key, and the others get their own."""
    if not pictures:
        return ImageError("the file holds no picture")
    first, *later = pictures
    named = [first]
    for picture in later:
        entry = picture.entry
        key = entry.key + Place(entry.page, entry.time).suffix
        named.append(replace(picture, entry=replace(entry, key=key, parent=entry.key)))
    return named


def at_file(file: object, entry: Entry) -> Entry:
    if not isinstance(file, ImageFile):
        return entry
    return replace(entry, source=file.source, file_bytes=file.bytes, mtime=file.mtime)


def is_current(entry: Entry, file: ImageFile) -> bool:
    return (entry.source, entry.file_bytes, entry.mtime) == (file.source, file.bytes, file.mtime)


class Pipeline:
    """One bulk call. The workers of a Dask client read and encode too; any others only extract."""

    def __init__(
        self,
        backend: Backend,
        vocabulary: Vocabulary,
        settings: Extraction,
        progress: Progress,
        executor: Executor | None = None,
    ) -> None:
        self._backend, self._vocabulary, self._settings = backend, vocabulary, settings
        self._progress, self._executor = progress, executor
        self._unchanged = 0
        self._edits: dict[str, Edit] = {}
        self._fills: dict[str, Fill] = {}

    def add(self, files: Iterable[ImageFile | Skipped]) -> Report:
        """Add files that are new or have changed. One that is added again keeps its metadata."""
        files = list(files) if shows_progress(self._progress) else files  # for the time left
        with self._bar(files) as advance:
            return self._run(self._tasks_for_files(iter(files), advance), advance)

    def put(self, task: Task) -> None:
        """Store one image, or raise what is wrong with it."""
        for _, outcome in filter(None, stored_files(self._extract, self._vocabulary, iter([task]))):
            if isinstance(outcome, ImageError):
                raise outcome
            assert isinstance(outcome, list)
            self._backend.commit(Batch(images=outcome))

    def put_many(self, items: Iterable[Any]) -> Report:
        with self._bar(items) as advance:
            return self._run(map(_task_for_item, items), advance)

    def _bar(self, items: Iterable[Any]) -> Any:
        total = len(items) if isinstance(items, Sized) else None
        return progress_bar("Adding", total, self._progress)

    def _tasks_for_files(
        self, files: Iterator[ImageFile | Skipped], advance: Advance
    ) -> Iterator[Task]:
        for chunk in batched(files, KEYS_AT_ONCE, strict=False):
            known = self._backend.read(EntriesAndColumnNames(), [file.key for file in chunk])
            for file in chunk:
                old, columns = known.get(file.key, (None, set()))
                task = _task_for_file(file, old, lacks_columns=bool(COMPUTED.keys() - columns))
                if old and _is_done(task, old):
                    self._keep(task, edited=task.metadata not in (None, old.metadata), columns={})
                    advance(1)
                else:
                    yield replace(task, with_thumbnail=THUMBNAILS in columns)

    def _keep(self, task: Task, edited: bool, columns: dict[str, bytes]) -> None:
        """Count an image whose pixels are the same, and bring its entry and columns up to date."""
        self._unchanged += 1
        if edited:
            self._edits[task.key] = functools.partial(_updated, task.image, task.metadata)
        if columns:
            self._fills[task.key] = Fill(task.known_digest, columns)
        if len(self._edits) >= KEYS_AT_ONCE:
            self._commit_edits()

    def _commit_edits(self) -> None:
        if self._edits:
            self._backend.commit(Batch(edits=self._edits, fills=self._fills))
            self._edits, self._fills = {}, {}

    def _run(self, tasks: Iterator[Task], advance: Advance) -> Report:
        skipped = []

        def files() -> Iterator[list[StoredImage]]:
            for done in stored_files(self._extract, self._vocabulary, tasks):
                task, outcome = done or (None, [])
                advance(task is not None)
                if task and isinstance(outcome, ImageError):
                    skipped.append(Skipped(task.key, str(outcome)))
                elif task and isinstance(outcome, Unchanged):
                    self._keep(task, edited=True, columns=outcome.columns)
                yield outcome if isinstance(outcome, list) else []

        added, replaced = load(self._backend, files())
        self._commit_edits()
        return Report(added, replaced, self._unchanged, tuple(skipped))

    def _extract(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Any]]:
        dask = sys.modules.get("distributed")  # whoever has a client has imported it
        if dask and isinstance(self._executor, dask.Client):
            from visword.indexing.dask_reading import read_on_workers

            return read_on_workers(self._executor, self._settings, self._vocabulary, tasks)
        work = functools.partial(read, self._settings, None)
        return in_workers(work, fetched_ahead(tasks), light=is_light_task, executor=self._executor)


def _updated(file: object, metadata: dict[str, Any] | None, entry: Entry) -> Entry:
    entry = at_file(file, entry)
    return entry if metadata is None else replace(entry, metadata=metadata)


def _is_done(task: Task, old: Entry) -> bool:
    file = task.image
    return isinstance(file, ImageFile) and is_current(old, file) and not task.lacks_columns


def _task_for_file(file: ImageFile | Skipped, old: Entry | None, lacks_columns: bool) -> Task:
    if isinstance(file, Skipped):
        return Task(file.key, file, {})
    try:
        check_key(file.key)
        metadata = None if file.metadata is None else checked_metadata(file.metadata)
    except OptionError as error:
        return _refused(file.key, error)
    return Task(file.key, file, metadata, old.digest if old else None, lacks_columns)


def _task_for_item(item: Any) -> Task:
    if not isinstance(item, tuple | list) or len(item) not in (2, 3):
        return _refused("", OptionError("an item must be (key, image) or (key, image, metadata)"))
    try:
        task = task_for(*item)
        return replace(task, image=held(task.image))
    except (OptionError, ImageError) as error:
        return _refused(str(item[0]), error)


def _refused(key: str, error: Exception) -> Task:
    return Task(key, Skipped(key, str(error)), {})
