"""The pixels behind an index's entry."""

from typing import Protocol

from visword.errors import ImageError
from visword.images.given import File, PictureIn
from visword.sources.digests import digest_of, digest_of_file
from visword.sources.files import Skipped, describe, is_url, read_file
from visword_storage.catalogue.entries import Entry


class ChangedFileError(ImageError):
    """The file is no longer the one that was indexed."""


class Placed(Protocol):
    """An entry or a hit."""

    @property
    def page(self) -> int | None: ...
    @property
    def time(self) -> float | None: ...


def picture_in(file: File, found: Placed) -> File | PictureIn:
    """The picture that an entry or a hit stands for, given its file."""
    is_whole_file = found.page is None and found.time is None
    return file if is_whole_file else PictureIn(file, found.page, found.time)


def indexed_picture(entry: Entry) -> File | PictureIn:
    """The entry's picture, provided that its file is still the one that was indexed.

    A local book or film is not read whole for one picture, if its size and time are the same.
    """
    if entry.source is None:
        raise ImageError("the image was put without a file")
    file: File
    if is_url(entry.source) or (entry.page is None and entry.time is None):
        file = read_file(entry.source)
        is_same = digest_of(file) == entry.digest
    else:
        file, now = entry.source, describe(entry.source)
        if isinstance(now, Skipped):
            raise ImageError(now.reason)
        is_untouched = (now.bytes, now.mtime) == (entry.file_bytes, entry.mtime)
        is_same = is_untouched or digest_of_file(entry.source) == entry.digest
    if not is_same:
        raise ChangedFileError(f"{entry.source} has changed since it was added; add it again")
    return picture_in(file, entry)
