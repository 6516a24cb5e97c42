"""Many shards as one `Backend`. A call commits shard by shard, and can safely be made again."""

import functools
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from visword.backend.protocol import Backend, Job, unwatched
from visword.cluster import routing
from visword.cluster.folder import MANIFEST_FILE, Manifest
from visword.cluster.layout import Layout, by_home
from visword.cluster.messages import IfLost
from visword.cluster.requests import Commit, Copy, Count, Read, Run
from visword.cluster.shards import Shards, oldest_first
from visword.errors import IndexBusyError, IndexFileError, ViswordError
from visword.progress import Advance
from visword_storage.batch import Batch, Changed
from visword_storage.errors import replaced
from visword_storage.lookups import Entries, Lookup

if TYPE_CHECKING:
    from visword.cluster.searching import SearchOpener, ShardedPart

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Reachable:
    """The shards, for jobs that treat a lost one as the search that they prepare will."""

    backend: ShardedBackend
    if_lost: IfLost

    def run[Result](self, job: Job[Result]) -> list[Result]:
        return self.backend.run(job, if_lost=self.if_lost)


class ShardedBackend(Backend):
    def __init__(self, shards: Shards) -> None:
        self.shards, self.path = shards, shards.manifest.folder
        self._manifest_seen: tuple[int, int] | None = None  # its inode and time

    def header(self, name: str) -> bytes:
        manifest = self.shards.manifest
        return manifest.vocabulary() if name == "vocabulary" else manifest.settings.to_bytes()

    def count(self) -> int:
        def under(layout: Layout) -> int:
            counts, leaving = zip(*self.shards.call_all(layout, Count()), strict=True)
            doubtful = [key for keys in leaving for key in keys]
            return sum(counts) - len(self._read_at_home(layout, layout.shards, Entries(), doubtful))

        return self.shards.following(under)

    def read[Value](self, lookup: Lookup[Value], keys: Iterable[str]) -> dict[str, Value]:
        wanted = list(keys)

        def under(layout: Layout) -> dict[str, Value]:
            found = self._read_at_home(layout, layout.settled, lookup, wanted)
            moved = [key for key in wanted if key not in found] if layout.growing else []
            return found | self._read_at_home(layout, layout.shards, lookup, moved)

        return self.shards.following(under)

    def run[Result](
        self, job: Job[Result], advance: Advance = unwatched, if_lost: IfLost = IfLost.WAIT
    ) -> list[Result]:
        def under(layout: Layout) -> list[Result]:
            groups = (dict.fromkeys(group, Run(job)) for group in oldest_first(layout))
            answers = (self.shards.call(layout, some, if_lost) for some in groups)
            return [result for some in answers for result in some.values()]

        return self.shards.following(under)

    def commit(self, batch: Batch) -> Changed:
        def under(step: Batch, _: Layout) -> None:
            self.commit_under(self._settled(), step)

        self.require_writable()
        plan = routing.Plan(self, batch)
        for step in plan.steps():
            self.shards.following(functools.partial(under, step))
        return plan.changed

    def commit_under(self, layout: Layout, batch: Batch) -> None:
        shares = routing.by_shard(batch, layout.shards)
        self.shards.call(layout, {shard: Commit(share) for shard, share in shares.items()})

    def open_part(self, if_lost: IfLost = IfLost.RETRY) -> AbstractContextManager[ShardedPart]:
        return self._opener.open_part(if_lost)

    def require_writable(self) -> None:
        self.shards.require_open()
        if self.shards.access.readonly:
            raise IndexFileError(f"{self.path} was opened read-only")
        if self.is_unexpected or self.is_replaced():
            raise replaced(self.path)

    def is_replaced(self) -> bool:
        """Whether the folder's manifest names other shards now."""
        with suppress(OSError, ViswordError):
            status = (self.path / MANIFEST_FILE).stat()
            if (seen := (status.st_ino, status.st_mtime_ns)) != self._manifest_seen:
                self.shards.require_open()
                if Manifest.read(self.path).id != self.shards.manifest.id:
                    return True
                self._manifest_seen = seen
        return False

    def successor(self) -> ShardedBackend:
        return ShardedBackend(Shards(Manifest.read_complete(self.path), self.shards.access))

    def backup(self, target: Path) -> None:
        """Each shard is copied where it is, into an index with a new id."""
        self.count()
        layout, manifest = self._settled(), self.shards.manifest
        job = f"a backup of {self.path}"
        copy = Manifest.begin(target, layout.shards, manifest.settings, manifest.vocabulary(), job)
        self.shards.call_all(layout, Copy(copy))
        copy.finish()

    def close(self) -> None:
        self.shards.close()

    @functools.cached_property
    def _opener(self) -> SearchOpener:
        from visword.cluster.searching import SearchOpener

        return SearchOpener(self.shards)

    def _read_at_home[Value](
        self, layout: Layout, shards: int, lookup: Lookup[Value], keys: list[str]
    ) -> dict[str, Value]:
        requests = {shard: Read(lookup, some) for shard, some in by_home(keys, shards).items()}
        answers = self.shards.call(layout, requests).values()
        return {key: value for answer in answers for key, value in answer.items()}

    def _settled(self) -> Layout:
        """Nothing is written while images move, so a moved copy is never a stale one."""
        until = time.monotonic() + self.shards.access.timeout
        while (layout := self.shards.layout).growing:
            self.count()  # a shard that knows a later layout says so
            if self.shards.layout != layout:
                continue
            if time.monotonic() >= until:
                raise IndexBusyError(
                    f"{self.path} is growing to {layout.shards} shards; wait for that to end, "
                    "or finish it with `visword add-shard` if it was interrupted"
                )
            time.sleep(POLL_SECONDS)
        return layout
