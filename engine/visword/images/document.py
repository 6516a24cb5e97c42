"""What every reader offers: an open file with pictures, each painted at the size asked for."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

from PIL import Image

from visword.errors import ImageError
from visword.images.tones import Box

type Edges = tuple[float, float, float, float]  # left, top, right, bottom

LEAST_PAGES_A_SPAN, MOST_PAGES_A_SPAN = 4, 16
SPANS_A_FILE = 128  # each opens the file again, which costs more the more pages it has


class Place(NamedTuple):
    """Where a picture is in its file. Both are None in a file of one picture."""

    page: int | None = None  # from 1
    time: float | None = None  # seconds

    @property
    def suffix(self) -> str:
        """What a later picture's key adds to its file's."""
        if self.time is None:
            return f"#page={self.page}"
        return f"#t={self.time:.3f}".rstrip("0").rstrip(".")


class Span(NamedTuple):
    """A run of pages or seconds that one worker reads. `stop` is left out; None is the end."""

    start: int = 0
    stop: int | None = None


class Canvas(ABC):
    """One picture that has not been turned upright yet."""

    size: tuple[int, int]
    orientation: int = 1  # as in EXIF

    @abstractmethod
    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        """An image with the detail that `box` has at `scale`, and where the box lies in it.

        It may have any mode; colour can be left out if `mode` is "L". It is not to be changed.
        """


class Pixels(Canvas):
    """A picture that is decoded already."""

    def __init__(self, image: Image.Image, orientation: int = 1) -> None:
        self._image, self.size, self.orientation = image, image.size, orientation

    def paint(self, box: Box, scale: float, mode: str) -> tuple[Image.Image, Edges]:
        return self._image, box


class Document(ABC):
    """An open file. A canvas of it is good until the next is asked for, or the file is closed."""

    kind: str  # the format's name

    def __init__(self) -> None:
        self._cleanup = ExitStack()

    @abstractmethod
    def at(self, place: Place) -> Canvas:
        """The picture at a place, or the first for an empty one."""

    def spans(self) -> list[Span]:
        """Runs that hold all the pictures, or none if the file is just one picture."""
        return []

    def pictures(self, span: Span) -> Iterator[tuple[Place, Canvas]]:
        yield Place(), self.at(Place())

    def holds_more(self) -> bool:
        """Whether there is more to the file than the pixels of its first picture."""
        return True

    def close(self) -> None:
        self._cleanup.close()


def scaled_size(edges: Edges, scale: float) -> tuple[int, int]:
    left, top, right, bottom = edges
    return max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))


def page_spans(count: int) -> list[Span]:
    step = min(max(count // SPANS_A_FILE, LEAST_PAGES_A_SPAN), MOST_PAGES_A_SPAN)
    return [Span(start, min(start + step, count)) for start in range(0, count, step)]


def page_index(place: Place) -> int:
    """The place's page, from 0."""
    if place.time is not None:
        raise ImageError("the file is not a video")
    return 0 if place.page is None else int(place.page) - 1


def no_page(index: int) -> ImageError:
    return ImageError(f"the file has no page {index + 1}")
