"""The most that visword reads of one file. Its largest picture is above Pillow's default."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from PIL import Image

from visword.errors import ImageError

MAX_PIXELS = 250_000_000
MAX_PAGES = 20_000  # or frames of an animation
MAX_VIDEO_HOURS = 24

_HUGE_PIXELS = 100_000_000
_TURN_SECONDS = 600


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise ImageError(f"the image is empty: {width} x {height} pixels")
    if width * height > MAX_PIXELS:
        raise too_large(f"{width} x {height} pixels")


def check_pages(count: int, unit: str = "pages") -> None:
    if count > MAX_PAGES:
        raise ImageError(f"the file has too many {unit}: the limit is {MAX_PAGES:,}")


def too_large(size: str) -> ImageError:
    return ImageError(
        f"the image is too large: {size}, and the limit is {MAX_PIXELS // 10**6} megapixels"
    )


@contextmanager
def turn_for_memory(pixels: int) -> Iterator[None]:
    """Let one huge image be decoded at a time on this machine, however many workers there are."""
    with ExitStack() as turn:
        if pixels > _HUGE_PIXELS:
            import getpass
            import tempfile

            from filelock import FileLock

            # The lock only saves memory, so a stuck holder or a read-only disk fails nothing.
            with suppress(OSError, KeyError):
                path = Path(tempfile.gettempdir(), f"visword-{getpass.getuser()}-decode.lock")
                turn.enter_context(FileLock(path, timeout=_TURN_SECONDS))
        yield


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
