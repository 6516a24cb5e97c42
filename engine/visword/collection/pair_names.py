"""How a pair list names images: by their paths under the folder that COLMAP or hloc is given."""

import os
from collections.abc import Iterable
from pathlib import PurePath

from visword.errors import OptionError
from visword.sources.names import is_url
from visword_storage.catalogue.entries import Entry


def names(entries: Iterable[Entry], root: str | None) -> dict[str, str]:
    """By key: the file's path under the root, or the key of an image that has no local file.

    With no root, it is the deepest folder that holds all the files. A file is named once, by its
    first picture.
    """
    files = {entry.key: _local_file(entry) for entry in entries if entry.parent is None}
    local = set(filter(None, files.values()))
    if root is None:
        folders = {os.path.dirname(file) for file in local}
        root, shown = os.path.commonpath(folders) if folders else "", {}
    else:
        shown = _as_shown(root, local)
    keys: dict[str, str] = {}
    for key, file in files.items():
        name = _relative(shown.get(file, file), root) if file else key
        if name.split() != [name] or name.startswith("#") or not name.isprintable():
            raise OptionError(
                f"a pair list cannot hold the name {name!r}: names there are split at spaces, "
                "must be printable, and must not start with #; rename the file"
            )
        keys.setdefault(name, key)  # one file may be indexed under two keys
    return {key: name for name, key in keys.items()}


def _local_file(entry: Entry) -> str | None:
    return None if entry.source is None or is_url(entry.source) else entry.source


def _relative(file: str, root: str) -> str:
    start = os.path.join(root, "")
    if not file.startswith(start):
        raise OptionError(f"{file!r} is not under the root {root!r}, and no link there leads to it")
    return PurePath(file.removeprefix(start)).as_posix()


def _as_shown(root: str, files: set[str]) -> dict[str, str]:
    """Where links under the root show these files. An index knows only where they really are.

    A file that lies under the root keeps its own path, unless that is in a hidden folder, where
    tools such as git-annex keep what their links lead to.
    """
    start = os.path.join(root, "")
    wanted = {file for file in files if not _lies_in_view(file, start)}
    shown: dict[str, str] = {}
    pending, seen = [(root, root)], set()  # each folder as it is shown, and as it really is
    while pending and wanted:
        folder, real_folder = pending.pop()
        if real_folder in seen:
            continue
        seen.add(real_folder)
        for entry in _listed(real_folder):
            path = os.path.join(folder, entry.name)
            real = os.path.realpath(entry.path) if entry.is_symlink() else entry.path
            if real in wanted:
                wanted.remove(real)
                shown[real] = path
            elif not entry.name.startswith(".") and os.path.isdir(real):
                pending.append((path, real))
    return shown


def _lies_in_view(file: str, start: str) -> bool:
    return file.startswith(start) and f"{os.sep}." not in file[len(start) - 1 :]


def _listed(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:  # then no name can come from it
        return []
