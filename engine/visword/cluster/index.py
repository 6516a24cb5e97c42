"""`ShardedIndex`: an `Index` whose images are spread over several files."""

import copy
import functools
import os
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from visword.backend.info import Describe, Info, summed
from visword.choices import Preset
from visword.cluster.backend import Reachable, ShardedBackend
from visword.cluster.folder import Manifest
from visword.cluster.messages import IfLost
from visword.cluster.requests import Run
from visword.cluster.scheduler import DEADLINE_SECONDS, Scheduler, connect
from visword.cluster.shards import Access, Shards
from visword.index import TIMEOUT_SECONDS, Index, PathLike, _resolved
from visword.presets import Settings
from visword.progress import Progress, progress_bar

if TYPE_CHECKING:
    from distributed import Client

    from visword.collection.duplicates.scan import Duplicates
    from visword.evaluation.report import Evaluation
    from visword.features.workers import Executor
    from visword.indexing.writer import Writer
    from visword.search.explanation import Explanation
    from visword.search.searcher import Searcher
    from visword.vocabulary.vocabulary import Vocabulary


@dataclass(frozen=True)
class ShardInfo(Info):
    worker: str | None  # None if it is open in this process


@dataclass(frozen=True)
class ShardedInfo(Info):
    shards: int
    growing: bool  # images are still to be moved to new shards


class ShardedIndex(Index):
    """With a scheduler, Dask workers hold the shards and extract. Without, this process does."""

    def __init__(self, backend: ShardedBackend, partial: bool = False) -> None:
        super().__init__(backend)
        self._partial = partial
        self._client: Client | None = None
        self._connecting = threading.Lock()

    @property
    def backend(self) -> ShardedBackend:
        return cast("ShardedBackend", super().backend)

    @classmethod
    def create(  # type: ignore[override]
        cls,
        path: PathLike,
        *,
        shards: int,
        vocabulary: Vocabulary | PathLike | None = None,
        preset: Preset = "default",
        scheduler: Scheduler | None = None,
        memory: int | str | None = None,
        timeout: float = TIMEOUT_SECONDS,
        deadline: float = DEADLINE_SECONDS,
    ) -> ShardedIndex:
        """Make an empty index in a new or empty folder, and open it."""
        from visword.vocabulary.vocabulary import as_vocabulary

        vocabulary = as_vocabulary(vocabulary)
        settings = Settings.of(preset, vocabulary)
        access = Access(scheduler, False, memory, timeout, deadline)
        backend = begin(path, shards, settings, vocabulary, "ShardedIndex.create", access)
        with closing(backend):
            backend.shards.manifest.finish()
        index = cls.open(
            path, scheduler=scheduler, memory=memory, timeout=timeout, deadline=deadline
        )
        index._following.latest.vocabulary = vocabulary
        return index

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        scheduler: Scheduler | None = None,
        partial: bool = False,
        readonly: bool = False,
        memory: int | str | None = None,
        timeout: float = TIMEOUT_SECONDS,
        deadline: float = DEADLINE_SECONDS,
    ) -> ShardedIndex:
        """Open the folder of a sharded index. `scheduler` is an address or a Dask client.

        A call that needs a lost shard raises `ShardLostError` within `deadline` seconds. With
        `partial`, searches go on without it, and name it in `Results.missing_shards`. `memory` is
        for shards in this process: workers, whose caches serve every client, have their own.
        """
        access = Access(scheduler, readonly, memory, timeout, deadline)
        manifest = Manifest.read_complete(_resolved(path))
        return cls(ShardedBackend(Shards(manifest, access)), partial)

    def close(self) -> None:
        super().close()
        if self._client:
            self._client.close()

    def info(self) -> ShardedInfo:
        """Counts and sizes, summed over the shards."""
        images, infos = len(self), self.backend.run(Describe())
        transport, growing = self.backend.shards.transport, self.backend.shards.layout.growing
        budgets = {transport.worker(n): info.memory_budget for n, info in enumerate(infos)}
        whole = summed(infos, self.path, images, sum(budgets.values()))
        return ShardedInfo(**vars(whole), shards=len(infos), growing=growing)

    def shards(self) -> list[ShardInfo]:
        """Each shard's own `Info`, and its worker."""
        infos, transport = self.backend.run(Describe()), self.backend.shards.transport
        return [ShardInfo(**vars(info), worker=transport.worker(n)) for n, info in enumerate(infos)]

    def check(self, *, progress: Progress = None) -> None:
        """Check every shard, and that each image is in the one where it is looked for."""
        from visword.cluster.growing import CheckHomes

        shards = self.backend.shards
        shards.manifest.vocabulary()
        count = len(self)
        with progress_bar("Checking", count, progress) as advance:
            super().check(progress=False)
            shards.following(lambda layout: shards.call_all(layout, CheckHomes()))
            advance(count)  # shards do not report their own steps

    def grow(self, shards: int | None = None, *, progress: Progress = None) -> int:
        """Add one shard, or as many as make `shards`, and return how many images moved to them.

        Searches go on meanwhile, and writers wait. If it is interrupted, call it again.
        """
        from visword.cluster.growing import grow

        return grow(self.backend, len(self.vocabulary), shards, progress)

    def warm(self, *, progress: Progress = False) -> None:
        """Load the kernels and postings of every shard, or with `partial` of those not lost."""
        from visword.backend.warming import LoadPostings, load_kernels

        shards, if_lost = self.backend.shards, IfLost.SKIP if self._partial else IfLost.WAIT
        load_kernels(self._searcher)
        with progress_bar("Loading lists", None, progress):
            shards.following(lambda layout: shards.call_all(layout, Run(LoadPostings()), if_lost))

    # These have no place for a mark, so they are never partial.

    def explain(self, *arguments: Any, **options: Any) -> Explanation:
        return Index.explain(self._complete, *arguments, **options)

    def duplicates(self, *arguments: Any, **options: Any) -> Duplicates:
        return Index.duplicates(self._complete, *arguments, **options)

    def pairs(self, *arguments: Any, **options: Any) -> Iterator[tuple[str, str]]:
        return Index.pairs(self._complete, *arguments, **options)

    def evaluate(self, *arguments: Any, **options: Any) -> Evaluation:
        return Index.evaluate(self._complete, *arguments, **options)

    @property
    def _complete(self) -> ShardedIndex:
        if not self._partial:
            return self
        twin = copy.copy(self)
        twin._partial = False
        return twin

    @property
    def _if_lost(self) -> IfLost:
        return IfLost.SKIP if self._partial else IfLost.RETRY

    @property
    def _searched_files(self) -> Reachable:
        return Reachable(self.backend, self._if_lost)

    @property
    def _searcher(self) -> Searcher:
        from visword.cluster.searching import ShardedSearcher

        opened = self._following.current()
        open_part = functools.partial(
            cast("ShardedBackend", opened.backend).open_part, self._if_lost
        )
        return ShardedSearcher(opened.vocabulary, opened.settings, open_part)

    def _writer(self, progress: Progress = None, executor: Executor | None = None) -> Writer:
        return super()._writer(progress, executor or self._workers())

    def _workers(self) -> Client | None:
        access = self.backend.shards.access
        if access.readonly:
            return None
        if not isinstance(access.scheduler, str):
            return access.scheduler
        with self._connecting:
            if self._client is None or self._client.status != "running":
                if self._client:
                    self._client.close()
                self._client = connect(access.scheduler, access.deadline)
            return self._client


def open_index(
    path: PathLike,
    *,
    scheduler: Scheduler | None = None,
    partial: bool = False,
    deadline: float = DEADLINE_SECONDS,
    **options: Any,
) -> Index:
    """Open a folder as a `ShardedIndex`, and a file as an `Index`, which has no use for workers.

    The other options are those of `Index.open`.
    """
    if not os.path.isdir(_resolved(path)):
        return Index.open(path, **options)
    return ShardedIndex.open(
        path, scheduler=scheduler, partial=partial, deadline=deadline, **options
    )


def begin(
    path: PathLike, count: int, settings: Settings, vocabulary: Vocabulary, job: str, access: Access
) -> ShardedBackend:
    """An index that nobody can open until its manifest is finished."""
    manifest = Manifest.begin(_resolved(path), count, settings, vocabulary.to_bytes(), job)
    shards = Shards(manifest, access)
    try:
        shards.create(range(count), len(vocabulary))
    except BaseException:
        shards.close()
        raise
    return ShardedBackend(shards)
