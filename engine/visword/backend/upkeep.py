"""Merging, compacting and checking every file of a collection. Kernels load when a job runs."""

import math
from dataclasses import dataclass

from visword.backend.protocol import Backend
from visword.backend.unfinished import what_is_unfinished
from visword.errors import IndexFileError
from visword.progress import Advance, Progress, progress_bar
from visword.search.weighting import Statistics
from visword_storage.file import cells
from visword_storage.file.schema import PAGE_BYTES
from visword_storage.store import Store

# Saving tf-idf norms reads most postings, so a bulk call does it only if it changed this share.
NORMS_SHARE = 1 / 32


def settle(backend: Backend, changed: int, progress: Progress) -> None:
    """Tidy up after a bulk call that stored or removed this many images."""
    if not changed:
        return
    if changed < NORMS_SHARE * backend.count():
        backend.run(MergeBriefly(steps=changed))
        return
    with progress_bar("Merging", None, progress, transient=True) as advance:
        backend.run(Settle(_statistics(backend)), advance)


def compact(backend: Backend, progress: Progress) -> None:
    backend.require_writable()
    with progress_bar("Compacting", None, progress) as advance:
        backend.run(Compact(_statistics(backend)), advance)


def check(backend: Backend, progress: Progress) -> None:
    with progress_bar("Checking", backend.count(), progress) as advance:
        backend.run(Check(), advance)


@dataclass(frozen=True)
class MergeBriefly:
    steps: int

    def run(self, store: Store, advance: Advance) -> None:
        store.merge_briefly(self.steps)


@dataclass(frozen=True)
class Settle:
    statistics: Statistics  # of the whole collection, which searches will bring

    def run(self, store: Store, advance: Advance) -> None:
        store.settle(advance)
        _save_derived(store, self.statistics)


@dataclass(frozen=True)
class Compact:
    statistics: Statistics

    def run(self, store: Store, advance: Advance) -> None:
        pages, _ = store.pages()
        store.compact(
            advance, before_shrinking=lambda: _save_derived(store, self.statistics, pages)
        )


@dataclass(frozen=True)
class Check:
    def run(self, store: Store, advance: Advance) -> None:
        from visword_storage.check import check

        with store.reading() as snapshot:
            check(snapshot, advance)
        if unfinished := what_is_unfinished(store):
            raise IndexFileError(unfinished)


@dataclass(frozen=True)
class ReadStatistics:
    def run(self, store: Store, advance: Advance) -> Statistics:
        with store.reading() as snapshot:
            return Statistics(snapshot.inventory.images, snapshot.contents.frequencies)


def _statistics(backend: Backend) -> Statistics:
    return Statistics.summed(backend.run(ReadStatistics()))


def _save_derived(store: Store, statistics: Statistics, most_pages: float = math.inf) -> None:
    """Store the norms' sums and the embeddings' signs, so that no process has to work them out.

    They are only a cache, so new ones are left out if the file would need over `most_pages`.
    """
    from visword.search.embedding_scan import current_signs
    from visword.search.norms import current_sums

    with store.reading() as snapshot:
        computed = current_sums(snapshot, statistics) + current_signs(snapshot)
    for segment, name, arrays in computed:
        pages, free = store.pages()
        needed = math.ceil(sum(array.nbytes for array in arrays) / PAGE_BYTES) + 1
        with store.writing() as snapshot:
            has_room = pages - free + needed <= most_pages or cells.size(snapshot.connection, name)
            if has_room and any(state.id == segment for state in snapshot.inventory.segments):
                cells.write_arrays(snapshot.connection, name, arrays)
