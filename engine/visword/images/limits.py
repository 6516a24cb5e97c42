"""The largest picture that visword reads, which is larger than Pillow's default allows."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from PIL import Image

from visword.errors import ImageError

MAX_PIXELS = 250_000_000

# Pillow warns of a picture that `check_size` is about to refuse.
warnings.filterwarnings(
    "ignore", f".* limit of {MAX_PIXELS} pixels", Image.DecompressionBombWarning
)


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise ImageError(f"the image is empty: {width} x {height} pixels")
    if width * height > MAX_PIXELS:
        raise too_large(f"{width} x {height} pixels")


def too_large(size: str) -> ImageError:
    return ImageError(
        f"the image is too large: {size}, and the limit is {MAX_PIXELS // 10**6} megapixels"
    )


class _PillowLimit:
    """Pillow has one limit for the whole process, which also guards the caller's own decoding.

    So it is raised only while some thread needs that, and is then put back.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._callers_limit: int | None = None

    def allow(self, pixels: int) -> AbstractContextManager[None]:
        with self._lock:
            limit = self._callers_limit if self._users else Image.MAX_IMAGE_PIXELS
        return nullcontext() if limit is None or pixels <= limit else self._raised()

    @contextmanager
    def _raised(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._callers_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users and Image.MAX_IMAGE_PIXELS == MAX_PIXELS:
                    Image.MAX_IMAGE_PIXELS = self._callers_limit


pillow_allows = _PillowLimit().allow
