"""The calls that extract images into a collection."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from visword.backend.protocol import Backend
from visword.backend.upkeep import settle
from visword.errors import OptionError
from visword.features.extract import Image
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.workers import Executor
from visword.images.thumbnail import thumbnail
from visword.indexing import sync
from visword.indexing.pipeline import Pipeline, Report, at_file, stored_image, task_for
from visword.indexing.reading import Extracted, read
from visword.indexing.removal import chunks, remove
from visword.indexing.sync import SyncReport
from visword.sources.files import ImageFile, Skipped, canonical, describe, find_files
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.batch import Batch
from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter


@dataclass(frozen=True, eq=False)
class Writer:
    backend: Backend
    vocabulary: Vocabulary
    extraction: Extraction
    progress: bool | None
    executor: Executor | None = None

    def add(self, paths: Any) -> Report:
        return self._settled(self._pipeline().add(find_files(paths)))

    def put(self, key: str, image: Image, metadata: Any, with_thumbnail: bool) -> None:
        self.backend.require_writable()
        task = task_for(key, image, metadata)
        extracted = read(self.extraction, None, task)
        assert isinstance(extracted, Extracted)
        stored = stored_image(self.vocabulary, task, extracted)
        if with_thumbnail:
            if isinstance(image, Features):
                raise OptionError("features have no pixels to make a thumbnail from")
            stored = replace(stored, columns={**stored.columns, THUMBNAILS: thumbnail(image)})
        self.backend.commit(Batch(images=[stored]))

    def put_many(self, items: Iterable[Any]) -> Report:
        return self._settled(self._pipeline().put_many(items))

    def sync(self, paths: Any, dry_run: bool) -> SyncReport:
        roots = [paths] if isinstance(paths, str | os.PathLike) else paths
        if not dry_run:
            self.backend.require_writable()
        plan = sync.plan(self.backend.scan(Filter()), [canonical(p) if p else "" for p in roots])
        if dry_run:
            return plan.report()
        for keys in chunks(plan.moves):
            self.backend.commit(Batch(edits={key: _Move(plan.moves[key]) for key in keys}))
        removed = remove(self.backend, plan.gone)
        done = self._pipeline().add([*plan.changed, *plan.new])
        settle(self.backend, done.added + done.replaced + removed, self.progress)
        unchanged, skipped = plan.unchanged + done.unchanged, (*plan.skipped, *done.skipped)
        return SyncReport(done.added, done.replaced, len(plan.moves), removed, unchanged, skipped)

    def rebuild_from(self, source: Backend) -> Report:
        """Make this collection hold the other's images, extracted again from their files."""
        for keys in chunks(entry.key for entry in self.backend.scan(Filter())):
            remove(self.backend, set(keys).difference(source.find(keys)))
        return self.add(map(_file_of, source.scan(Filter())))

    def _pipeline(self) -> Pipeline:
        self.backend.require_writable()
        return Pipeline(
            self.backend, self.vocabulary, self.extraction, self.progress, self.executor
        )

    def _settled(self, report: Report) -> Report:
        settle(self.backend, report.added + report.replaced, self.progress)
        return report


@dataclass(frozen=True)
class _Move:
    file: ImageFile

    def __call__(self, entry: Entry) -> Entry:
        return replace(at_file(self.file, entry), key=self.file.key)


def _file_of(entry: Entry) -> ImageFile | Skipped:
    if entry.source is None:
        return Skipped(entry.key, "it was put as pixels or features, and has no file to read again")
    file = describe(entry.source)
    if isinstance(file, Skipped):
        return Skipped(entry.key, f"its source {entry.source} cannot be read: {file.reason}")
    return replace(file, key=entry.key, metadata=entry.metadata)
