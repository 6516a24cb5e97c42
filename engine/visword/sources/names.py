"""How files are named, and what a listing of them yields."""

import os
import re
from dataclasses import dataclass
from typing import Any

type PathInput = str | os.PathLike[str]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


@dataclass(frozen=True)
class ImageFile:
    source: str  # a canonical absolute path, or a URL
    bytes: int
    mtime: int  # nanoseconds; for a URL, any 63-bit number that changes when the object does
    key: str = ""  # the source, unless one is given
    metadata: dict[str, Any] | None = None  # None if none was given

    def __post_init__(self) -> None:
        if not self.key:
            object.__setattr__(self, "key", self.source)


@dataclass(frozen=True)
class Skipped:
    key: str
    reason: str


def is_url(source: object) -> bool:
    return isinstance(source, str) and _URL.match(source) is not None


def canonical(path: PathInput) -> str:
    """The key of a file: absolute, with symbolic links resolved. It need not exist."""
    name = os.fsdecode(path).removeprefix("file://")
    try:
        return name if is_url(name) else os.path.realpath(name)
    except ValueError:  # no file can have this name, which reading it will report
        return name
