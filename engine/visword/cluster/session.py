"""One search's stay at one shard: a snapshot that is held from call to call."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_intdigest

from visword.errors import ClusterError
from visword.search.weighting import Statistics, WeightedQuery

if TYPE_CHECKING:
    from visword.cluster.shard import Shard
    from visword.search.parts import Shortlist
    from visword_storage.catalogue.filters import Filter


class SearchInterruptedError(ClusterError):
    """A search has lost its snapshot of a shard, and must start again."""


@dataclass(frozen=True, eq=False)
class Greeting:
    """Frequencies take 4 bytes a word, so they travel only to a side that lacks them."""

    digest: int  # of the shard's own statistics
    statistics: Statistics | None  # None if the caller has those already
    whole: int | None  # the digest of the collection's statistics, as the shard last saw them


def digest_of(statistics: Statistics) -> int:
    return xxh3_64_intdigest(statistics.frequencies.data, statistics.images)


class Visit:
    def __init__(self, shard: Shard) -> None:
        self._shard, self._whole = shard, shard.whole
        self._stack, self._lock = ExitStack(), threading.Lock()
        self._part = self._stack.enter_context(shard.open_part())
        self._query: WeightedQuery | None = None
        self._last_call: float | None = time.monotonic()  # None once it has ended

    def call(self, method: str, arguments: Sequence[Any]) -> Any:
        with self._lock:
            if self._last_call is None:
                raise SearchInterruptedError(
                    f"the search left {self._shard.path} idle for too long"
                )
            try:
                own = method in ("greet", "shortlist")
                return getattr(self if own else self._part, method)(*arguments)
            finally:
                self._last_call = time.monotonic()

    def greet(self, known: int | None) -> Greeting:
        digest = digest_of(statistics := self._part.statistics())
        whole = self._whole[0] if self._whole else None
        return Greeting(digest, None if digest == known else statistics, whole)

    def shortlist(
        self, query: WeightedQuery | None, whole: Statistics | None, matching: Filter, limit: int
    ) -> Shortlist:
        """None stands for what was sent before. Only tf-idf norms need the whole's statistics."""
        if whole is not None:
            self._whole = self._shard.whole = digest_of(whole), whole
        self._query = query = query or self._query
        assert query is not None
        if query.signatures is not None:
            return self._part.shortlist(query, self._part.statistics(), matching, limit)
        assert self._whole is not None
        return self._part.shortlist(query, self._whole[1], matching, limit)

    def is_idle_for(self, seconds: float) -> bool:
        last_call = self._last_call or 0
        return not self._lock.locked() and time.monotonic() - last_call > seconds

    def end(self) -> None:
        with self._lock:
            self._last_call = None
            self._stack.close()
