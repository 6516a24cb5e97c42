"""How a command ends."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

import typer


class Status(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    PARTIAL = 3
    NO_MATCH = 4  # only where it is asked for
    INTERRUPTED = 130  # as shells report SIGINT
    PIPE_CLOSED = 141  # and SIGPIPE


def finish(done: int, failed: int) -> None:
    """End a command that worked on many items, if any of them failed."""
    if failed:
        raise typer.Exit(Status.PARTIAL if done else Status.FAILURE)


@contextmanager
def counting_warnings() -> Iterator[list[str]]:
    """Collect the library's warnings, for calls that report skipped images only in the log."""
    warnings: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return True

    log = logging.getLogger("visword")
    log.addFilter(note)
    try:
        yield warnings
    finally:
        log.removeFilter(note)
