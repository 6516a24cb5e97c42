"""How files are named, and what a listing of them yields."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from visword.sources.credentials import text_without_secrets, without_secrets

type PathInput = str | os.PathLike[str]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")


@dataclass(frozen=True)
class ImageFile:
    source: str  # a canonical absolute path, or a URL without its password or signature
    bytes: int
    mtime: int  # nanoseconds; for a URL, any 63-bit number that changes when the object does
    key: str = ""  # the source, unless one is given
    metadata: dict[str, Any] | None = None  # None if none was given
    address: str = field(default="", repr=False, compare=False)  # the source as given, to read

    def __post_init__(self) -> None:
        if not self.address:
            object.__setattr__(self, "address", self.source)
            object.__setattr__(self, "source", without_secrets(self.source))
        if not self.key:
            object.__setattr__(self, "key", self.source)


@dataclass(frozen=True)
class Skipped:
    key: str
    reason: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", without_secrets(self.key))
        object.__setattr__(self, "reason", text_without_secrets(self.reason))


def is_url(source: object) -> bool:
    return isinstance(source, str) and _URL.match(source) is not None


def canonical(path: PathInput) -> str:
    """A path made absolute, with symbolic links resolved, or a URL as it is. It need not exist."""
    name = os.fsdecode(path)
    try:
        if name.startswith("file://"):
            return os.path.realpath(Path.from_uri(name))
        return name if is_url(name) else os.path.realpath(name)
    except ValueError:  # no file can have this name, which reading it will report
        return name


def file_key(path: PathInput) -> str:
    """The key that a file gets, unless one is chosen for it."""
    return without_secrets(canonical(path))
