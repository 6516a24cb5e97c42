"""Pixels as a viewer shows them, cropped and resized with as little decoding as will do."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from visword.errors import OptionError
from visword.images.document import Edges, scaled_size
from visword.images.isolation import isolated
from visword.images.limits import MAX_PIXELS
from visword.images.opening import ImageInput, opened
from visword.images.tones import Box, flatten

__all__ = ["MAX_PIXELS", "ImageInput", "Picture", "Region", "checked_region", "decode"]

type Region = tuple[float, float, float, float]
"""x, y, width and height, in pixels of the full-size picture as a viewer shows it."""

type Area = int | Callable[[float, float], int | None] | None
"""Pixels, or a function that gives them for a width and height. None is the full size."""

# EXIF orientation: whether a viewer swaps the stored axes, and then reverses x, and y.
_TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_UPRIGHT = (False, False, False)
_SAMPLE_AREA = 160 * 160
_ALIASING_SHRINKAGE = 1.5  # from here, pixels must be averaged and not just interpolated
_MOST_QUICK_SHRINKAGE = 4  # from here, Pillow is quicker, and copies less


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # uint8, (h, w) grey or (h, w, 3) RGB
    size: tuple[int, int]  # width and height of the full picture
    region: Region  # the part of the full picture that `pixels` shows, in whole pixels
    sample: np.ndarray | None = None  # uint8 RGB: a sparse grid of that part's own pixels


@isolated
def decode(
    image: ImageInput,
    *,
    area: Area = None,
    enlarge: float = 1.0,
    region: Region | None = None,
    colour: bool = False,
    sample: bool = False,
    quick: bool = False,
) -> Picture:
    """Crop to `region`, then resize to about `area` pixels, enlarging at most `enlarge` times.

    `sample` adds rough colours to grey pixels, for far less than `colour` costs. `quick` resizes
    with OpenCV, and takes grey from the colours. Without it the pixels are exactly those that
    indexes of format 1 were made from.
    A str is a local path, never a URL. Raises ImageError, or OptionError for a bad region.
    """
    mode = "RGB" if colour else "L"
    with opened(image) as canvas:
        swap, reverse_x, reverse_y = _TURNS.get(canvas.orientation, _UPRIGHT)
        width, height = canvas.size[::-1] if swap else canvas.size
        left, top, right, bottom = _whole_pixels(region, width, height)
        shown = _as_region((left, top, right, bottom))
        if reverse_x:
            left, right = width - right, width - left
        if reverse_y:
            top, bottom = height - bottom, height - top
        box = (top, left, bottom, right) if swap else (left, top, right, bottom)
        scale = _scale(*shown[2:], area, enlarge)
        painted, edges = canvas.paint(box, scale, "RGB" if quick else mode)
        pixels = _resized(painted, edges, scaled_size(box, scale), mode, quick)
        if sample and not quick and painted.mode == "L":  # the colour may have been skipped
            painted, edges = canvas.paint(box, _scale(*shown[2:], _SAMPLE_AREA, 1), "RGB")
        colours = _sampled(painted, edges) if sample else None

    def upright(unturned: Image.Image | np.ndarray) -> np.ndarray:
        rows = np.asarray(unturned).swapaxes(0, 1) if swap else np.asarray(unturned)
        return rows[:: -1 if reverse_y else 1, :: -1 if reverse_x else 1].copy()

    return Picture(upright(pixels), (width, height), shown, upright(colours) if colours else None)


def checked_region(region: Region, size: tuple[int, int]) -> Region:
    """The region as `decode` would take it from a picture of this size, or OptionError."""
    return _as_region(_whole_pixels(region, *size))


def _as_region(box: Box) -> Region:
    left, top, right, bottom = map(float, box)
    return left, top, right - left, bottom - top


def _scale(width: float, height: float, area: Area, enlarge: float) -> float:
    pixels = area(width, height) if callable(area) else area
    if pixels is None:
        return 1.0
    if not (pixels >= 1 and enlarge >= 1):
        raise OptionError(f"area and enlarge must be at least 1, not {pixels} and {enlarge}")
    return min(float(enlarge), math.sqrt(float(pixels) / (width * height)))


def _whole_pixels(region: Region | None, width: int, height: int) -> Box:
    if region is None:
        return 0, 0, width, height
    try:
        x, y, w, h = np.asarray(region, float).reshape(4).tolist()
    except TypeError, ValueError:
        raise OptionError(
            f"a region is four numbers (x, y, width, height), not {region!r}"
        ) from None
    named = f"the region ({x:g}, {y:g}, {w:g}, {h:g})"
    if not (w >= 1 and h >= 1):
        raise OptionError(f"{named} must be at least one pixel wide and high")
    if not (x > -1 and y > -1 and x + w < width + 1 and y + h < height + 1):
        raise OptionError(f"{named} reaches outside the picture, which is {width} x {height}")
    left, top = min(max(round(x), 0), width - 1), min(max(round(y), 0), height - 1)
    right, bottom = min(round(x + w), width), min(round(y + h), height)
    return left, top, max(right, left + 1), max(bottom, top + 1)


def _resized(
    image: Image.Image, edges: Edges, size: tuple[int, int], mode: str, quick: bool
) -> np.ndarray:
    left, top, right, bottom = edges
    x, y = int(left), int(top)
    flat = flatten(image, (x, y, math.ceil(right), math.ceil(bottom)), mode)
    shrinkage = flat.width / size[0]
    if quick and shrinkage < _MOST_QUICK_SHRINKAGE:  # edges may move by part of a pixel
        import cv2

        method = cv2.INTER_CUBIC if shrinkage < _ALIASING_SHRINKAGE else cv2.INTER_AREA
        return cv2.resize(np.asarray(flat), size, interpolation=method)
    within = (left - x, top - y, right - x, bottom - y)
    return np.asarray(flat.resize(size, Image.Resampling.BICUBIC, within, reducing_gap=2.0))


def _sampled(image: Image.Image, edges: Edges) -> Image.Image:
    left, top, right, bottom = edges
    size = scaled_size(edges, min(1.0, math.sqrt(_SAMPLE_AREA / ((right - left) * (bottom - top)))))
    return flatten(image.resize(size, Image.Resampling.NEAREST, edges), (0, 0, *size), "RGB")
