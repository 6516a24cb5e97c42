"""Copying a live index, and putting a copy in an index's place."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from visword_storage.errors import IndexDamagedError, IndexFileError
from visword_storage.file import drafts, files, log
from visword_storage.file.database import Database, driver
from visword_storage.file.forks import gate
from visword_storage.file.locks import turn_to_connect, turn_to_write
from visword_storage.file.partial import sync_folder

_FAULTS_OF_WRITING = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC)


def backup(source: Database, target: Path) -> None:
    """Copy one commit to a new file, which may be on a network file system. Writers carry on."""
    with drafts.new_file(target) as partial:
        _copy(source, partial, target)


@contextmanager
def restoring(source: Database, target: Path, timeout: float) -> Iterator[Path]:
    """Yield a copy of `source`, which takes the place of `target` if the block ends well."""
    files.refuse_network(target)
    if os.path.lexists(target):
        _require_replaceable(target)
    with drafts.draft(target) as partial:
        _copy(source, partial, target)
        yield partial
        drafts.finish(partial, target)
        _copy_permissions(target, partial)
        with (
            gate.entered(nested=False),
            turn_to_connect(target, timeout),
            turn_to_write(target, timeout),
        ):
            if (old := log.inode(target)) and log.is_usable(target):
                log.note_owner(target, old)  # in case we are killed before the log is gone
            else:
                log.vacate(target)
            partial.replace(target)
            sync_folder(target.parent)
            log.remove(target)


def _copy(source: Database, partial: Path, target: Path) -> None:
    with closing(files.connect(partial, "mode=rwc")) as copy, source.reading() as connection:
        # Nobody else sees the copy yet, so it needs no journal and no shared memory.
        copy.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF;")
        try:
            driver(connection).backup(copy, pages=256)
        except sqlite3.Error as error:
            if error.sqlite_errorcode not in _FAULTS_OF_WRITING:
                raise
            raise IndexFileError(f"cannot write {target}: {error}") from error
        source.require_in_place()  # under another name, writers would not have waited for us


def _require_replaceable(target: Path) -> None:
    """An index, however damaged, and not some other file that was named by mistake."""
    try:
        with suppress(IndexDamagedError):
            if not (target.is_file() and target.stat().st_size == 0):
                files.identify(target)
    except IndexFileError as error:
        raise IndexFileError(f"{error}; to restore in its place, move it away first") from error


def _copy_permissions(old: Path, new: Path) -> None:
    """Whoever could use the old file, and nobody else, can use the new one."""
    with suppress(FileNotFoundError):
        status = old.stat()
        shutil.copymode(old, new)
        if os.name == "posix":
            with suppress(PermissionError):
                os.chown(new, -1, status.st_gid)
                os.chown(new, status.st_uid, -1)
