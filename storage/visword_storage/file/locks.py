"""Writers take turns by the commit, across threads and processes."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from visword_storage.errors import IndexBusyError, IndexFileError

POLL_SECONDS = 0.002


@contextmanager
def turn_to_write(index: Path, timeout: float) -> Iterator[None]:
    """Exclude other writers from a commit and from the checkpoint that follows it.

    SQLite's own lock covers only the commit, and before 3.51.3 a checkpoint that races with
    another connection's commit can damage the file. The next writer waits holding a second lock,
    so that a busy one cannot take the first again ahead of it.
    """
    deadline = time.monotonic() + timeout
    with ExitStack() as turn:
        try:
            with _held(Path(f"{index}-next"), deadline):
                turn.enter_context(_held(Path(f"{index}-lock"), deadline))
        except TimeoutError:
            raise IndexBusyError(
                f"another writer held {index} for over {timeout:g} s; "
                "try again, or open it with a longer timeout"
            ) from None
        except OSError as error:
            raise IndexFileError(f"cannot write beside {index}: {error.strerror}") from error
        yield


@contextmanager
def _held(path: Path, deadline: float) -> Iterator[None]:
    from filelock import FileLock

    with FileLock(path).acquire(max(0, deadline - time.monotonic()), POLL_SECONDS):
        try:
            yield
        finally:
            with suppress(OSError):  # filelock starts again if the file that it won is gone
                path.unlink()
