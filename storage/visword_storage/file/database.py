"""Transactions on one index file."""

import sqlite3
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from visword_storage.errors import IndexChangedError, IndexFileError, ViswordError
from visword_storage.file import files, history, log
from visword_storage.file.forks import gate
from visword_storage.file.interrupts import deferred, shielded_contextmanager
from visword_storage.file.locks import turn_to_write
from visword_storage.file.partial import sync_file, sync_folder
from visword_storage.file.pool import Link, Pool

LOG_BYTES = 64 << 20  # past this, a writer waits longest for readers so that it can empty the log
LONGEST_WAIT_SECONDS = 1.0
WAITING_SHARE = 0.5  # of a commit's time; otherwise a reader would have to fold a large commit


class Database:
    """Safe in threads and across forks. It serves one file, and raises once that has gone.

    The log is folded into the file after each commit, or else by the reader that was in the way. So
    the file of an idle index is whole.
    """

    def __init__(self, path: Path, readonly: bool, timeout: float) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self._pool = Pool(path, timeout)
        self._closed = False
        self._log_limit = LOG_BYTES
        weakref.finalize(self, self._pool.close_idle)

    @shielded_contextmanager
    def reading(self, nested: bool = False) -> Iterator[Connection]:
        """A connection that sees one commit. `nested` if the caller holds another already."""
        with self._borrowed(nested) as link:
            link.driver.execute("BEGIN")
            files.require_format(link.driver, self.path)
            yield link.connection
            if not link.uses_log:
                self._pool.require_current(link)

    @shielded_contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends, and undone if it raises."""
        with self._turn() as link:
            if self._pool.last_written_at not in (None, self.path):
                # The file itself must say where its log is, before anything depends on that log.
                with self._transaction(
                    link, least_patience=0 if log.size(self.path) else LONGEST_WAIT_SECONDS
                ):
                    pass
            with self._transaction(link):
                yield link.connection

    def require_writable(self) -> None:
        self._require_open()
        if self.readonly:
            raise IndexFileError(f"{self.path} was opened read-only")
        self._pool.require_in_place()
        if not self._pool.shares_log:
            files.refuse_network(self.path)
            raise IndexFileError(f"{self.path} or its folder is read-only")

    def require_in_place(self) -> None:
        self._pool.require_in_place()

    def is_replaced(self) -> bool:
        """Whether another file is at the path now."""
        return not self._closed and not self._pool.is_in_place() and self.path.exists()

    def empty_log(self) -> None:
        """Fold the log into the file, which only then shrinks. A long reader can prevent it."""
        with deferred(), self._turn() as link:
            if _fold(link, LONGEST_WAIT_SECONDS):
                self._sync_log()

    def close_idle(self) -> None:
        self._pool.close_idle()

    def close(self) -> None:
        """Calls under way end as usual."""
        self._closed = True
        if self._pool.has_idle():
            with deferred(), gate.entered(nested=True):
                self._fold_if_free()
                self.close_idle()

    @contextmanager
    def _turn(self) -> Iterator[Link]:
        self.require_writable()
        with self._borrowed(nested=False) as link, turn_to_write(self.path, self.timeout):
            self._pool.require_current(link)
            yield link

    @contextmanager
    def _transaction(self, link: Link, least_patience: float = 0) -> Iterator[None]:
        """A commit that is alone in the log leaves syncing to the fold, which halves the syncs.

        If power fails before that, the log holds all of the commit or no commit at all.
        """
        started, is_alone = time.monotonic(), not log.size(self.path)
        try:
            link.driver.execute(f"PRAGMA synchronous={'OFF' if is_alone else 'FULL'}")
            link.driver.execute("BEGIN IMMEDIATE")
            files.require_format(link.driver, self.path)
            yield
            latest = history.record(link.driver, self.path)
            self._pool.require_current(link)
            link.driver.execute("COMMIT")
        finally:
            with suppress(sqlite3.Error):
                link.driver.rollback()
                link.driver.execute("PRAGMA synchronous=FULL")
        patience = max(least_patience, WAITING_SHARE * (time.monotonic() - started))
        if is_folded := self._fold_within_limit(link, patience):
            self._pool.note_own_commit(link, latest)
        if is_alone != is_folded:  # the commit, or the emptying of several, is not yet on disk
            self._sync_log()

    @contextmanager
    def _borrowed(self, nested: bool) -> Iterator[Link]:
        if not nested:
            self._require_open()
        with gate.entered(nested):
            try:
                with self._explaining(), self._pool.lent() as link:
                    yield link
            finally:
                if not nested:
                    self._fold_if_free()
                if self._closed:
                    self.close_idle()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error, UnicodeDecodeError) as error:  # it may quote damage
            self.require_in_place()  # a file that has just gone only looks unusable
            raise files.explained(getattr(error, "orig", None) or error, self.path) from error

    def _require_open(self) -> None:
        if self._closed:
            closed = IndexFileError if self._pool.is_in_place() else IndexChangedError
            raise closed(f"{self.path} is closed")

    def _fold_within_limit(self, link: Link, patience: float) -> bool:
        """Overlapping readers keep the log from ever emptying, unless a writer waits for them."""
        size = log.size(self.path)
        is_too_long = size > self._log_limit
        with suppress(sqlite3.Error):  # the commit stands, even if the disk is now full
            if _fold(link, LONGEST_WAIT_SECONDS if is_too_long else patience):
                self._log_limit = LOG_BYTES
                return True
        if is_too_long:
            self._log_limit = size + LOG_BYTES
        return False

    def _sync_log(self) -> None:
        try:
            sync_file(log.path_of(self.path))
            sync_folder(self.path.parent)
        except OSError as error:
            self.require_in_place()
            raise IndexFileError(f"cannot write {self.path}: {error.strerror}") from error

    def _fold_if_free(self) -> None:
        """Finish what readers, a failure or a crash left undone, and wait for nobody."""
        if self._pool.shares_log and not self._pool.is_busy() and log.size(self.path):
            with (
                suppress(ViswordError, sqlite3.Error, OSError),
                self._pool.lent(even_if_moved=True) as link,
                turn_to_write(self.path, 0),
            ):
                if self._pool.is_current(link) and _fold(link, 0):
                    self._sync_log()


def _fold(link: Link, patience: float) -> bool:
    """Copy the log into the file and empty it. False if a reader was in the way for that long."""
    (usual,) = link.driver.execute("PRAGMA busy_timeout").fetchone()
    link.driver.execute(f"PRAGMA busy_timeout={int(1000 * min(patience, LONGEST_WAIT_SECONDS))}")
    try:
        blocked, _, _ = link.driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    finally:
        link.driver.execute(f"PRAGMA busy_timeout={usual}")
    return not blocked


def driver(connection: Connection) -> sqlite3.Connection:
    """The connection underneath, for what is not a statement on a table."""
    return connection.connection.driver_connection  # type: ignore[return-value]


def blob_opener(connection: Connection, count: int) -> Callable[..., sqlite3.Blob]:
    """`blobopen`, for this many cells."""
    connection.info["blobs"] += count
    return driver(connection).blobopen
