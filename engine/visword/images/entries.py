"""What a listing of files yields."""

import re
from dataclasses import dataclass
from typing import Any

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
