"""From a path, bytes, a PIL image or an array to a PIL image whose size has been checked."""

import io
import os
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from visword.errors import ImageError, ViswordError
from visword.images.limits import MAX_PIXELS, check_size, pillow_allows, too_large
from visword.images.tones import join_bytes, to_bytes, white_level
from visword.sources.disk import cause, open_regular
from visword.sources.formats import HEAD_BYTES, identify

type ImageInput = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

_HUGE_PIXELS = 100_000_000
_TURN_SECONDS = 600

_callers_file = threading.Lock()  # threads may share one PIL image, and so its file position


@contextmanager
def opened(image: ImageInput) -> Iterator[Image.Image]:
    """The image, either a JPEG that is still to be drafted, or loaded and not to be changed.

    Whatever a decoder raises inside the block becomes an ImageError.
    """
    if isinstance(image, Image.Image):
        with _decoding(image.format or "PIL"), _callers_file:
            image = _file_or_pixels(image)
    if isinstance(image, np.ndarray):
        image = _from_array(image)
    if isinstance(image, Image.Image):
        with _decoding(image.format or "PIL"), pillow_allows(image.width * image.height):
            yield image
        return
    with _stream(image) as stream:
        with _decoding("image"):
            head = stream.read(HEAD_BYTES)
            stream.seek(0)
        found = identify(head)
        if found is None:
            raise ImageError("not an image in a supported format" if head else "the file is empty")
        with _decoding(found.name):
            with pillow_allows(MAX_PIXELS):  # readers check the size as they parse the header
                unread = pkgutil.resolve_name(found.reader)(stream)
            check_size(*unread.size)
            with pillow_allows(unread.width * unread.height), _turn_for_memory(unread):
                yield unread if found.name == "JPEG" else _load(unread, stream)


def _load(image: ImageFile.ImageFile, stream: BinaryIO) -> Image.Image:
    deep_colour = image.mode in ("RGB", "RGBA") and _rawmode(image)[:-1] == f"{image.mode};16"
    image.load()
    if not deep_colour:
        return image
    # Pillow keeps the high byte of 16-bit colour, which leaves a 12-bit scan nearly black.
    brightest = max(image.getchannel(band).getextrema()[1] for band in "RGB")
    if brightest >= 64:  # type: ignore[operator]
        return image
    stream.seek(0)
    low = type(image)(stream)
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


@contextmanager
def _turn_for_memory(image: Image.Image) -> Iterator[None]:
    """Let one huge image be decoded at a time on this machine, however many workers there are."""
    shrinks_as_read = image.format == "JPEG" and "progressive" not in image.info
    with ExitStack() as turn:
        if image.width * image.height > _HUGE_PIXELS and not shrinks_as_read:
            import getpass
            import tempfile

            from filelock import FileLock

            # The lock only saves memory, so a stuck holder or a read-only disk fails nothing.
            with suppress(OSError, KeyError):
                path = Path(tempfile.gettempdir(), f"visword-{getpass.getuser()}-decode.lock")
                turn.enter_context(FileLock(path, timeout=_TURN_SECONDS))
        yield


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    try:
        yield
    except ViswordError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise too_large("it has too many pixels") from error
    except MemoryError as error:
        raise ImageError("not enough memory to decode the image") from error
    except Exception as error:  # Pillow's readers raise a dozen types on damaged input
        raise ImageError(f"cannot decode {kind} data: {cause(error).strip()}") from error


def _stream(image: object) -> BinaryIO:
    if isinstance(image, bytes | bytearray | memoryview):
        return io.BytesIO(image)
    if not isinstance(image, str | os.PathLike):
        raise ImageError(
            f"an image is a path, bytes, a PIL image or a numpy array, not {type(image).__name__}"
        )
    try:
        return open_regular(image)
    except ImageError as error:
        hint = " (a URL is not fetched: pass its bytes)" if "://" in str(image) else ""
        raise ImageError(f"cannot read {os.fspath(image)!r}: {error}{hint}") from error


def _file_or_pixels(image: Image.Image) -> bytes | Image.Image:
    """The file behind a freshly opened image, so that it decodes as its path would."""
    check_size(*image.size)
    if isinstance(image, ImageFile.ImageFile) and image.tile:
        if image.format == "EPS":
            raise ImageError("EPS is not supported, because decoding it runs Ghostscript")
        if image.fp is None:
            raise ImageError("the PIL image was closed before its pixels were loaded")
        if image.tell() == 0 and not image.decoderconfig:  # neither seek nor draft was called
            position = image.fp.tell()
            image.fp.seek(0)
            content = image.fp.read()
            image.fp.seek(position)
            if identify(content[:HEAD_BYTES]):
                return content
    with pillow_allows(image.width * image.height):
        image.load()
    return image


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim != 2 and not (array.ndim == 3 and array.shape[2] in (3, 4)):
        raise ImageError(
            "an image array has the shape (height, width), (height, width, 3) or "
            f"(height, width, 4), not {array.shape}"
        )
    check_size(array.shape[1], array.shape[0])
    if array.dtype.kind in "fb":
        if not np.isfinite(array).all():
            raise ImageError("the image array holds NaN or infinity")
        darkest, brightest = float(array.min()), float(array.max())
        if darkest < -0.001 or brightest > 1.001:
            raise ImageError(
                f"a {array.dtype} image array runs from 0 to 1, not from {darkest:g} to "
                f"{brightest:g}: scale it, or convert it to uint8"
            )
        array = to_bytes(array, 0, 1)
    elif array.dtype.kind == "u" and array.dtype.itemsize == 2:
        array = to_bytes(array, 0, white_level(float(array.max())))
    elif array.dtype != np.uint8:
        raise ImageError(f"an image array is uint8, uint16, float or bool, not {array.dtype}")
    return Image.fromarray(array)
