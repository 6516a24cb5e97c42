"""Finding image files under paths and URLs, and reading them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from operator import attrgetter

from visword.errors import ImageError, OptionError
from visword.sources import remote
from visword.sources.disk import MAX_BYTES, cause, check_bytes, open_regular, require_regular
from visword.sources.exclusion import Exclusion, Patterns, is_system_name
from visword.sources.formats import (
    HEAD_BYTES,
    identify,
    is_image_name,
    is_read_in_parts,
    is_video_name,
)
from visword.sources.names import ImageFile, PathInput, Skipped, canonical, is_url
from visword.sources.passed_over import PassedOver

__all__ = [
    "MAX_BYTES",
    "ImageFile",
    "PathInput",
    "Skipped",
    "Walk",
    "canonical",
    "content_or_path",
    "describe",
    "find_files",
    "is_url",
    "read_file",
    "read_head",
]


def find_files(
    paths: PathInput | Iterable[PathInput | ImageFile | Skipped],
    exclude: Patterns = (),
    video: bool = False,
) -> Iterator[ImageFile | Skipped]:
    """Each file named, and each image in the folders and archives named, once and lazily."""
    return Walk(exclude, video).files(paths)


def describe(source: str) -> ImageFile | Skipped:
    """The one file at a canonical path or URL."""
    if is_url(source):
        return remote.describe(source)
    if _is_live_database(source):
        return Skipped(source, "an open database, not an image")
    return _describe_local(source)


def read_file(source: str) -> bytes:
    """The content of a local file or a URL, up to MAX_BYTES. Safe in any thread or process."""
    source = canonical(source) if source.startswith("file://") else source
    if is_url(source):
        return remote.read(source)
    with open_regular(source) as stream:
        try:
            check_bytes(os.fstat(stream.fileno()).st_size)
            return stream.read()
        except OSError as error:
            raise ImageError(cause(error)) from error


def content_or_path(file: ImageFile) -> bytes | str:
    """A file's content, or the path of a local one that is better read a part at a time."""
    if not is_url(file.source) and is_read_in_parts(read_head(file.source)):
        return file.source
    return read_file(file.address)


def read_head(source: str) -> bytes:
    """The first HEAD_BYTES of a local file."""
    with open_regular(source) as stream:
        try:
            return stream.read(HEAD_BYTES)
        except OSError as error:
            raise ImageError(cause(error)) from error


class Walk:
    """Remembers folders rather than their files, so a million files cost little memory."""

    def __init__(self, exclude: Patterns = (), video: bool = False) -> None:
        self.passed_over = PassedOver(video)
        self.linked: list[str] = []  # the folders that links have led to
        self._exclusion = Exclusion(exclude)
        self._folders: set[str] = set()
        self._singles: set[str] = set()  # URLs, and files that were named or reached by a link

    def files(
        self, paths: PathInput | Iterable[PathInput | ImageFile | Skipped]
    ) -> Iterator[ImageFile | Skipped]:
        one = isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable)
        for found in self._listed([paths] if one else paths):  # type: ignore[arg-type]
            if isinstance(found, ImageFile) and self._is_unwanted_video(found):
                yield Skipped(
                    found.key, "a video, which only add and sync read, with video=True or --video"
                )
            else:
                yield found

    def _is_unwanted_video(self, file: ImageFile) -> bool:
        if self.passed_over.video or is_video_name(_base_name(file.source)) is False:
            return False
        return is_url(file.source) or not _starts_as_image(file.source)

    def _listed(self, given: Iterable[object]) -> Iterator[ImageFile | Skipped]:
        for path in given:
            if isinstance(path, Skipped):
                yield path
            elif isinstance(path, ImageFile):
                if not self._exclusion.covers(path.source):
                    yield path
            elif not isinstance(path, str | os.PathLike):
                raise OptionError(f"expected a path or a URL, not {type(path).__name__}")
            elif path == "":  # an unset shell variable must not mean the working folder
                yield Skipped("", "the path is empty")
            elif not self._exclusion.covers(source := canonical(path)):
                yield from self._named(source)

    def _named(self, source: str) -> Iterator[ImageFile | Skipped]:
        if not is_url(source) and os.path.isdir(source):
            yield from self._tree(source)
        elif is_url(source) or remote.is_archive(source):
            for found in remote.find(source, self._exclusion, self.passed_over):
                if found.key not in self._singles:
                    self._singles.add(found.key)
                    yield found
        else:
            yield from self._single(source)

    def _single(self, source: str) -> Iterator[ImageFile | Skipped]:
        folder, name = os.path.split(source)
        in_walked_folder = folder in self._folders and os.path.exists(source)
        walked = in_walked_folder and _is_wanted(name, source, PassedOver(self.passed_over.video))
        if not walked and source not in self._singles:
            self._singles.add(source)
            yield describe(source)

    def _tree(self, root: str) -> Iterator[ImageFile | Skipped]:
        pending = [root]
        while pending:
            folder = pending.pop()
            if folder in self._folders:
                continue
            try:
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=attrgetter("name"))
            except OSError as error:
                yield Skipped(folder, f"cannot list the folder: {cause(error)}")
                continue
            self._folders.add(folder)
            inner = []
            for entry in entries:
                if is_system_name(entry.name) or self._exclusion.covers(entry.path):
                    continue
                if entry.is_symlink():
                    target = canonical(entry.path)
                    if os.path.isdir(target):
                        inner.append(target)
                        self.linked.append(target)
                    elif _may_be_lost_folder(entry.name, target) or self._takes(entry, target):
                        yield from self._single(target)
                elif entry.is_dir():
                    inner.append(entry.path)
                elif entry.path not in self._singles and self._takes(entry, entry.path):
                    yield _describe_local(entry.path)
            pending.extend(reversed(inner))

    def _takes(self, entry: os.DirEntry[str], source: str) -> bool:
        return _is_wanted(entry.name, source, self.passed_over)


def _base_name(source: str) -> str:
    """Of a file, an object, or a member of an archive."""
    return os.path.basename(source.partition("::")[0] if is_url(source) else source)


def _describe_local(source: str) -> ImageFile | Skipped:
    try:
        status = os.stat(source)
        require_regular(status)
    except (OSError, ValueError, ImageError) as error:
        return Skipped(source, cause(error))
    return ImageFile(source, status.st_size, status.st_mtime_ns, source)


def _is_wanted(name: str, source: str, others: PassedOver) -> bool:
    by_name = is_image_name(name)
    if by_name is not None:
        return by_name
    if _is_live_database(source):
        return False
    return _starts_as_image(source) or others.takes(name, partial(read_head, source))


def _starts_as_image(source: str) -> bool:
    try:
        return identify(read_head(source)) is not None
    except ImageError:
        return False


def _may_be_lost_folder(link_name: str, target: str) -> bool:
    """A link to a disk that is not mounted is reported, so that its images do not seem deleted."""
    return "." not in link_name and not os.path.exists(target)


def _is_live_database(source: str) -> bool:
    """An index may lie among its images, and closing its file would drop this process's locks."""
    return os.path.exists(re.sub(r"-(shm|wal|owner)\Z", "", source) + "-shm")
