"""The formats that Pillow reads: stills, and the frames of animations."""

import itertools
import pkgutil
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image

from visword.images import deep_colour
from visword.images.document import (
    Canvas,
    Document,
    Edges,
    Pixels,
    Place,
    Span,
    no_page,
    page_index,
)
from visword.images.limits import (
    MAX_PIXELS,
    check_pages,
    check_size,
    pillow_allows,
    turn_for_memory,
)
from visword.images.shots import DistinctFrames
from visword.images.tones import Box
from visword.sources.formats import Format

ORIENTATION = ExifTags.Base.Orientation
_MULTI_PICTURE_ENTRIES = 0xB002
_MOTION_MARKS = (b'MotionPhoto="1"', b"MotionPhoto>1", b'MicroVideo="1"', b"MotionPhoto_Data")
_MULTI_FRAME = "Multi-Frame"


def orientation_of(image: Image.Image) -> int:
    """The turn that browsers make: by EXIF, but not in WebP, and never by XMP."""
    if image.format == "WEBP":
        return 1
    try:
        tags = Image.Exif()
        tags.load(image.info.get("exif", b""))
        return int(tags.get(ORIENTATION, 1))
    except Exception:  # viewers show a picture whose EXIF is damaged
        return 1


def read_header(stream: BinaryIO, reader: str) -> Any:
    with pillow_allows(MAX_PIXELS):  # readers check the size as they parse the header
        return pkgutil.resolve_name(reader)(stream)


class Jpeg(Canvas):
    """libjpeg can skip the colour, and decode straight to 1/2, 1/4 or 1/8 of the size."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.header = self._unread = self._open()
        self.size, self.orientation = self.header.size, orientation_of(self.header)
        check_size(*self.size)

    def _open(self) -> Any:
        self._stream.seek(0)
        return read_header(self._stream, "PIL.JpegImagePlugin:JpegImageFile")

    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        image, self._unread = self._unread or self._open(), None
        width, height = self.size
        drafted = image.draft(mode, (max(1, int(width * scale)), max(1, int(height * scale))))
        shrunk = drafted[1][2] / width if drafted else 1.0
        image.load()
        left, top, right, bottom = (edge * shrunk for edge in box)
        return image, (left, top, right, bottom)


class JpegFile(Document):
    kind = "JPEG"

    def __init__(self, stream: BinaryIO) -> None:
        super().__init__()
        self._stream, self._canvas = stream, Jpeg(stream)

    def at(self, place: Place) -> Canvas:
        if index := page_index(place):
            raise no_page(index)
        header = self._canvas.header
        pixels = header.width * header.height
        self._cleanup.close()
        self._cleanup.enter_context(pillow_allows(pixels))
        if "progressive" in header.info:  # others shrink as they are read
            self._cleanup.enter_context(turn_for_memory(pixels))
        return self._canvas

    def holds_more(self) -> bool:
        """A stereo pair or a motion photo. A preview or a gain map is no other picture."""
        self._stream.seek(0)
        content = self._stream.read()
        if any(mark in content for mark in _MOTION_MARKS):
            return True
        if "mp" not in self._canvas.header.info:
            return False
        self._stream.seek(0)
        with pillow_allows(MAX_PIXELS), Image.open(self._stream, formats=["JPEG"]) as image:
            parts = getattr(image, "mpinfo", {}).get(_MULTI_PICTURE_ENTRIES, [])
        return any(_MULTI_FRAME in part["Attribute"]["MPType"] for part in parts)


class Still(Document):
    """A file that viewers show as one picture."""

    def __init__(self, stream: BinaryIO, found: Format) -> None:
        super().__init__()
        self.kind, self._stream = found.name, stream
        self._image = read_header(stream, found.reader)
        self._orientation = orientation_of(self._image)  # browsers ignore EXIF after the pixels

    def at(self, place: Place) -> Canvas:
        if index := page_index(place):
            raise no_page(index)
        return self._current()

    def holds_more(self) -> bool:
        if self.kind == "ICO":
            return len(self._image.info["sizes"]) > 1
        return self.kind in ("PSD", "DDS") or getattr(self._image, "is_animated", False)

    def _current(self) -> Canvas:
        check_size(*self._image.size)
        pixels = self._image.width * self._image.height
        self._cleanup.close()
        self._cleanup.enter_context(pillow_allows(pixels))
        self._cleanup.enter_context(turn_for_memory(pixels))
        return Pixels(deep_colour.load(self._image, self._stream), self._orientation)


class Animation(Still):
    """A page is a frame's number. Each frame builds on the last, so one worker reads them all."""

    def at(self, place: Place) -> Canvas:
        index = page_index(place)
        if index and not self._seek(index):
            raise no_page(index)
        return self._current()

    def spans(self) -> list[Span]:
        if not self._image.is_animated:
            return []
        check_pages(self._image.n_frames, "frames")
        return [Span()]

    def pictures(self, span: Span) -> Iterator[tuple[Place, Canvas]]:
        seen = DistinctFrames()
        for index in itertools.takewhile(self._seek, itertools.count()):
            canvas = self._current()
            if seen.add(self._image):
                yield Place(page=index + 1), canvas

    def _seek(self, index: int) -> bool:
        with suppress(EOFError), pillow_allows(self._image.width * self._image.height):
            self._image.seek(index)
            return True
        return False
