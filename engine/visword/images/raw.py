"""Camera raw files, through LibRaw: the camera's own preview if it will do, or else the sensor."""

import io
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image, TiffImagePlugin

from visword.errors import ImageError
from visword.images.document import Canvas, Document, Edges, Pixels, Place, no_page, page_index
from visword.images.limits import check_size, turn_for_memory
from visword.images.raster import Jpeg
from visword.images.tones import Box
from visword.sources.disk import check_bytes

ASPECT_TOLERANCE = 0.03  # a preview that differs by more is cropped, or has black bars

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # by LibRaw's flip
_SENSOR_SAMPLES = (32803, 34892)  # photometric interpretations: a colour filter array; linear raw
_PENTAX_COMPRESSION = 65535


def may_be_raw(tags: TiffImagePlugin.ImageFileDirectory_v2) -> bool:
    """Whether the first tags of a file that starts as a TIFF are those of a sensor's data."""
    names = ExifTags.Base
    return (
        names.DNGVersion in tags
        or tags.get(names.PhotometricInterpretation) in _SENSOR_SAMPLES
        or tags.get(names.Compression) == _PENTAX_COMPRESSION
        or (names.Make in tags and (names.SubIFDs in tags or names.ImageWidth not in tags))
    )


class UnknownCameraError(ImageError):
    """LibRaw finds no sensor's data that it knows."""


class Raw(Document, Canvas):
    kind = "camera raw"

    def __init__(self, stream: BinaryIO) -> None:
        import rawpy

        super().__init__()
        self._rawpy = rawpy
        check_bytes(stream.seek(0, io.SEEK_END))
        stream.seek(0)
        try:
            self._raw = self._cleanup.enter_context(rawpy.imread(stream))
        except rawpy.LibRawError as error:
            raise UnknownCameraError(
                "the camera raw file is damaged, or of a camera that LibRaw does not know"
            ) from error
        sizes = self._raw.sizes
        self.size, self.orientation = (sizes.width, sizes.height), _ORIENTATIONS[sizes.flip & 7]
        check_size(*self.size)

    def at(self, place: Place) -> Canvas:
        if index := page_index(place):
            raise no_page(index)
        return self

    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        source = self._preview()
        wanted_width = min(scale, 1) * self.size[0] * (1 - ASPECT_TOLERANCE)
        if source is None or source.size[0] < wanted_width:
            source = self._developed(half_size=scale <= 0.5)
        across, down = source.size[0] / self.size[0], source.size[1] / self.size[1]
        left, top = int(box[0] * across), int(box[1] * down)
        right, bottom = max(round(box[2] * across), left + 1), max(round(box[3] * down), top + 1)
        return source.paint((left, top, right, bottom), scale / across, mode)

    def _preview(self) -> Canvas | None:
        """The embedded picture, if it shows what the sensor does. It is stored unturned too."""
        with suppress(self._rawpy.LibRawNonFatalError, OSError, SyntaxError):
            embedded: Any = self._raw.extract_thumb().data
            is_jpeg = isinstance(embedded, bytes)
            found = Jpeg(io.BytesIO(embedded)) if is_jpeg else Pixels(Image.fromarray(embedded))
            stretch = found.size[0] * self.size[1] / (found.size[1] * self.size[0])
            if abs(stretch - 1) <= ASPECT_TOLERANCE:
                return found
        return None

    def _developed(self, half_size: bool) -> Canvas:
        try:
            with turn_for_memory(self.size[0] * self.size[1]):
                pixels = self._raw.postprocess(half_size=half_size, use_camera_wb=True, user_flip=0)
        except self._rawpy.LibRawError as error:
            raise ImageError("the sensor's data is cut off, damaged or of a new kind") from error
        return Pixels(Image.fromarray(pixels.squeeze()))
