"""The pages of a TIFF, without the previews, reduced copies and masks that lie among them."""

import itertools
from collections.abc import Iterator
from typing import BinaryIO

from PIL import ExifTags
from PIL.TiffImagePlugin import ImageFileDirectory_v2 as Tags

from visword.errors import ImageError
from visword.images.document import Canvas, Place, Span, no_page, page_index, page_spans
from visword.images.failures import decoding
from visword.images.limits import check_pages
from visword.images.raster import ORIENTATION, Still

_REDUCED_OR_MASK = 0b101  # of NewSubfileType
_PHOTOSHOP_LAYERS = 37724


def directories(stream: BinaryIO) -> Iterator[Tags]:
    """The tags of each of Pillow's frames. Seeking would raise at samples that it cannot read."""
    stream.seek(0)
    header = stream.read(8)
    if b"+" in header[2:4]:  # BigTIFF
        header += stream.read(8)
    position, seen = Tags(header).next, set[int]()
    while position and position not in seen:
        seen.add(position)
        check_pages(len(seen))
        tags = Tags(header)
        stream.seek(position)
        tags.load(stream)
        if not tags:
            raise ImageError("the TIFF is damaged or cut off")
        position = tags.next
        yield tags


def is_page(tags: Tags) -> bool:
    return not tags.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_OR_MASK


class Tiff(Still):
    def at(self, place: Place) -> Canvas:
        if (index := page_index(place)) >= 0:
            for frame in itertools.islice(self._page_frames(), index, None):
                return self._page(frame)
        raise no_page(index)

    def spans(self) -> list[Span]:
        count = sum(1 for _ in self._page_frames())
        return page_spans(count) if count > 1 else []

    def pictures(self, span: Span) -> Iterator[tuple[Place, Canvas]]:
        for index, frame in itertools.islice(enumerate(self._page_frames()), *span):
            try:
                with decoding(self.kind):
                    canvas = self._page(frame)
            except ImageError as error:
                raise ImageError(f"page {index + 1}: {error}") from error
            yield Place(page=index + 1), canvas

    def holds_more(self) -> bool:
        return _PHOTOSHOP_LAYERS in self._image.tag_v2 or bool(self.spans())

    def _page_frames(self) -> Iterator[int]:
        """A file of nothing but previews shows its first."""
        frames = (frame for frame, tags in enumerate(directories(self._stream)) if is_page(tags))
        yield next(frames, 0)
        yield from frames

    def _page(self, frame: int) -> Canvas:
        self._image.seek(frame)
        # Pillow turns a TIFF as it loads it, and by XMP if there is no tag.
        self._image.getexif()[ORIENTATION] = self._image.tag_v2.get(ORIENTATION, 1)
        return self._current()
