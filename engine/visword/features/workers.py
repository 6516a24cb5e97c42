"""Worker processes for decoding and extraction, where one crash costs one image."""

import functools
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, Protocol

from visword.errors import ImageError, OptionError
from visword.threads import cores

IDLE_SECONDS = 10  # workers stay this long, so that a loop of small jobs starts them once
WORKER_ENVIRONMENT = {
    "LOKY_MAX_CPU_COUNT": "1",  # which `cores` follows
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}


class Executor(Protocol):
    """What `concurrent.futures` executors and Dask's clients have in common."""

    def submit(self, function: Any, /, *args: Any) -> Any: ...


def in_workers[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    light: Callable[[Item], bool] = lambda item: False,
    executor: Executor | None = None,
    ahead: int | None = None,
) -> Iterator[tuple[Item, Result | ImageError]]:
    """Yield each item, in order, with `work(item)` or the `ImageError` that it caused.

    `work` must pickle. A lone item and `light` ones are done in this process. At most `ahead`
    items are under way.
    """
    items = iter(items)
    first = list(islice(items, 2))
    alone = len(first) == 1 and executor is None
    attempt = functools.partial(_attempt, work)
    running: deque[tuple[Item, Future[Result | ImageError] | None]] = deque()

    def finish() -> tuple[Item, Result | ImageError]:
        item, future = running.popleft()
        try:
            return item, attempt(item) if future is None else future.result()
        except BrokenExecutor:
            return item, _isolated(attempt, item)

    submit = _shared_pool().submit if executor is None else executor.submit
    try:
        for item in chain(first, items):
            running.append((item, None if alone or light(item) else submit(attempt, item)))
            while running and (running[0][1] is None or len(running) > (ahead or 4 * cores())):
                yield finish()
        while running:
            yield finish()
    finally:
        for _, future in running:
            if future is not None:
                future.cancel()


def _attempt[Item, Result](work: Callable[[Item], Result], item: Item) -> Result | ImageError:
    try:
        return work(item)
    except ImageError as error:
        return error
    except OptionError as error:  # such as a region that this image is too small for
        return ImageError(str(error))
    except MemoryError:
        return ImageError("there is not enough memory for this image")


def _isolated[Item, Result](
    attempt: Callable[[Item], Result | ImageError], item: Item
) -> Result | ImageError:
    """A dying worker fails every item under way. Run one alone to see whether it was the cause."""
    with start_workers(1) as pool:
        try:
            return pool.submit(attempt, item).result()
        except BrokenExecutor:
            return ImageError("the worker died on this image: a decoder crashed or memory ran out")


class _Pool:
    """Workers that start on first use, and again after one of them has died."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._executor: Any = None

    def submit(self, function: Any, /, *args: Any) -> Any:
        with self._lock:
            if self._executor is not None:
                try:
                    return self._executor.submit(function, *args)
                except BrokenExecutor:
                    self._executor.shutdown(wait=False)
            self._executor = start_workers(cores())
            return self._executor.submit(function, *args)


_shared_pool = functools.cache(_Pool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared_pool.cache_clear)


def start_workers(count: int, idle_seconds: float | None = IDLE_SECONDS) -> Any:
    if multiprocessing.current_process().daemon:  # as Celery's workers are; it may have no children
        return ThreadPoolExecutor(count)

    from loky import ProcessPoolExecutor

    # It warns if work arrives just as an idle worker leaves, and then starts another.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs", module="loky")
    return ProcessPoolExecutor(
        count,
        timeout=idle_seconds,
        initializer=_follow_parent,
        initargs=(os.getpid(),),
        env=WORKER_ENVIRONMENT,
    )


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit when it is gone, however it went."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
