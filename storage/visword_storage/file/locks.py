"""Locks on an index's path, across threads and processes. A lock is a file while it is held."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from visword_storage.errors import IndexBusyError, IndexFileError
from visword_storage.file.interrupts import allow_now, shielded_contextmanager

POLL_SECONDS = 0.002
INTERRUPTIBLE_SECONDS = 0.1  # how soon Ctrl-C ends a wait


@contextmanager
def turn_to_write(index: Path, timeout: float) -> Iterator[None]:
    """Exclude other writers from a commit and from the checkpoint that follows it.

    SQLite's own lock covers only the commit, and before 3.51.3 a checkpoint that races with
    another connection's commit can damage the file. The next writer waits holding a second lock,
    so that a busy one cannot take the first again ahead of it.
    """
    deadline = time.monotonic() + timeout
    with ExitStack() as turn:
        with (
            _explained(index, f"another writer held {index} for over {timeout:g} s"),
            held(Path(f"{index}-next"), deadline),
        ):
            turn.enter_context(held(Path(f"{index}-lock"), deadline))
        yield


@contextmanager
def turn_to_connect(index: Path, timeout: float) -> Iterator[None]:
    """Exclude others from opening and closing, which make and delete the log by its name.

    Whoever needs both turns takes this one first.
    """
    with ExitStack() as turn:
        with _explained(index, f"another program took over {timeout:g} s to open or close {index}"):
            turn.enter_context(held(Path(f"{index}-open"), time.monotonic() + timeout))
        yield


@shielded_contextmanager
def held(path: Path, deadline: float) -> Iterator[None]:
    """Raises TimeoutError at a deadline on the monotonic clock."""
    from filelock import FileLock

    lock = FileLock(path, thread_local=False)
    while not lock.is_locked:
        left = max(0, deadline - time.monotonic())
        try:
            lock.acquire(min(left, INTERRUPTIBLE_SECONDS), POLL_SECONDS)
        except TimeoutError:
            if left <= INTERRUPTIBLE_SECONDS:
                raise
            allow_now()
    try:
        yield
    finally:
        with suppress(OSError):  # filelock starts again if the file that it won is gone
            path.unlink()
        lock.release()


@contextmanager
def _explained(index: Path, too_long: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise IndexBusyError(f"{too_long}; try again, or open it with a longer timeout") from None
    except OSError as error:
        raise IndexFileError(f"cannot write beside {index}: {error.strerror}") from error
