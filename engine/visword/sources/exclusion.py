"""The files and folders that a walk leaves out: the user's patterns, and the system's own."""

import glob
import os
import re
from collections.abc import Iterable

from visword.errors import OptionError

type Patterns = str | Iterable[str]

# Bins, previews and bookkeeping of macOS, Windows, Linux desktops and file servers.
_SYSTEM_NAME = re.compile(
    r"\._.*|\.DS_Store|\.localized|\.AppleDouble|\.Trash(es|-\d+)?|\.Spotlight-V100|\.fseventsd"
    r"|\.TemporaryItems|\.DocumentRevisions-V100|\.VolumeIcon\.icns|\.metadata_never_index|__MACOSX"
    r"|(eh)?thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information"
    r"|lost\+found|\.directory|\.thumbnails|\.(git)?keep|@eaDir|[#@]recycle",
    re.IGNORECASE | re.DOTALL,
)


def is_system_name(name: str) -> bool:
    return _SYSTEM_NAME.fullmatch(name) is not None


class Exclusion:
    """Glob patterns, each of which matches the end of a path in whole names, in any case."""

    def __init__(self, patterns: Patterns = ()) -> None:
        many = isinstance(patterns, Iterable) and not isinstance(patterns, str)
        expressions = [_expression(pattern) for pattern in (patterns if many else [patterns])]
        self._any = re.compile("|".join(expressions), re.IGNORECASE) if expressions else None

    def covers(self, path: str) -> bool:
        return bool(self._any and self._any.match(path.replace(os.sep, "/").lstrip("/")))

    def covers_member(self, name: str) -> bool:
        """For flat listings, as of an archive, where no walk passes through the folders above."""
        parts = name.split("/")
        above = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
        return any(map(is_system_name, parts)) or any(map(self.covers, above))


def _expression(pattern: object) -> str:
    typed = os.fspath(pattern) if isinstance(pattern, os.PathLike) else pattern
    if not isinstance(typed, str) or not typed.strip("/"):
        raise OptionError(f"exclude takes patterns such as '*.png' or 'drafts', not {pattern!r}")
    ending = typed.replace(os.sep, "/").removeprefix("./").strip("/")
    return glob.translate(f"**/{ending}", recursive=True, include_hidden=True, seps="/")
