"""The calls that extract images into a collection."""

import functools
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from visword.backend.protocol import Backend
from visword.backend.upkeep import settle
from visword.errors import OptionError
from visword.features.extract import Image
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.workers import Executor
from visword.indexing.pipeline import Pipeline, Report, task_for
from visword.indexing.sync.committing import commit
from visword.indexing.sync.evidence import FileEvidence
from visword.indexing.sync.plan import plan
from visword.indexing.sync.report import SyncReport, report
from visword.indexing.sync.reshuffled import unless_reshuffled, with_entries
from visword.indexing.sync.survey import Survey
from visword.progress import Progress
from visword.sources.exclusion import Patterns
from visword.sources.files import ImageFile, Walk, canonical
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.catalogue.filters import Filter


@dataclass(frozen=True, eq=False)
class Writer:
    backend: Backend
    vocabulary: Vocabulary
    extraction: Extraction
    progress: Progress
    executor: Executor | None = None

    def add(self, paths: Any, exclude: Patterns = (), video: bool = False) -> Report:
        walk = Walk(exclude, video)
        files = unless_reshuffled(self.backend, with_entries(self.backend, walk.files(paths)))
        added = self._settled(self._pipeline().add(files))
        return replace(added, passed_over=walk.passed_over.counts)

    def put(self, key: str, image: Image, metadata: Any, with_thumbnail: bool) -> None:
        pipeline = replace(self, executor=None)._pipeline()
        if with_thumbnail and isinstance(image, Features):
            raise OptionError("features have no pixels to make a thumbnail from")
        pipeline.put(replace(task_for(key, image, metadata), with_thumbnail=with_thumbnail))

    def put_many(self, items: Iterable[Any]) -> Report:
        return self._settled(self._pipeline().put_many(items))

    def sync(self, paths: Any, exclude: Patterns, video: bool, dry_run: bool) -> SyncReport:
        return self._sync(_roots(paths), exclude, video, dry_run)[0]

    def watch(
        self, paths: Any, exclude: Patterns, video: bool, stop: threading.Event
    ) -> Iterator[SyncReport]:
        from visword.indexing.sync.watching import watch

        self.backend.require_writable()
        patterns = exclude if isinstance(exclude, str) else list(exclude)
        one_round = functools.partial(self._sync, _roots(paths), patterns, video, dry_run=False)
        return watch(one_round, self.backend, stop)

    def _sync(
        self, roots: list[str], exclude: Patterns, video: bool, dry_run: bool
    ) -> tuple[SyncReport, list[str]]:
        """Also return the folders that were walked."""
        if not dry_run:
            self.backend.require_writable()
        # Entries come first, so that one that another process adds meanwhile is never dropped.
        entries, dropped = list(self.backend.scan(Filter())), self.backend.dropped()
        survey = Survey([canonical(root) if root else "" for root in roots], exclude, video)
        evidence = FileEvidence(self.backend, self.extraction, self.progress)
        planned = plan(entries, dropped, survey, evidence)
        skipped = planned.skipped
        if not dry_run:
            done = commit(self.backend, planned, self._add_any)
            settle(self.backend, done.added + done.replaced + len(planned.drop), self.progress)
            skipped += done.skipped
        counts = report(planned.changes, len(planned.unchanged), skipped, planned.left_out)
        return replace(counts, passed_over=survey.passed_over), survey.folders

    def _add_any(self, files: list[ImageFile]) -> Report:
        return self._pipeline().add(files) if files else Report()

    def _pipeline(self) -> Pipeline:
        self.backend.require_writable()
        return Pipeline(
            self.backend, self.vocabulary, self.extraction, self.progress, self.executor
        )

    def _settled(self, report: Report) -> Report:
        settle(self.backend, report.added + report.replaced, self.progress)
        return report


def _roots(paths: Any) -> list[Any]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
