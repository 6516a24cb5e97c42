"""The shards that one process has open, and how requests reach them."""

import contextvars
import threading
from pathlib import Path
from typing import Any

from xxhash import xxh3_128_hexdigest

from visword.cluster.folder import Manifest
from visword.cluster.messages import IfLost, Message, Site
from visword.cluster.session import Sessions
from visword.cluster.shard import Shard, callers_layout
from visword.errors import IndexDamagedError, IndexFileError, ShardLostError
from visword.threads import parallel
from visword_storage.postings.budget import Budget


class Host:
    """It is the transport too, for an index whose shards are all in this process."""

    def __init__(self, root: Path | None, memory: Budget, readonly: bool = False) -> None:
        """Shards are in the folder `root`, or else in their index's. They share `memory`."""
        self._root, self._memory, self._readonly = root, memory, readonly
        self._shards: dict[Path, Shard] = {}
        self._sessions = Sessions()
        self._opening = threading.Lock()

    def folder(self, manifest: Manifest) -> Path:
        return (self._root or manifest.folder).resolve()

    def open_shards(self, manifest: Manifest) -> list[Shard]:
        ending = f"-{manifest.id}.db"
        return [shard for path, shard in self._shards.copy().items() if path.name.endswith(ending)]

    def send(self, message: Message, if_lost: IfLost = IfLost.RETRY) -> dict[int, Any]:
        def attempt(number: int) -> Any:
            site = self._site(message, number)
            try:  # in an empty context, so that the caller's layout ends with the request
                return contextvars.Context().run(message.requests[number].answer, site)
            except IndexDamagedError as error:
                return IndexDamagedError(f"shard {site.path}: {error}")
            except Exception as error:
                return error

        numbers = list(message.requests)
        return dict(zip(numbers, parallel(attempt, numbers), strict=True))

    def post(self, message: Message) -> None:
        self.send(message)

    def place(self, manifest: Manifest, shards: range) -> None:
        pass

    def worker(self, shard: int) -> None:
        return None

    def sweep(self, idle_seconds: float) -> None:
        """Let go of searches that were abandoned, and of files that were deleted."""
        self._sessions.end_idle(idle_seconds)
        for path in self._shards.copy():
            if not path.exists():
                self._close(path)

    def close(self) -> None:
        for path in self._shards.copy():
            self._close(path)

    def _site(self, message: Message, number: int) -> Site:
        def path_in(manifest: Manifest) -> Path:
            return self.folder(manifest) / manifest.name(number)

        def open_shard() -> Shard:
            return self._shard(message, path_in(message.manifest))

        return Site(number, message.manifest, open_shard, path_in, self._sessions)

    def _shard(self, message: Message, path: Path) -> Shard:
        if not path.is_file():
            raise ShardLostError(f"there is no such file in {path.parent}")
        if not (shard := self._shards.get(path)) or shard.database.is_replaced():
            with self._opening:
                if (shard := self._shards.get(path)) and shard.database.is_replaced():
                    self._close(path)
                shard = self._shards.get(path) or _open(path, message, self._readonly, self._memory)
                self._shards[path] = shard
        shard.database.timeout = message.timeout
        callers_layout.set(message.manifest.layout)
        return shard

    def _close(self, path: Path) -> None:
        if shard := self._shards.pop(path, None):
            shard.close()


def _open(path: Path, message: Message, readonly: bool, memory: Budget) -> Shard:
    shard = Shard(path, readonly, memory, message.timeout)
    try:
        if xxh3_128_hexdigest(shard.header("vocabulary")) != message.manifest.digest:
            raise IndexFileError(f"{path} has another vocabulary than the rest of its index")
    except BaseException:
        shard.close()
        raise
    return shard
