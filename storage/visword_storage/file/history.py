"""The names of a file's latest commits, which tell it from other files and from its own backups.

SQLite applies whatever log it finds beside a file, and its caches assume that nobody copies another
file over theirs. So each commit gets a random name, in one row that is overwritten in place.
"""

import os
import secrets
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from visword_storage.file.checksum import seal, unseal

NAME_BYTES = 8
REMEMBERED = 1024  # commits
UNNAMED = bytes(NAME_BYTES)  # stands for every commit of format 1
# It precedes the names of a commit and of its parent, so that they can be found in a log's pages.
MARK = b"visword commit: "
_COMMITS, _PATH = 0, 1  # the table's rows


@dataclass(frozen=True)
class History:
    origin: bytes = UNNAMED  # the same for a file's whole life
    count: int = 0
    names: bytes = UNNAMED * REMEMBERED  # newest first
    path: Path | None = None  # where the file was last written, and so where its log may lie

    @property
    def latest(self) -> bytes:
        return self.name(0)

    def name(self, age: int) -> bytes:
        return self.names[age * NAME_BYTES : (age + 1) * NAME_BYTES]

    def continues(self, earlier: History) -> bool:
        """Whether commits alone can have led from that to this."""
        age = self.count - earlier.count
        if self.origin != earlier.origin or age < 0:
            return False
        return age >= REMEMBERED or self.name(age) == earlier.latest


def read(connection: sqlite3.Connection) -> History | None:
    """None if it is damaged."""
    if not _is_kept(connection):
        return History()
    rows = dict(connection.execute("SELECT id, data FROM history"))
    try:
        commits, path = (bytes(unseal(rows[row], row)) for row in (_COMMITS, _PATH))
    except KeyError, TypeError, ValueError:
        return None
    origin, count, names = commits[:8], commits[8:16], commits[16 : 16 + NAME_BYTES * REMEMBERED]
    return History(origin, int.from_bytes(count, "little"), names, Path(os.fsdecode(path)))


def record(connection: sqlite3.Connection, path: Path) -> History:
    """Name the commit that is about to be made."""
    if not _is_kept(connection):
        _begin(connection)
    return _write(connection, read(connection) or History(), path)


def restart(connection: sqlite3.Connection, path: Path) -> None:
    """Part a new file from the one that it was copied from. A copy of format 1 stays as it is."""
    if _is_kept(connection):
        _write(connection, History(secrets.token_bytes(8), 0, _new_name() * REMEMBERED), path)


def _is_kept(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'history'").fetchall())


def _begin(connection: sqlite3.Connection) -> None:
    """visword 0.1 checks the format only as it opens a file, and names none of its commits.

    Each of them inserts a blob, so a trigger stops it. Our own connections run no triggers.
    """
    connection.execute("CREATE TABLE history (id INTEGER PRIMARY KEY, data BLOB) STRICT")
    connection.execute(
        "CREATE TRIGGER newer_format BEFORE INSERT ON blobs BEGIN SELECT RAISE(ABORT, "
        "'it is sound, but now has a newer format; upgrade visword, and do not'); END"
    )
    connection.execute("INSERT INTO history (id) VALUES (?), (?)", (_COMMITS, _PATH))


def _write(connection: sqlite3.Connection, parent: History, path: Path) -> History:
    new = History(parent.origin, parent.count + 1, _new_name() + parent.names[:-NAME_BYTES], path)
    marked = MARK + new.latest + MARK + parent.latest
    commits = new.origin + new.count.to_bytes(8, "little") + new.names + marked
    connection.executemany(
        "UPDATE history SET data = ? WHERE id = ?",
        [(seal(commits, _COMMITS), _COMMITS), (seal(os.fsencode(path), _PATH), _PATH)],
    )
    return new


def _new_name() -> bytes:
    return secrets.token_bytes(NAME_BYTES)
