"""Keeping each write-ahead log with its own file, though SQLite pairs them by name alone.

The commits in a log say which file they continue. Its shared memory says nothing, so a note beside
it, `-owner`, holds the inodes of the log and of the file that it is open for.
"""

import logging
import os
import re
import shutil
import sqlite3
import struct
from contextlib import closing, suppress
from pathlib import Path

from visword_storage.file import files, history
from visword_storage.file.history import History
from visword_storage.file.locks import turn_to_write
from visword_storage.file.partial import replacement, sync_folder

SIDE_FILES = ("-shm", "-wal", "-journal", "-owner")  # in the order in which to delete them
# https://sqlite.org/fileformat2.html#the_write_ahead_log
_HEADER = struct.Struct(">8xI4x8s8x")  # the page size and the salt
_FRAME = struct.Struct(">4xI8s8x")  # the file's pages, if the frame ends a commit, and the salt
_NAME = re.compile(re.escape(history.MARK) + b"(.{%d})" % history.NAME_BYTES, re.DOTALL)

logger = logging.getLogger("visword")


def path_of(index: Path) -> Path:
    return Path(f"{index}-wal")


def inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def size(index: Path) -> int:
    try:
        return path_of(index).stat().st_size
    except OSError:
        return 0


def history_without_log(index: Path) -> History | None:
    """None if the file alone cannot tell, as in the middle of a checkpoint."""
    with (
        suppress(sqlite3.Error, UnicodeDecodeError),
        closing(files.connect_without_log(index)) as connection,
    ):
        return history.read(connection)
    return None


def is_usable(index: Path) -> bool:
    """Whether the log and shared memory at this path, if any, are those of the file there."""
    return owner(index) in (None, inode(index)) and _continues(path_of(index), index) is not False


def prepare(index: Path, timeout: float, renew: bool = False) -> None:
    """Leave the file with its own log or none. `renew` the shared memory even if it looks right.

    The caller has the turn to connect.
    """
    if renew or not is_usable(index):
        with turn_to_write(index, timeout):  # a checkpoint may have misled the first look
            if renew or not is_usable(index):
                _clear(index)
    if Path(f"{index}-shm").exists() and not path_of(index).exists():
        remove(index)
    if not size(index):
        _fetch_from_last_path(index, timeout)


def note_owner(index: Path, file: int) -> None:
    """The caller has the turn to connect, and has the log open for the file with this inode."""
    if owner(index) != file:
        _note(index).unlink(missing_ok=True)  # another user's cannot be written, only deleted
        _note(index).write_text(f"{inode(path_of(index))} {file}\n")


def owner(index: Path) -> int | None:
    """The inode of the file that the log was last open for, if that is known."""
    with suppress(OSError, ValueError):
        log, file = map(int, _note(index).read_text().split())
        return file if log == inode(path_of(index)) else None
    return None


def tidy(index: Path, file: int) -> None:
    """Delete what SQLite leaves on closing: our note, and the empty log of a file that has gone."""
    if not path_of(index).exists():
        _note(index).unlink(missing_ok=True)
    elif owner(index) == file != inode(index) and not size(index):
        remove(index)


def vacate(index: Path) -> None:
    """Clear the path for another file. The last may live on under a new name, and need its log."""
    if _commits(path_of(index)) is not None:
        kept = path_of(index).replace(_set_aside(index, owner(index)))
        logger.warning(
            "the log of the file that was at %s is now %s; delete it if that file is gone",
            index,
            kept.name,
        )
    remove(index)


def remove(index: Path) -> None:
    """Connections that have these files open keep them, and so cannot disturb the next ones."""
    for suffix in SIDE_FILES:
        Path(f"{index}{suffix}").unlink(missing_ok=True)


def _note(index: Path) -> Path:
    return Path(f"{index}-owner")


def _set_aside(index: Path, file: int | None) -> Path:
    return Path(f"{index}-wal-{file or 'unknown'}")


def _clear(index: Path) -> None:
    log, last_owner = path_of(index), owner(index)
    continues, same_file = _continues(log, index), last_owner == inode(index)
    if continues or (continues is None and same_file and size(index)):
        Path(f"{index}-shm").unlink(missing_ok=True)
        with replacement(log) as copy:  # whoever still has it open keeps the old one
            shutil.copy(log, copy)
    elif same_file:  # it was overwritten
        remove(index)
    else:
        vacate(index)


def _fetch_from_last_path(index: Path, timeout: float) -> None:
    """A file that was moved after a crash, or while in use, has left its log behind."""
    known, file = history_without_log(index), inode(index)
    last = known and known.path
    if not last or inode(last) == file:
        return
    kept = _set_aside(last, file)
    if owner(last) != file and not os.path.exists(kept):
        return
    with turn_to_write(last, timeout):
        is_in_place = owner(last) == file
        log = path_of(last) if is_in_place else kept
        if _continues(log, index):
            remove(index)
            log.replace(path_of(index))
            sync_folder(index.parent)
        elif not is_in_place or _commits(log) is not None:
            return  # another file's, whose inode this one has inherited
        if is_in_place:
            remove(last)


def _continues(log: Path, index: Path) -> bool | None:
    """Whether the log's commits start at the file's latest or pass it. None if they do not say."""
    known = history_without_log(index) if os.path.exists(log) else None
    names = known and _commits(log)
    return known.latest in names if known and names else None


def _commits(log: Path) -> set[bytes] | None:
    """The names of a log's commits and of their parents, or None if it holds no commit."""
    names, committed = set(), False
    with suppress(FileNotFoundError, struct.error), log.open("rb") as frames:
        page_bytes, salt = _HEADER.unpack(frames.read(_HEADER.size))
        while True:
            pages, frame_salt = _FRAME.unpack(frames.read(_FRAME.size))
            if frame_salt != salt:  # left from before the log was restarted
                break
            committed = committed or pages > 0
            names.update(_NAME.findall(frames.read(min(page_bytes, 1 << 16))))
    return names if committed else None
