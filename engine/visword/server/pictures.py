"""The pixels of indexed images. No other part of the server reads a file."""

import io
import os
from collections.abc import Callable

from PIL import Image

from visword.errors import ImageError, ViswordError
from visword.images.decode import decode
from visword.images.given import File, PictureIn
from visword.images.indexed import ChangedFileError, indexed_picture
from visword.images.thumbnail import thumbnail
from visword.index import Index
from visword.sources.files import Skipped, describe
from visword_storage.catalogue.entries import Entry

LARGEST_AREA = 50_000_000  # pixels of a whole picture that is sent to be looked at
LONGEST_JPEG_SIDE = 65_500


class NoPixelsError(ViswordError):
    """An image is in the index, but the server may not or cannot read its file."""


def original(entry: Entry) -> File | PictureIn:
    """An image's picture, provided that its file is local and still what was indexed."""
    if entry.source is None:
        raise NoPixelsError("the image was put without a file, so only its features are kept")
    if not _is_local(entry.source):
        raise NoPixelsError("the image is at a URL, which the server does not fetch")
    file = describe(entry.source)
    if isinstance(file, Skipped):
        raise NoPixelsError(f"the image's file cannot be read: {file.reason}")
    try:
        if file.bytes == entry.file_bytes:
            return indexed_picture(entry)
    except ChangedFileError:
        pass
    except ImageError as error:
        raise NoPixelsError(f"the image's file cannot be read: {error}") from error
    raise NoPixelsError("the image's file has changed since it was indexed")


def small_copy(index: Index, entry: Entry, side: int) -> bytes:
    return _jpeg(index, entry, lambda picture: thumbnail(picture, side))


def full_copy(index: Index, entry: Entry) -> bytes:
    """It is compressed so lightly that two copies can be told apart by eye."""

    def encode(picture: File | PictureIn) -> bytes:
        whole = Image.fromarray(decode(picture, area=LARGEST_AREA, colour=True).pixels)
        whole.thumbnail((LONGEST_JPEG_SIDE, LONGEST_JPEG_SIDE))
        whole.save(encoded := io.BytesIO(), "JPEG", quality=97, subsampling="4:4:4")
        return encoded.getvalue()

    return _jpeg(index, entry, encode)


def _jpeg(index: Index, entry: Entry, encode: Callable[[File | PictureIn], bytes]) -> bytes:
    """One made from the image's file, or else the one that was stored with it."""
    try:
        return encode(original(entry))
    except NoPixelsError:
        if stored := index.thumbnail(entry.key):
            return stored
        raise


def _is_local(source: str) -> bool:
    """A file, or a member of an archive that is one."""
    in_archive = source.startswith(("zip://", "tar://"))
    return os.path.isabs(source.partition("::")[2] if in_archive else source)
