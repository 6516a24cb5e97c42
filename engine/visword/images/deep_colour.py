"""Loading 16-bit colour, of which Pillow keeps only the high byte."""

import sys
from typing import BinaryIO

from PIL import Image, ImageFile

from visword.images.tones import join_bytes


def load(image: ImageFile.ImageFile, stream: BinaryIO) -> Image.Image:
    """The current frame of an image that was opened from `stream`."""
    deep_colour = image.mode in ("RGB", "RGBA") and _rawmode(image)[:-1] == f"{image.mode};16"
    image.load()
    if not deep_colour:
        return image
    # The high byte alone leaves a 12-bit scan nearly black.
    brightest = max(image.getchannel(band).getextrema()[1] for band in "RGB")
    if brightest >= 64:  # type: ignore[operator]
        return image
    stream.seek(0)
    low = type(image)(stream)
    low.seek(image.tell())
    _swap_bytes(low)
    low.load()
    return join_bytes(image, low)


def _rawmode(image: ImageFile.ImageFile) -> str:
    """How the samples of an unread PNG or TIFF are laid out, such as "RGB;16B"."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    args = image.tile[0].args
    return str(args[0] if isinstance(args, tuple) else args)


def _swap_bytes(image: ImageFile.ImageFile) -> None:
    """Have an unread image load the low byte of each sample, by misstating its byte order."""
    rawmode = _rawmode(image)
    order = sys.byteorder[0].upper() if rawmode[-1] == "N" else rawmode[-1]
    swapped = rawmode[:-1] + ("L" if order == "B" else "B")
    image.tile = [
        tile._replace(args=(swapped, *tile.args[1:]) if isinstance(tile.args, tuple) else swapped)
        for tile in image.tile
    ]
