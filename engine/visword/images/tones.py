"""From any of Pillow's modes to opaque 8-bit grey or RGB."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageFilter

type Box = tuple[int, int, int, int]  # left, top, right, bottom

_STRIP_PIXELS = 1 << 21
_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_BACKGROUNDS = (255, 0, 128)


def flatten(image: Image.Image, box: Box, mode: str) -> Image.Image:
    """A part of the image in mode "L" or "RGB".

    The tones depend on the whole image, so a part looks as it does there. The work goes in strips,
    so that a huge image is never copied in a wide mode.
    """
    transparent = image.has_transparency_data
    if image.mode == mode and not transparent and box == (0, 0, *image.size):
        return image
    levels = _levels(image) if image.mode.startswith(("I", "F")) else None
    background = _background(image, levels) if transparent else 0
    flat = Image.new(mode, (box[2] - box[0], box[3] - box[1]), (background,) * len(mode))
    for top, strip in _strips(image, box):
        strip = _eight_bit(strip, levels)
        flat.paste(strip.convert(mode), (0, top), strip if transparent else None)
    return flat


def white_level(brightest: float) -> float:
    """The value that stands for white: the top of the usual scale that the samples fill."""
    usual = (white for white in _USUAL_WHITES if white // 4 < brightest <= white)
    return next(usual, brightest or 1)


def to_bytes(samples: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (samples.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
    return np.nan_to_num(scaled, copy=False).clip(0, 255).round().astype(np.uint8)


def join_bytes(high: Image.Image, low: Image.Image) -> Image.Image:
    """Rewrite `high` from both bytes of dark 16-bit RGB or RGBA, on the scale that they fill."""

    def strips() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        whole = (0, 0, *high.size)
        for (top, upper), (_, lower) in zip(_strips(high, whole), _strips(low, whole), strict=True):
            pixels = np.array(upper)
            yield top, pixels, pixels[..., :3].astype(np.uint16) << 8 | np.asarray(lower)[..., :3]

    white = white_level(max(float(samples.max()) for _, _, samples in strips()))
    for top, pixels, samples in strips():
        pixels[..., :3] = to_bytes(samples, 0, white)
        high.paste(Image.fromarray(pixels), (0, top))
    return high


def _strips(image: Image.Image, box: Box) -> Iterator[tuple[int, Image.Image]]:
    left, top, right, bottom = box
    rows = math.ceil(_STRIP_PIXELS / (right - left))
    for row in range(top, bottom, rows):
        yield row - top, image.crop((left, row, right, min(row + rows, bottom)))


def _levels(image: Image.Image) -> tuple[float, float]:
    """Black and white for samples of more than 8 bits, chosen so that none is clipped."""
    darkest = brightest = 0.0
    for _, strip in _strips(image, (0, 0, *image.size)):
        samples = np.asarray(strip)
        if image.mode == "F":  # rasters mark missing data with NaN or float32's extremes
            samples = samples[np.abs(samples) < 1e38]
        darkest = min(darkest, float(samples.min(initial=0)))
        brightest = max(brightest, float(samples.max(initial=0)))
    return darkest, white_level(brightest)


def _eight_bit(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    """The image with 8-bit samples, as RGBA if it has any kind of transparency."""
    if levels is not None:
        samples = np.asarray(image)
        with np.errstate(over="ignore"):
            grey = Image.fromarray(to_bytes(samples, *levels))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
        image = grey
    elif image.mode == "LAB":
        return image.convert("RGB")
    elif image.mode == "La":
        image = image.convert("LA")
    return image.convert("RGBA") if image.has_transparency_data else image


def _background(image: Image.Image, levels: tuple[float, float] | None) -> int:
    """White, unless that hides the outline of the art; then black, or grey for art of both."""
    size = min(image.width, 256), min(image.height, 256)
    sample = _eight_bit(image.resize(size, Image.Resampling.NEAREST), levels)
    alpha = sample.getchannel("A")
    clear_nearby = 255 - np.asarray(alpha.filter(ImageFilter.BoxBlur(2)), np.float32)
    outline = np.asarray(alpha) * clear_nearby
    grey = np.asarray(sample.convert("L"), np.int16)
    hidden = {tone: outline[np.abs(grey - tone) < 32].sum() for tone in _BACKGROUNDS}
    tolerated = outline.sum() / 5
    return min(_BACKGROUNDS, key=lambda tone: max(hidden[tone], tolerated))
