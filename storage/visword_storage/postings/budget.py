"""One limit on the posting lists that several open indexes cache."""

import threading
import weakref
from collections.abc import Sequence
from typing import Protocol


class Cached(Protocol):
    bytes: int

    def allow(self, cache_bytes: int) -> None: ...


class Budget:
    def __init__(self, limit: int) -> None:
        self.bytes = limit
        self._segments: weakref.WeakKeyDictionary[object, Sequence[Cached]]
        self._segments = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def share(self, owner: object, segments: Sequence[Cached]) -> None:
        """Divide the budget again, now that these are the owner's segments.

        Small segments come first: a query reads far more of them than it uses.
        """
        with self._lock:
            self._segments[owner] = segments
            everyone = [segment for some in self._segments.values() for segment in some]
            left = self.bytes
            for segment in sorted(everyone, key=lambda segment: segment.bytes):
                share = min(left, segment.bytes + segment.bytes // 64)  # slabs end part-filled
                segment.allow(share)
                left -= share
