"""A picture's pixels in about 2 KB: its palette, and then a small JPEG."""

import functools
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from visword.features import sketch_palette
from visword.features.colours import colour_copy
from visword.images.decode import Picture

COLUMN = "sketch"  # its name in the catalogue
AREA = 96 * 96  # pixels of grey; the colour has a quarter as many
MOST_BYTES = 2100
LEAST_SIDE = 8

# One step for all frequencies keeps the most for correlation. The finest that fits is used.
_QUANTIZER_STEPS = (12, 20, 32, 48, 80, 128, 255)


@dataclass(frozen=True)
class Sketch:
    """All of a `Picture`, upright. Its sides depend on the aspect ratio alone: see `size_for`."""

    data: bytes  # as stored

    @classmethod
    def of(cls, picture: Picture) -> Sketch:
        """The colours come from the picture's pixels, or if those are grey, from its sample."""
        colours = colour_copy(picture, size_for(*picture.region[2:]))
        palette = sketch_palette.pack(colours)
        for step in _QUANTIZER_STEPS:
            data = palette + _as_jpeg(colours, step)
            if len(data) <= MOST_BYTES:
                break
        return cls(data)

    def __reduce__(self) -> tuple:
        return Sketch, (self.data,)  # without what has been decoded

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        """(h, w, 3) uint8 RGB."""
        import cv2

        jpeg = np.frombuffer(self.data, np.uint8, offset=sketch_palette.BYTES)
        pixels = cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB)
        assert pixels is not None
        return pixels

    @functools.cached_property
    def grey(self) -> np.ndarray:
        """(h, w) uint8."""
        import cv2

        return cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY)

    @property
    def palette(self) -> bytes:
        """The picture's main colours, which need no decoding."""
        return self.data[: sketch_palette.BYTES]

    def colour_similarities(self, others: Sequence[Sketch | None]) -> np.ndarray:
        """How alike the palettes are, from 0 to 1. NaN where either is grey or missing."""
        palettes = [other.palette if other else sketch_palette.GREY for other in others]
        return sketch_palette.similarities(self.palette, palettes)


def size_for(width: float, height: float) -> tuple[int, int]:
    """The width and height of the sketch of a picture of this shape."""
    longest = AREA // LEAST_SIDE
    across = min(max(math.sqrt(AREA * width / height), LEAST_SIDE), longest)
    return round(across), round(AREA / across)


def _as_jpeg(pixels: np.ndarray, step: int) -> bytes:
    encoded = io.BytesIO()
    table = [min(step, 16)] + [step] * 63  # the mean of a block stays accurate
    Image.fromarray(pixels).save(encoded, "JPEG", qtables=[table], subsampling=2, optimize=True)
    return encoded.getvalue()
