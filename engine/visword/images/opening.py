"""From anything that is an image to the reader of its format, and to one picture of it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from visword.errors import ImageError, MissingExtraError
from visword.images import raster, tiff
from visword.images.document import Canvas, Document, Pixels, Place
from visword.images.failures import decoding
from visword.images.given import File, PictureIn, file_or_pixels, stream_of
from visword.images.jpeg_xl import JpegXl
from visword.images.limits import pillow_allows
from visword.images.raw import Raw, UnknownCameraError, may_be_raw
from visword.images.video import Video
from visword.sources import formats

type ImageInput = File | IO[bytes] | Image.Image | np.ndarray | PictureIn | Canvas


@contextmanager
def opened(image: ImageInput) -> Iterator[Canvas]:
    """One picture. Whatever a decoder raises inside the block becomes an ImageError."""
    place = Place()
    if isinstance(image, PictureIn):
        place, image = Place(image.page, image.time), image.file
    given = image if isinstance(image, Canvas) else file_or_pixels(image)
    if isinstance(given, Canvas):
        with decoding("image"):
            yield given
    elif isinstance(given, Image.Image):
        with decoding(given.format or "PIL"), pillow_allows(given.width * given.height):
            yield Pixels(given, raster.orientation_of(given))
    else:
        with open_document(given) as document, decoding(document.kind):
            yield document.at(place)


@contextmanager
def open_document(file: File) -> Iterator[Document]:
    """The file's reader. Calls to it belong inside `decoding`."""
    with stream_of(file) as stream:
        with decoding("image"):
            head = stream.read(formats.HEAD_BYTES)
            stream.seek(0)
        found = formats.identify(head, formats.FORMATS + formats.VIDEO_FORMATS)
        if found is None:
            raise ImageError("not an image in a supported format" if head else "the file is empty")
        try:
            with decoding(found.name):
                document = _reader(stream, found)
        except MissingExtraError as error:  # it costs only this file
            raise ImageError(f"{found.name}: {error}") from error
        with closing(document):
            yield document


def _reader(stream: BinaryIO, found: formats.Format) -> Document:
    if found.name == "JPEG":
        return raster.JpegFile(stream)
    if found.name in formats.ANIMATED:
        return raster.Animation(stream, found)
    if found.name == "TIFF":
        return _tiff_or_raw(stream, found)
    if found is formats.RAW:
        return Raw(stream)
    if found is formats.JPEG_XL:
        return JpegXl(stream)
    if found is formats.PDF:
        from visword.images.pdf import Pdf

        return Pdf(stream)
    return Video(stream, found) if found in formats.VIDEO_FORMATS else raster.Still(stream, found)


def _tiff_or_raw(stream: BinaryIO, found: formats.Format) -> Document:
    """All that Pillow finds in a raw file is a small preview, so that is no fallback."""
    tags = next(tiff.directories(stream))
    if may_be_raw(tags):
        try:
            return Raw(stream)
        except UnknownCameraError:
            if ExifTags.Base.DNGVersion in tags or not tiff.is_page(tags):  # else a scanner's
                raise
    stream.seek(0)
    return tiff.Tiff(stream, found)
