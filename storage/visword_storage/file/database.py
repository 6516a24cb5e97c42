"""Connections and transactions on one index file."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from visword_storage.errors import IndexFileError
from visword_storage.file import files
from visword_storage.file.forks import gate
from visword_storage.file.locks import turn_to_write

LOG_BYTES = 64 << 20  # past this, a writer waits for readers so that it can restart the log
LONGEST_READER_MS = 1000
LEAST_BUSY_SECONDS = 5  # SQLite's own locks are brief, for recovery and closing, and worth waiting
MOST_BLOBS = 50_000  # sqlite3 remembers each blob that a connection has opened, until it closes
PRAGMAS = (
    "synchronous=FULL",
    "fullfsync=ON",
    "secure_delete=OFF",  # where it is on by default, it writes every freed page
    "wal_autocheckpoint=64",
    f"journal_size_limit={LOG_BYTES}",
    "cache_size=-4096",
    "trusted_schema=OFF",
    "cell_size_check=ON",
)


class Database:
    """A pool of connections, safe in threads and across forks."""

    def __init__(self, path: Path, readonly: bool, timeout: float) -> None:
        self.path, self.readonly, self.timeout = path, readonly, timeout
        self._shares_log = files.is_writable(path) and not files.network_file_system(path)
        self._idle: list[Connection] = []
        self._closed = False
        self._log_limit = LOG_BYTES
        self._engine = sqlalchemy.create_engine(
            "sqlite://", creator=self._connect, poolclass=sqlalchemy.NullPool
        )
        gate.pools.add(self)

    @contextmanager
    def reading(self, nested: bool = False) -> Iterator[Connection]:
        """A connection that sees one commit. `nested` if the caller holds another already."""
        with self._borrowed(nested) as connection:
            driver(connection).execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends, and undone if it raises."""
        with self._turn() as connection:
            driver(connection).execute("BEGIN IMMEDIATE")
            yield connection
            driver(connection).execute("COMMIT")
            with suppress(sqlite3.Error):  # the commit stands, even if the disk is now full
                self._bound_log(driver(connection))

    def require_writable(self) -> None:
        self._require_open()
        if self.readonly:
            raise IndexFileError(f"{self.path} was opened read-only")
        if not self._shares_log:
            files.refuse_network(self.path)
            raise IndexFileError(f"{self.path} or its folder is read-only")

    def empty_log(self) -> None:
        """Fold the log into the file, which only then shrinks. A long reader can prevent it."""
        with self._turn() as connection:
            _checkpoint(driver(connection), "TRUNCATE")

    def close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def close(self) -> None:
        """Closing the last connection to a file folds its log into it."""
        self._closed = True
        self.close_idle()

    @contextmanager
    def _turn(self) -> Iterator[Connection]:
        self.require_writable()
        with (
            gate.entered(nested=False),
            turn_to_write(self.path, self.timeout),
            self._borrowed(nested=True) as connection,
        ):
            yield connection

    @contextmanager
    def _borrowed(self, nested: bool) -> Iterator[Connection]:
        if not nested:
            self._require_open()
        with gate.entered(nested):
            try:
                connection = self._usable_connection()
                try:
                    yield connection
                except BaseException:
                    connection.close()  # rolls back, and ends statements that were cut short
                    raise
                driver(connection).rollback()
            except DBAPIError as error:
                raise files.explained(error.orig or error, self.path) from error
            except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite may quote damaged bytes
                raise files.explained(error, self.path) from error
            self._idle.append(connection)
            if self._closed:
                self.close_idle()

    def _require_open(self) -> None:
        if self._closed:
            raise IndexFileError(f"{self.path} is closed")

    def _usable_connection(self) -> Connection:
        access = self._access()
        while connection := self._take_idle():
            if connection.info["access"] == access and connection.info["blobs"] < MOST_BLOBS:
                return connection
            connection.close()
        connection = self._engine.connect()
        connection.info.update(access=access, blobs=0)
        return connection

    def _take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _access(self) -> str:
        """Where we cannot make a log and no writer has, read the file as it is until it changes."""
        if self._shares_log:
            return "mode=rw"
        if os.path.exists(f"{self.path}-wal"):
            return "mode=ro"
        return f"immutable=1&seen={self.path.stat().st_mtime_ns}"

    def _connect(self) -> sqlite3.Connection:
        connection = files.connect(self.path, self._access(), max(self.timeout, LEAST_BUSY_SECONDS))
        try:
            for pragma in PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    def _bound_log(self, connection: sqlite3.Connection) -> None:
        """Overlapping readers keep the log from restarting, unless a writer waits for them."""
        size = Path(f"{self.path}-wal").stat().st_size
        if size <= LOG_BYTES:
            self._log_limit = LOG_BYTES
        elif size > self._log_limit:
            self._log_limit = LOG_BYTES if _checkpoint(connection, "RESTART") else size + LOG_BYTES


def _checkpoint(connection: sqlite3.Connection, mode: str) -> bool:
    """False if a long reader, such as a backup, was in the way."""
    (patience,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout={LONGEST_READER_MS}")
    try:
        blocked, _, _ = connection.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    finally:
        connection.execute(f"PRAGMA busy_timeout={patience}")
    return not blocked


def driver(connection: Connection) -> sqlite3.Connection:
    """The connection underneath, for what is not a statement on a table."""
    return connection.connection.driver_connection  # type: ignore[return-value]


def blob_opener(connection: Connection, count: int) -> Callable[..., sqlite3.Blob]:
    """`blobopen`, for this many cells."""
    connection.info["blobs"] += count
    return driver(connection).blobopen
