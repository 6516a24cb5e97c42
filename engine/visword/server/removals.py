"""The latest removals, under the names that their callers gave, for as long as the server runs."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from fastapi import HTTPException

from visword.index import Index
from visword.indexing.undoable import Removal
from visword.server.answers import Restored

MOST_KEPT = 100


class Removals:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._named: dict[str, Removal] = {}  # oldest first
        self._one_at_a_time = threading.Lock()

    @contextmanager
    def under(self, name: str | None) -> Iterator[Removal]:
        """The removal of this name, to add to. One without a name cannot be undone."""
        with self._one_at_a_time:
            self._forget_those_of_a_replaced_index()
            if name is None:
                with closing(Removal(self._index.backend)) as removal:
                    yield removal
                return
            known = name in self._named
            removal = self._named.pop(name) if known else Removal(self._index.backend)
            self._named[name] = removal
            if len(self._named) > MOST_KEPT:
                self._named.pop(next(iter(self._named))).close()
            yield removal

    def undo(self, name: str) -> Restored:
        with self._one_at_a_time:
            self._forget_those_of_a_replaced_index()
            if name not in self._named:
                raise HTTPException(
                    404,
                    f"that removal is not known; the server keeps its last {MOST_KEPT}, "
                    "until it stops or its index is replaced",
                )
            restored = Restored(*self._named[name].undo())
            self._named.pop(name).close()
            return restored

    def close(self) -> None:
        while self._named:
            self._named.popitem()[1].close()

    def _forget_those_of_a_replaced_index(self) -> None:
        """Their features may be words of another vocabulary."""
        if any(removal.backend is not self._index.backend for removal in self._named.values()):
            self.close()
