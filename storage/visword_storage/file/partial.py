"""Where a file is written before it takes its name."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from visword_storage.file.interrupts import shielded_contextmanager
from visword_storage.file.locks import held

PREFIX = "visword-partial-"  # not hidden: what a killed writer leaves can be as large as an index


@shielded_contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """Yield a path of the same name in a new folder beside `path`, and then delete that folder.

    Folders that killed writers have left there go too. A lock beside each tells whether it is used.
    """
    for lock in path.parent.glob(f"{PREFIX}{'[0-9a-f]' * 16}.lock"):
        with suppress(OSError), held(lock, deadline=0):
            shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    folder = path.with_name(f"{PREFIX}{secrets.token_hex(8)}")
    with held(folder.with_suffix(".lock"), deadline=float("inf")):
        try:
            folder.mkdir()
            yield folder / path.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def replacement(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` if the block ends well."""
    with partial_file(path) as partial:
        yield partial
        sync_file(partial)
        partial.replace(path)
        sync_folder(path.parent)


def sync_file(path: Path) -> None:
    """Never call it on an open index: closing a file drops the process's locks on it."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())
        if sys.platform == "darwin":  # where fsync stops at the drive's cache
            import fcntl

            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(written, fcntl.F_FULLFSYNC)


def sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
