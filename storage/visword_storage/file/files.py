"""The index as a file: recognising one, putting a new one in place, and where it may live."""

import os
import re
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from visword_storage.errors import IndexBusyError, IndexDamagedError, IndexFileError, ViswordError
from visword_storage.file.schema import APPLICATION_ID, FORMAT_VERSION, OLDEST_FORMAT

SIDE_FILES = ("-wal", "-shm", "-journal")
NETWORK_FILE_SYSTEMS = re.compile(
    "nfs4?|cifs|smb3|smbfs|afpfs|afs|ceph|glusterfs|lustre|gpfs|beegfs|9p|webdav|davfs"
    "|sshfs|s3fs|gcsfuse|rclone"
)


def connect(path: Path, access: str, timeout: float = 0) -> sqlite3.Connection:
    """Through a URI, which escapes any name. `access` is its query; transactions are explicit."""
    return sqlite3.connect(
        f"{path.as_uri()}?{access}",
        timeout=timeout,
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )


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
    """Refuse anything but an index that this version reads, without touching it.

    SQLite reads the header: closing the file ourselves would drop this process's locks on it.
    """
    if not os.path.isfile(path):
        found = "is not a file" if os.path.exists(path) else "does not exist"
        raise IndexFileError(f"the index {path} {found}")
    try:
        with closing(connect(path, "immutable=1")) as connection:
            # Accept a header that counts more pages than the file has, as during a checkpoint.
            connection.execute("PRAGMA writable_schema=ON")
            (application,) = connection.execute("PRAGMA application_id").fetchone()
            (version,) = connection.execute("PRAGMA user_version").fetchone()
    except sqlite3.Error as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise explained(error, path) from error
        application = version = 0
    if application != APPLICATION_ID:
        raise IndexFileError(f"{path} is not a visword index")
    if not OLDEST_FORMAT <= version <= FORMAT_VERSION:
        raise IndexFileError(
            f"{path} has format {version}, and this visword reads format {FORMAT_VERSION}; "
            "upgrade visword to open it"
        )


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a database, which becomes `path` whole or not at all."""
    _refuse_existing(path)
    if not path.parent.is_dir():
        raise IndexFileError(f"the folder {path.parent} does not exist")
    partial = path.with_name(f".visword-{secrets.token_hex(8)}")
    try:
        yield partial
        _refuse_existing(path)
        for suffix in SIDE_FILES:  # a deleted database's log would be replayed onto the new one
            Path(f"{path}{suffix}").unlink(missing_ok=True)
        try:
            os.link(partial, path)  # unlike a rename, never replaces
        except OSError:  # it exists now, or the file system has no links
            _refuse_existing(path)
            partial.rename(path)
        _sync_folder(path.parent)
    except sqlite3.Error as error:
        raise explained(error, path) from error
    except OSError as error:
        raise IndexFileError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for suffix in ("", *SIDE_FILES):
            if os.path.lexists(f"{partial}{suffix}"):
                Path(f"{partial}{suffix}").unlink()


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


def _refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise IndexFileError(f"{path} exists already; open it, or choose another name")


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
