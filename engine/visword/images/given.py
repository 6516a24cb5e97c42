"""What a caller may give as an image, brought down to a file or to pixels."""

import io
import os
import threading
from dataclasses import dataclass
from typing import IO, Any, BinaryIO, TypeIs

import numpy as np
from PIL import Image, ImageFile

from visword.errors import ImageError
from visword.images.failures import decoding
from visword.images.limits import check_size, pillow_allows
from visword.images.tones import to_bytes, white_level
from visword.sources.disk import cause, check_bytes, open_regular
from visword.sources.formats import HEAD_BYTES, identify

type File = str | os.PathLike[str] | bytes

_callers_file = threading.Lock()  # threads may share one image, and so its file position


@dataclass(frozen=True)
class PictureIn:
    """One picture of a file, as an entry or a hit names it. With neither, it is the first."""

    file: File
    page: int | None = None  # from 1
    time: float | None = None  # seconds into a video


def is_file_object(image: object) -> TypeIs[IO[Any]]:
    return callable(getattr(image, "read", None))


def detached[T](image: T | IO[bytes]) -> T | bytes:
    """A file object's whole content, which can be read twice and sent to a worker.

    Any other image is returned as it is.
    """
    if not is_file_object(image):
        return image
    try:
        with _callers_file:
            content = _whole(image)
    except UnicodeDecodeError:
        content = ""
    except (OSError, ValueError) as error:
        raise ImageError(f"cannot read the file object: {cause(error)}") from error
    if not isinstance(content, bytes):
        raise ImageError('the file object gives text: open it with "rb"')
    check_bytes(len(content))
    return content


def _whole(stream: IO[Any]) -> Any:
    if not (hasattr(stream, "seekable") and stream.seekable()):
        return stream.read()
    position = stream.tell()
    stream.seek(0, os.SEEK_END)
    check_bytes(stream.tell())
    stream.seek(0)
    try:
        return stream.read()
    finally:
        stream.seek(position)


def file_or_pixels(image: File | IO[bytes] | Image.Image | np.ndarray) -> File | Image.Image:
    """A file to open, or a loaded image that is not to be changed."""
    if isinstance(image, np.ndarray):
        return from_array(image)
    if isinstance(image, Image.Image):
        with decoding(image.format or "PIL"), _callers_file:
            return _from_pillow(image)
    return detached(image)


def stream_of(image: File) -> BinaryIO:
    if isinstance(image, bytes | bytearray | memoryview):
        return io.BytesIO(image)
    if not isinstance(image, str | os.PathLike):
        raise ImageError(
            "an image is a path, bytes, a file object, a PIL image or a numpy array, "
            f"not {type(image).__name__}"
        )
    try:
        return open_regular(image)
    except ImageError as error:
        hint = " (a URL is not fetched: pass its bytes)" if "://" in str(image) else ""
        raise ImageError(f"cannot read {os.fspath(image)!r}: {error}{hint}") from error


def _from_pillow(image: Image.Image) -> bytes | Image.Image:
    """The file behind a freshly opened image, so that it decodes as its path would."""
    check_size(*image.size)
    if isinstance(image, ImageFile.ImageFile) and image.tile:
        if image.format == "EPS":
            raise ImageError("EPS is not supported, because decoding it runs Ghostscript")
        if image.fp is None:
            raise ImageError("the PIL image was closed before its pixels were loaded")
        if image.tell() == 0 and not image.decoderconfig:  # neither seek nor draft was called
            content = _whole(image.fp)
            if identify(content[:HEAD_BYTES]):
                return content
    with pillow_allows(image.width * image.height):
        image.load()
    return image


def from_array(array: np.ndarray) -> Image.Image:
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
