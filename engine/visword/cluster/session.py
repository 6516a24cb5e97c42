"""A search's session with one shard: a snapshot that is held from request to request."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from visword.cluster.shard import Shard
from visword.errors import ClusterError

if TYPE_CHECKING:
    from visword.search.weighting import WeightedQuery

type SessionId = tuple[str, int]  # the search's name, and the shard's number


class SearchInterruptedError(ClusterError):
    """A search has lost its snapshot of a shard, and must start again."""


class Session:
    def __init__(self, shard: Shard) -> None:
        from visword.search.file_part import file_part

        self.shard = shard
        self.whole = shard.whole
        self._query: WeightedQuery | None = None
        self._stack, self._lock = ExitStack(), threading.Lock()
        self.part = self._stack.enter_context(file_part(shard))
        self._last_used: float | None = time.monotonic()  # None once it has ended

    @contextmanager
    def in_use(self) -> Iterator[Session]:
        with self._lock:
            if self._last_used is None:
                raise SearchInterruptedError(f"the search left {self.shard.path} idle for too long")
            try:
                yield self
            finally:
                self._last_used = time.monotonic()

    def remember(self, query: WeightedQuery | None) -> WeightedQuery:
        """The query, or for None the last that was sent."""
        self._query = query or self._query
        assert self._query is not None
        return self._query

    def is_idle_for(self, seconds: float) -> bool:
        last_used = self._last_used or 0
        return not self._lock.locked() and time.monotonic() - last_used > seconds

    def end(self) -> None:
        with self._lock:
            self._last_used = None
            self._stack.close()


class Sessions:
    """Those that one process has open."""

    def __init__(self) -> None:
        self._open: dict[SessionId, Session] = {}

    def begin(self, name: SessionId, shard: Shard) -> None:
        self.end(name)  # if the request is a retried one
        self._open[name] = Session(shard)

    @contextmanager
    def using(self, name: SessionId) -> Iterator[Session]:
        if not (session := self._open.get(name)):
            raise SearchInterruptedError(f"the search lost its snapshot of shard {name[1]}")
        with session.in_use():
            yield session

    def end(self, name: SessionId) -> None:
        if session := self._open.pop(name, None):
            session.end()

    def end_idle(self, seconds: float) -> None:
        for name, session in self._open.copy().items():
            if session.is_idle_for(seconds):
                self.end(name)
