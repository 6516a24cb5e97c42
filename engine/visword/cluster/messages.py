"""What travels between a sharded index and the processes that hold its shards."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from visword.cluster.folder import Manifest
from visword.cluster.session import Sessions
from visword.cluster.shard import Shard


@dataclass(frozen=True, eq=False)
class Site:
    """One shard's place in the process that holds it."""

    number: int
    manifest: Manifest  # with the caller's layout
    open: Callable[[], Shard]
    path_in: Callable[[Manifest], Path]  # where this process keeps that index's shard `number`
    sessions: Sessions

    @property
    def path(self) -> Path:
        return self.path_in(self.manifest)


class Request[Answer](Protocol):
    """It may be sent again after a failure, and then must change nothing further."""

    def answer(self, site: Site) -> Answer: ...


@dataclass(frozen=True, eq=False)
class Message:
    manifest: Manifest
    requests: Mapping[int, Request[Any]]  # by shard
    timeout: float  # seconds that a write waits for other writers


class IfLost(enum.Enum):
    """What a call does about a shard that cannot be reached."""

    WAIT = enum.auto()  # until the deadline
    RETRY = enum.auto()  # ask the workers once more, and then fail
    SKIP = enum.auto()  # go on without it, and lose no time if it is known to be lost


class Transport(Protocol):
    """Takes messages to the processes that have the shards."""

    def send(self, message: Message, if_lost: IfLost) -> dict[int, Any]:
        """By shard, the answer or the exception. A lost one has a `ShardLostError`."""

    def post(self, message: Message) -> None:
        """Send without waiting, and drop the answers."""

    def place(self, manifest: Manifest, shards: range) -> None:
        """Choose where each of these shards will be made, unless it exists."""

    def worker(self, shard: int) -> str | None: ...

    def close(self) -> None: ...
