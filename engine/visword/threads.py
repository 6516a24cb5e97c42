"""The process's one thread pool, for kernels and libraries that release the GIL."""

import contextvars
import functools
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

THREAD_NAME = "visword pool"


@functools.cache
def cores() -> int:
    """The cores that this process may use, after affinity and container quotas."""
    from loky import cpu_count

    return cpu_count()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), thread_name_prefix=THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[work(item) for item in items]` on all cores.

    The caller works too and waits only for threads that have started, so calls may nest, and a
    busy pool makes them serial rather than slow. Nested calls of `Executor.map` would deadlock.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}

    def drain() -> None:
        while True:
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            results[position] = work(item)

    helpers = [
        _pool().submit(contextvars.copy_context().run, drain)
        for _ in range(min(cores(), len(items)) - 1)
    ]
    try:
        drain()
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[position] for position in range(len(items))]


def shares(count: int, least: int, most: int = sys.maxsize) -> list[slice]:
    """Split `range(count)` evenly over the cores, into slices of `least` to `most` items.

    A thread of the pool has one core: the others have work of their own, and pieces cost more.
    """
    free = 1 if threading.current_thread().name.startswith(THREAD_NAME) else cores()
    pieces = max(1, min(free, count // least), -(-count // most))
    return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def streamed[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], waiting_threads: int = 0
) -> Iterator[Result]:
    """`map(work, items)` on all cores, reading only a few items ahead of the consumer.

    Work that waits for a network names its own number of `waiting_threads` instead.
    """
    pool = ThreadPoolExecutor(waiting_threads) if waiting_threads else _pool()
    try:
        yield from pool.map(work, items, buffersize=waiting_threads or 2 * cores())
    finally:
        if waiting_threads:
            pool.shutdown(wait=False)
