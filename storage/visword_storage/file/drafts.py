"""Making an index file that appears whole or not at all."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from visword_storage.errors import IndexFileError
from visword_storage.file import files, history, log
from visword_storage.file.forks import gate
from visword_storage.file.locks import turn_to_connect
from visword_storage.file.partial import partial_file, sync_file, sync_folder
from visword_storage.file.pool import LEAST_BUSY_SECONDS


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a database, which becomes `path` whole or not at all."""
    _refuse_existing(path)
    with draft(path) as partial:
        yield partial
        finish(partial, path)
        with gate.entered(nested=True), turn_to_connect(path, LEAST_BUSY_SECONDS):
            _refuse_existing(path)
            log.vacate(path)
            try:
                os.link(partial, path)  # unlike a rename, never replaces
            except OSError:  # it exists now, or the file system has no links
                _refuse_existing(path)
                partial.rename(path)
        sync_folder(path.parent)


@contextmanager
def draft(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a database that is meant for `path`, which errors name."""
    if not path.parent.is_dir():
        raise IndexFileError(f"the folder {path.parent} does not exist")
    try:
        with partial_file(path) as partial:
            yield partial
    except sqlite3.Error as error:
        raise files.explained(error, path) from error
    except OSError as error:
        raise IndexFileError(f"cannot write {path}: {error.strerror}") from error


def finish(partial: Path, path: Path) -> None:
    """Make a draft one whole file, on disk, with a history of its own."""
    with closing(files.connect(partial, "mode=rw")) as connection:
        connection.execute("PRAGMA locking_mode=EXCLUSIVE")  # which needs no shared memory
        history.restart(connection, path)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    sync_file(partial)


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise IndexFileError(f"{path} exists already; open it, or choose another name")
