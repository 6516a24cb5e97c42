"""Opening a local file without hanging on a pipe or a device."""

import os
import stat
from typing import BinaryIO

from visword.errors import ImageError
from visword.sources.credentials import text_without_secrets

MAX_BYTES = 1 << 30


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"the file is too large: the limit is {MAX_BYTES >> 20:,} MiB")


def cause(error: BaseException) -> str:
    """What went wrong, without the path: whoever reports it knows which file it was."""
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, OSError) and isinstance(error.strerror, str):
        return error.strerror.lower()
    return text_without_secrets(str(error)) or type(error).__name__


def require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ImageError("a folder, not a file")
    if not stat.S_ISREG(status.st_mode):
        raise ImageError("a pipe, socket or device, not a regular file")


def open_regular(path: str | os.PathLike[str]) -> BinaryIO:
    """Open a regular file for reading, or raise ImageError."""
    try:
        require_regular(os.stat(path))
        return open(path, "rb")
    except (OSError, ValueError) as error:
        raise ImageError(cause(error)) from error
