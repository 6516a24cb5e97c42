"""What lies under the followed folders now, and what has become of files that are not there."""

import functools
import os
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from pathlib import PurePath

from visword.sources.credentials import without_secrets
from visword.sources.exclusion import Patterns, is_system_name
from visword.sources.files import ImageFile, Skipped, Walk, canonical, describe, is_url

# An empty folder that held this many images is taken for a disk that is not mounted.
LEAST_IMAGES_OF_A_DISK = 100
_AWAY = "the folder is empty, as if not mounted, so its images stay; use remove to drop them"


class Survey:
    """One walk of canonical `roots`."""

    def __init__(self, roots: Sequence[str], exclude: Patterns, video: bool = False) -> None:
        self.files: dict[str, ImageFile] = {}  # by source
        self.skipped: list[Skipped] = []
        walk = Walk(exclude, video)
        for found in walk.files(roots):
            if isinstance(found, Skipped):
                self.skipped.append(found)
            else:
                self.files[found.source] = found
        self.passed_over = walk.passed_over.counts
        self._roots = [without_secrets(root) for root in roots]
        self.folders = [*self._roots, *walk.linked]
        self._real_folder = functools.cache(canonical)

    def home(self, source: str) -> str:
        """The name that a source has now: a link may since have taken a folder's place."""
        if source in self.files:
            return source
        if is_url(source):
            member, separator, archive = without_secrets(source).partition("::")
            return member + separator + (archive and self._real_folder(archive))
        folder, name = os.path.split(source)
        path = os.path.join(self._real_folder(folder), name)
        return canonical(path) if os.path.islink(path) else path

    def deleted(self, unseen: Collection[str]) -> set[str]:
        """Those of these sources that were deleted. Folders that seem away are noted as skipped."""
        followed, doubtful = _names(self.folders), _names([item.key for item in self.skipped])
        missing = [
            source
            for source in unseen
            if _is_under(source, followed) and not _is_under(source, doubtful) and _is_gone(source)
        ]
        away = self._empty_roots(missing)
        away += _empty_folders([source for source in missing if not _is_under(source, away)])
        self.skipped += [Skipped(folder, _AWAY) for folder in away]
        return {source for source in missing if not _is_under(source, away)}

    def _empty_roots(self, missing: list[str]) -> list[str]:
        empty = _names(self._roots) & {place for source in missing for place in _places(source)}
        for source in self.files:
            if not empty:
                break
            empty.difference_update(_places(source))
        return sorted(empty)


def _names(folders: list[str]) -> set[str]:
    return {folder.removesuffix("/") if is_url(folder) else folder for folder in folders}


def _is_under(source: str, folders: Container[str]) -> bool:
    return any(place in folders for place in _places(source))


def _places(source: str) -> Iterator[str]:
    """A source and all that holds it. Archive members are named `zip://member::archive`."""
    yield source
    if not is_url(source):
        yield from map(str, PurePath(source).parents)
    elif archive := source.partition("::")[2]:
        yield from _places(archive)
    else:
        yield from (source[:end] for end, letter in enumerate(source) if letter == "/")


def _is_gone(source: str) -> bool:
    """A file that the walk passes over, but that was added by name, is still there."""
    return isinstance(describe(source), Skipped) if is_url(source) else not os.path.lexists(source)


def _empty_folders(missing: list[str]) -> list[str]:
    held = Counter(_nearest_folder(source) for source in missing if not is_url(source))
    large = (folder for folder, count in held.items() if count >= LEAST_IMAGES_OF_A_DISK)
    return [folder for folder in large if all(map(is_system_name, os.listdir(folder)))]


def _nearest_folder(path: str) -> str:
    return next(filter(os.path.isdir, _places(path)), path)
