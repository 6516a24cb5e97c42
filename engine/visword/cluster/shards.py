"""Calling the shards of one index, under the latest layout that this process has heard of."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from visword import memory as budgets
from visword.cluster.folder import Manifest
from visword.cluster.host import Host
from visword.cluster.layout import Layout, OutdatedError
from visword.cluster.messages import IfLost, Message, Request, Transport
from visword.cluster.requests import CloseIdle, Create
from visword.cluster.scheduler import DEADLINE_SECONDS, Scheduler, contact
from visword.errors import IndexFileError, OptionError, ShardLostError
from visword.index import TIMEOUT_SECONDS
from visword.options import check_timeout

MOST_NAMED = 8


@dataclass(frozen=True)
class Access:
    """How an index is opened. `ShardedIndex.open` has the meanings."""

    scheduler: Scheduler | None
    readonly: bool = False
    memory: int | str | None = None
    timeout: float = TIMEOUT_SECONDS
    deadline: float = DEADLINE_SECONDS

    def __post_init__(self) -> None:
        check_timeout(self.timeout)
        deadline = self.deadline
        if not isinstance(deadline, int | float) or not 0 < deadline < float("inf"):
            raise OptionError(f"deadline must be a number of seconds above 0, not {deadline!r}")
        budgets.budget(self.memory)
        if self.scheduler is not None:
            contact(self.scheduler)


class Shards:
    def __init__(self, manifest: Manifest, access: Access) -> None:
        self.manifest, self.access = manifest, access
        self._closed, self._lock = False, threading.Lock()
        self.transport: Transport
        if access.scheduler is None:
            self.transport = Host(None, budgets.budget_for(access.memory), access.readonly)
        else:
            from visword.cluster.dask_transport import DaskTransport

            self.transport = DaskTransport(*contact(access.scheduler), access.deadline)

    @property
    def layout(self) -> Layout:
        return self.manifest.layout

    def adopt(self, layout: Layout) -> None:
        with self._lock:
            self.manifest = replace(self.manifest, layout=max(layout, self.layout))

    def following[Result](self, work: Callable[[Layout], Result]) -> Result:
        """Do the work under the present layout, and again if that proves out of date."""
        while True:
            try:
                return work(self.layout)
            except OutdatedError as error:
                self.adopt(error.layout)

    def call[Answer](
        self,
        layout: Layout,
        requests: Mapping[int, Request[Answer]],
        if_lost: IfLost = IfLost.WAIT,
    ) -> dict[int, Answer]:
        """Answers by shard. With SKIP, lost shards are left out, unless all are."""
        self.require_open()
        answers = self.transport.send(self._message(layout, requests), if_lost) if requests else {}
        lost = {s: error for s, error in answers.items() if isinstance(error, ShardLostError)}
        for shard, answer in answers.items():
            if isinstance(answer, Exception) and shard not in lost:
                raise answer
        if lost and (if_lost is not IfLost.SKIP or len(lost) == len(answers)):
            raise self.lost(lost, str(lost[min(lost)]))
        return {shard: answers[shard] for shard in sorted(answers) if shard not in lost}

    def call_all[Answer](
        self, layout: Layout, request: Request[Answer], if_lost: IfLost = IfLost.WAIT
    ) -> list[Answer]:
        requests = dict.fromkeys(range(layout.shards), request)
        return list(self.call(layout, requests, if_lost).values())

    def post(self, request: Request[None]) -> None:
        """Send to every shard, without waiting."""
        requests = dict.fromkeys(range(self.layout.shards), request)
        self.transport.post(self._message(self.layout, requests))

    def create(self, numbers: range, words: int) -> None:
        """Make the files of empty shards, except those that exist."""
        self.transport.place(self.manifest, numbers)
        self.call(self.layout, dict.fromkeys(numbers, Create(words, self.manifest.vocabulary())))

    def lost(self, numbers: Iterable[int], reason: str) -> ShardLostError:
        names = tuple(self.manifest.name(number) for number in sorted(numbers))
        more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
        hint = "; if workers hold the shards, name their scheduler" * (
            self.access.scheduler is None
        )
        listed = f"{', '.join(names[:MOST_NAMED])}{more} of {self.manifest.folder}"
        return ShardLostError(f"cannot reach {listed}: {reason}{hint}", names)

    def require_open(self) -> None:
        if self._closed:
            raise IndexFileError(f"{self.manifest.folder} is closed")

    def close(self) -> None:
        with self._lock:
            was_closed, self._closed = self._closed, True
        if not was_closed:
            if self.access.scheduler is not None:
                self.post(CloseIdle())
            self.transport.close()

    def _message(self, layout: Layout, requests: Mapping[int, Request[Any]]) -> Message:
        return Message(replace(self.manifest, layout=layout), requests, self.access.timeout)


def oldest_first(layout: Layout) -> list[range]:
    """Groups of shards to ask in turn, so that an image on the move is seen at least once.

    It is stored in its new shard before it is removed from its old one.
    """
    return [
        group for group in (range(layout.settled), range(layout.settled, layout.shards)) if group
    ]
