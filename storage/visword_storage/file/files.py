"""The index as a file: connecting to one, recognising one, and where it may live."""

import os
import re
import sqlite3
import weakref
from contextlib import closing
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from visword_storage.errors import IndexBusyError, IndexDamagedError, IndexFileError, ViswordError
from visword_storage.file.schema import APPLICATION_ID, FORMAT_VERSION, OLDEST_FORMAT

OLDEST_SQLITE = (3, 37)  # the first with STRICT tables
NETWORK_FILE_SYSTEMS = re.compile(
    "nfs4?|cifs|smb3|smbfs|afpfs|afs|ceph|glusterfs|lustre|gpfs|beegfs|9p|webdav|davfs"
    "|sshfs|s3fs|gcsfuse|rclone"
)


class _Connection(sqlite3.Connection):
    """Closing it closes its cursors. One that a traceback holds would keep the file locked."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._cursors: weakref.WeakSet[sqlite3.Cursor] = weakref.WeakSet()

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        self._cursors.add(cursor := super().cursor(*arguments, **options))
        return cursor

    def close(self) -> None:
        while self._cursors:
            self._cursors.pop().close()
        super().close()


def connect(path: Path, access: str, timeout: float = 0) -> sqlite3.Connection:
    """Through a URI, which escapes any name. `access` is its query; transactions are explicit."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise IndexFileError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and visword needs 3.37 or later; "
            "upgrade the system's SQLite, or use a Python from python.org, uv or conda"
        )
    return sqlite3.connect(
        f"{uri(path)}?{access}",
        timeout=timeout,
        uri=True,
        factory=_Connection,
        isolation_level=None,
        check_same_thread=False,
    )


def connect_without_log(path: Path) -> sqlite3.Connection:
    """To look at the file alone. Opening it outside SQLite would drop this process's locks."""
    connection = connect(path, "immutable=1")
    # Accept a header that counts more pages than the file has, as during a checkpoint.
    connection.execute("PRAGMA writable_schema=ON")
    return connection


def uri(path: PurePath) -> str:
    """Unlike `as_uri`, it leaves a Windows share's server in the path, as SQLite requires."""
    text = path.as_posix()
    return f"file://{'' if text.startswith('/') else '/'}{quote(os.fsencode(text), '/:')}"


def explained(error: BaseException, path: Path) -> ViswordError:
    """SQLite's complaint in terms that a caller can act on."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
        return IndexBusyError(f"{path} is locked by another program; try again")
    if code == sqlite3.SQLITE_FULL:
        return IndexFileError(f"the disk that holds {path} is full; all earlier commits are kept")
    if code in (
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_PERM,
        sqlite3.SQLITE_NOMEM,
    ):
        return IndexFileError(f"cannot use {path}: {error} (is its disk full or read-only?)")
    return IndexDamagedError(f"the index is damaged: {error}; restore {path} from a backup")


def identify(path: Path) -> None:
    """Refuse anything but an index that this version reads, without touching it."""
    if not os.path.isfile(path):
        found = "is not a file" if os.path.exists(path) else "does not exist"
        raise IndexFileError(f"the index {path} {found}")
    try:
        with closing(connect_without_log(path)) as connection:
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            if application == APPLICATION_ID:
                return require_format(connection, path)
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise explained(error, path) from error
    raise IndexFileError(f"{path} is not a visword index")


def require_format(connection: sqlite3.Connection, path: Path) -> None:
    """Every transaction asks, since a newer program may migrate the file at any time."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if not OLDEST_FORMAT <= version <= FORMAT_VERSION:
        raise IndexFileError(
            f"{path} has format {version}, and this visword reads formats up to {FORMAT_VERSION}; "
            "upgrade visword to open it"
        )


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def network_file_system(path: Path) -> str | None:
    """The kind of network file system that holds `path`, if one does."""
    import psutil

    mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    if not mounts:
        return None
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    kind = innermost.fstype.removeprefix("fuse.")
    is_remote = NETWORK_FILE_SYSTEMS.fullmatch(kind) or "remote" in innermost.opts.split(",")
    return kind if is_remote else None


def refuse_network(path: Path) -> None:
    if kind := network_file_system(path):
        raise IndexFileError(
            f"{path} is on a network file system ({kind}), where SQLite's log is unsafe; "
            "keep the index on a local disk, and copy it there with `visword backup`"
        )
