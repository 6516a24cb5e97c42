"""Splitting and merging. Images are copied as they were stored, and their sources never change."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import batched
from typing import TYPE_CHECKING

from visword.backend.one_file import FileBackend
from visword.backend.protocol import Backend
from visword.backend.upkeep import settle
from visword.cluster.index import begin, open_index
from visword.cluster.scheduler import DEADLINE_SECONDS, Scheduler
from visword.cluster.shards import Access
from visword.errors import OptionError, VocabularyError
from visword.index import Index, PathLike, _resolved
from visword.indexing.removal import chunks
from visword.progress import Progress, progress_bar
from visword_storage.batch import IMAGES_AT_ONCE, Batch
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import WholeFiles, WithLaterPictures

if TYPE_CHECKING:
    from visword.indexing.pipeline import Report


def split(
    source: Index | PathLike,
    folder: PathLike,
    shards: int,
    *,
    scheduler: Scheduler | None = None,
    deadline: float = DEADLINE_SECONDS,
    progress: Progress = None,
) -> int:
    """Copy an index of either kind into a new sharded one, and return its number of images.

    The folder cannot be opened until it is complete. If the call is interrupted, make it again.
    """
    access = Access(scheduler, deadline=deadline)
    with ExitStack() as stack:
        index = _opened(stack, source, access, readonly=True)
        job = f"a split of {index.path}"
        target = begin(folder, shards, index.settings, index.vocabulary, job, access)
        with closing(target):
            for keys in chunks(entry.key for entry in target.scan(Filter())):
                target.commit(Batch(remove=list(set(keys).difference(index.backend.find(keys)))))
            _copy([index], target, progress)
            count = target.count()
            settle(target, count, progress)
            target.shards.manifest.finish()
            return count


def merge(
    target: Index | PathLike,
    sources: Iterable[Index | PathLike] | Index | PathLike,
    *,
    scheduler: Scheduler | None = None,
    deadline: float = DEADLINE_SECONDS,
    progress: Progress = None,
) -> Report:
    """Add the images of other indexes to `target`, which is made as one file if it is missing.

    Any of them may be sharded. Where keys repeat, the last source wins.
    """
    access = Access(scheduler, deadline=deadline)
    one = isinstance(sources, Index | str | os.PathLike)
    with ExitStack() as stack:
        given: Iterable = [sources] if one else sources  # type: ignore[assignment]
        indexes = [_opened(stack, source, access, readonly=True) for source in given]
        if not indexes:
            raise OptionError("name at least one index to merge")
        _require_alike(indexes)
        if not isinstance(target, Index) and not os.path.lexists(path := _resolved(target)):
            FileBackend.create(path, indexes[0].vocabulary, indexes[0].settings)
        merged = _opened(stack, target, access, readonly=False)
        if any(index.path == merged.path for index in indexes):
            raise OptionError(f"{merged.path} cannot be merged into itself")
        _require_alike([merged, indexes[0]])
        merged.backend.require_writable()
        report = _copy(indexes, merged.backend, progress)
        settle(merged.backend, report.added + report.replaced, progress)
        return report


def _opened(stack: ExitStack, index: Index | PathLike, access: Access, readonly: bool) -> Index:
    if isinstance(index, Index):
        return index
    return stack.enter_context(
        open_index(index, scheduler=access.scheduler, deadline=access.deadline, readonly=readonly)
    )


def _require_alike(indexes: Sequence[Index]) -> None:
    first, *others = indexes
    vocabulary = first.backend.header("vocabulary")
    for other in others:
        if other.backend.header("vocabulary") != vocabulary:
            raise VocabularyError(
                f"{other.path} has another vocabulary than {first.path}; "
                "rebuild one with the other's, and then merge"
            )
        if other.settings != first.settings:
            is_namesake = other.settings.preset == first.settings.preset
            unlike = "of another release or with other weights than" if is_namesake else "unlike"
            raise OptionError(
                f"{other.path} has the preset {other.settings.preset}, {unlike} {first.path}; "
                "rebuild to make them alike, and then merge"
            )


def _copy(sources: Sequence[Index], target: Backend, progress: Progress) -> Report:
    from visword.indexing.pipeline import Report

    stored = replaced = unchanged = 0
    with progress_bar("Copying", sum(map(len, sources)), progress) as advance:
        for source in sources:
            files = (entry.key for entry in source.entries() if entry.parent is None)
            for keys in batched(files, IMAGES_AT_ONCE, strict=False):
                here = source.backend.read(WithLaterPictures(), keys)
                there = target.read(WithLaterPictures(), keys)
                same = {key for key, file in here.items() if _is_same(file, there.get(key))}
                copied = source.backend.read(WholeFiles(), here.keys() - same).values()
                if images := [image for file in copied for image in file]:
                    replaced += target.commit(Batch(images=images, bulk=True)).replaced
                stored += len(copied)
                unchanged += len(same)
                advance(sum(map(len, here.values())))
            if dropped := source.backend.dropped():
                target.commit(Batch(remember=dropped))
    return Report(stored - replaced, replaced, unchanged)


def _is_same(file: list[Entry], other: list[Entry] | None) -> bool:
    """Entries vouch for their features only if those came from a file whose content they name."""
    return bool(file[0].digest and file[0].source) and file == other
