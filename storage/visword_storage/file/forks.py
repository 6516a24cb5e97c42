"""No SQLite connection may cross a fork: the child would believe that it held the parent's locks.

So a fork waits for transactions to end, and closes every connection. Both sides then reconnect.
"""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from visword_storage.errors import IndexFileError

LONGEST_WAIT_SECONDS = 10


class Pooled(Protocol):
    def close_idle(self) -> None: ...


class _Gate:
    def __init__(self) -> None:
        self._pools: weakref.WeakSet[Pooled] = weakref.WeakSet()
        self._changed = threading.Condition()
        self._inside = 0
        self._forking = 0
        self._unsafe = False

    def add(self, pool: Pooled) -> None:
        with self._changed:
            self._pools.add(pool)

    def pools(self) -> list[Pooled]:
        with self._changed:
            return list(self._pools)

    @contextmanager
    def entered(self, nested: bool) -> Iterator[None]:
        """Hold off forks. A `nested` caller works for one that is inside, and must not wait."""
        if self._unsafe:
            raise IndexFileError(
                "this process was forked in the middle of a call on an index, "
                "so it cannot use one; fork first, or start it with spawn"
            )
        with self._changed:
            self._changed.wait_for(lambda: nested or not self._forking)
            self._inside += 1
        try:
            yield
        finally:
            with self._changed:
                self._inside -= 1
                self._changed.notify_all()

    def before_fork(self) -> None:
        self._changed.acquire()
        self._forking += 1
        self._changed.wait_for(lambda: not self._inside, LONGEST_WAIT_SECONDS)
        for pool in self.pools():
            pool.close_idle()

    def in_parent(self) -> None:
        self._forking -= 1
        self._changed.notify_all()
        self._changed.release()

    def in_child(self) -> None:
        self._changed, self._forking = threading.Condition(), 0
        self._unsafe = self._unsafe or self._inside > 0


gate = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=gate.before_fork, after_in_parent=gate.in_parent, after_in_child=gate.in_child
    )
