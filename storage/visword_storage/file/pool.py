"""Connections to one file, for as long as it is at its path."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from visword_storage.errors import (
    IndexBusyError,
    IndexChangedError,
    IndexDamagedError,
    IndexFileError,
    ViswordError,
    replaced,
)
from visword_storage.file import files, log
from visword_storage.file.forks import gate
from visword_storage.file.history import History
from visword_storage.file.locks import POLL_SECONDS, turn_to_connect

LEAST_BUSY_SECONDS = 5  # SQLite's own locks are brief, for recovery and closing, and worth waiting
MOST_BLOBS = 50_000  # sqlite3 remembers each blob that a connection has opened, until it closes
READ_ONLY_ATTEMPTS = 50
PRAGMAS = (
    "synchronous=FULL",
    "fullfsync=ON",
    "secure_delete=OFF",  # where it is on by default, it writes every freed page
    "wal_autocheckpoint=0",
    "cache_size=-4096",
    "trusted_schema=OFF",
    "cell_size_check=ON",
)
_SQLITE_ERRORS = (sqlite3.Error, DBAPIError, UnicodeDecodeError)

type Modified = tuple[int, int]  # the file's time and size


@dataclass(eq=False)
class Link:
    """A connection, and what it assumes of the files."""

    connection: Connection
    driver: sqlite3.Connection
    log: int | None  # the inode of the log at the path when it connected
    modified: Modified  # as of its cached pages
    uses_log: bool  # if not, it holds no lock, and is right only while the file stays as it is


class Pool:
    def __init__(self, path: Path, timeout: float) -> None:
        self.path = path
        self.shares_log = files.is_writable(path) and not files.network_file_system(path)
        self._patience = max(timeout, LEAST_BUSY_SECONDS)
        try:
            status = path.stat()
        except OSError as error:
            raise IndexFileError(f"cannot open {path}: {error.strerror}") from error
        self._file = status.st_dev, status.st_ino
        self._modified, self._history = _modified(status), log.history_without_log(path)
        self._overwritten = False
        self._looking = threading.Lock()
        self._links: set[Link] = set()
        self._idle: list[Link] = []
        self._connected = threading.local()
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=lambda: self._connected.driver, poolclass=sqlalchemy.NullPool
        )
        gate.add(self)

    @property
    def last_written_at(self) -> Path | None:
        return self._history.path if self._history else None

    @contextmanager
    def lent(self, even_if_moved: bool = False) -> Iterator[Link]:
        """A connection, whose transaction ends with the block."""
        link = self._take(even_if_moved)
        try:
            yield link
            link.driver.rollback()
        except IndexBusyError, IndexChangedError:
            self._take_back(link)
            raise
        except BaseException as error:
            try:
                if isinstance(error, (IndexDamagedError, *_SQLITE_ERRORS)):
                    self.require_current(link)  # what changed under it only looks damaged
            finally:
                self.discard(link)  # rolls back, and ends statements that were cut short
            raise
        self._idle.append(link)

    def has_idle(self) -> bool:
        return bool(self._idle)

    def is_busy(self) -> bool:
        return len(self._links) > len(self._idle)

    def discard(self, link: Link) -> None:
        """Closing the last connection to a file folds its log into it, and deletes the log."""
        with gate.entered(nested=True), ExitStack() as turn:
            with suppress(ViswordError):  # it must close all the same
                if self.shares_log and self.path.parent.exists():
                    turn.enter_context(turn_to_connect(self.path, self._patience))
            self._close(link)
            if self.shares_log:
                with suppress(OSError):
                    log.tidy(self.path, self._file[1])

    def close_idle(self) -> None:
        while link := self._take_idle():
            self.discard(link)

    def require_in_place(self) -> Modified:
        """Raise unless the path leads to our file, and only commits have changed that."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError, NotADirectoryError:
            raise IndexChangedError(f"{self.path} was moved or deleted while it was open") from None
        is_ours = (status.st_dev, status.st_ino) == self._file
        if is_ours and _modified(status) != self._modified:
            self._look_for_overwriting(_modified(status))
        if self._overwritten or not is_ours:
            raise replaced(self.path)
        return _modified(status)

    def note_own_commit(self, link: Link, latest: History) -> None:
        """Spare the next call a look at the file, which holds this commit and no later one."""
        with self._looking, suppress(OSError):
            status = os.stat(self.path)
            if (status.st_dev, status.st_ino) == self._file:
                self._modified = link.modified = _modified(status)
                self._history = latest

    def require_current(self, link: Link) -> None:
        self.require_in_place()
        if not self.is_current(link):
            raise IndexChangedError(f"{self.path} changed during the call; try again")

    def is_in_place(self) -> bool:
        with suppress(IndexChangedError):
            self.require_in_place()
            return True
        return False

    def is_current(self, link: Link) -> bool:
        """Whether the connection has the log that others use, even if the file has moved."""
        if self._overwritten or link.log != log.inode(log.path_of(self.path)):
            return False
        return link.uses_log or link.modified == self.require_in_place()

    def _take(self, even_if_moved: bool) -> Link:
        """Only a connection that is open already can reach a file that has moved."""
        if even_if_moved:
            self.is_in_place()  # notices a file that was overwritten
        modified = self._modified if even_if_moved else self.require_in_place()
        while link := self._take_idle():
            if self.is_current(link) and link.connection.info["blobs"] < MOST_BLOBS:
                if link.modified != modified:  # it may have been written under another name
                    link.driver.execute("PRAGMA shrink_memory")
                    link.modified = modified
                return link
            self.discard(link)
        return self._connect_sharing() if self.shares_log else self._connect_read_only()

    def _take_back(self, link: Link) -> None:
        """After a refusal, which leaves the connection able to fold the log."""
        link.driver.rollback()
        self._idle.append(link)

    def _look_for_overwriting(self, modified: Modified) -> None:
        with self._looking:
            if found := log.history_without_log(self.path):
                if self._history and not found.continues(self._history):
                    self._overwritten = True
                self._modified, self._history = modified, found

    def _take_idle(self) -> Link | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect_sharing(self) -> Link:
        with turn_to_connect(self.path, self._patience):
            self.require_in_place()
            current = [link for link in self._links.copy() if self.is_current(link)]
            if not current:
                log.prepare(self.path, self._patience)
            try:
                link = self._connect("mode=rw")
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_CORRUPT or log.size(self.path):
                    raise
                # Shared memory remembers the size of a file that this one was copied over.
                log.prepare(self.path, self._patience, renew=True)
                link = self._connect("mode=rw")
            with suppress(OSError):  # an index on a full disk can still be read
                log.note_owner(self.path, self._file[1])
            return link

    def _connect_read_only(self) -> Link:
        """Without a log of its own, the file is whole. Writers make and delete one at any time."""
        for _ in range(READ_ONLY_ATTEMPTS):
            if not (log.path_of(self.path).exists() and log.is_usable(self.path)):
                return self._connect("immutable=1")
            with suppress(sqlite3.OperationalError):
                return self._connect("mode=ro")
            time.sleep(POLL_SECONDS)
        return self._connect("mode=ro")

    def _connect(self, access: str) -> Link:
        uses_log = access != "immutable=1"
        log_before = log.inode(log.path_of(self.path))
        driver = files.connect(self.path, access, self._patience)
        try:
            modified = self.require_in_place()  # SQLite has the file open, and has read nothing
            self._close_outdated_in_process()
            driver.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)  # see history.py
            for pragma in PRAGMAS:
                driver.execute(f"PRAGMA {pragma}")
            files.require_format(driver, self.path)  # the first read opens the log
            self._connected.driver = driver
            connection = self._engine.connect()
        except BaseException:
            driver.close()
            raise
        connection.info["blobs"] = 0
        its_log = log.inode(log.path_of(self.path)) if uses_log else log_before
        self._links.add(link := Link(connection, driver, its_log, modified, uses_log))
        return link

    def _close(self, link: Link) -> None:
        with suppress(sqlite3.ProgrammingError):  # SQLAlchemy closes one that Ctrl-C interrupts
            if link.uses_log and not self.is_current(link):
                link.driver.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)
        link.connection.close()
        self._links.discard(link)

    def _outdated_in_process(self) -> list[tuple[Pool, Link]]:
        """SQLite gives all of a process's connections to an inode the first one's shared memory."""
        current = log.inode(log.path_of(self.path))
        pools = [pool for pool in gate.pools() if isinstance(pool, Pool)]
        return [
            (pool, link)
            for pool in pools
            if pool._file == self._file
            for link in pool._links.copy()
            if link.uses_log and link.log != current
        ]

    def _close_outdated_in_process(self) -> None:
        deadline = time.monotonic() + self._patience
        while outdated := self._outdated_in_process():
            if time.monotonic() > deadline:
                raise IndexBusyError(f"{self.path} was moved during a call that is still under way")
            for pool, link in outdated:
                try:
                    pool._idle.remove(link)
                except ValueError:
                    time.sleep(POLL_SECONDS)
                else:
                    pool._close(link)


def _modified(status: os.stat_result) -> Modified:
    return status.st_mtime_ns, status.st_size
