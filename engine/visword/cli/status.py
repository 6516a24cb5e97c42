"""How a command ends."""

from enum import IntEnum

import typer


class Status(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    PARTIAL = 3
    INTERRUPTED = 130  # as shells report SIGINT
    PIPE_CLOSED = 141  # and SIGPIPE


def finish(done: int, failed: int) -> None:
    """End a command that worked on many items, if any of them failed."""
    if failed:
        raise typer.Exit(Status.PARTIAL if done else Status.FAILURE)
