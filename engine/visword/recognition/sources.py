"""The images given to an estimator: listing them, naming them, and noting which have failed."""

from collections.abc import Callable, Sequence

import numpy as np

from visword.errors import ImageError, NoFeaturesError, OptionError
from visword.features.batch import Images, Source, each_image
from visword.sources.files import ImageFile, Skipped

type OnFailure = Callable[[int, ImageError], None]
"""Is told the position of an image that gave no features, and why. It may raise."""


def listed(images: Images) -> list[Source]:
    """Single images, with folders walked."""
    sources = list(each_image(images))
    if not sources:
        raise OptionError("found no images")
    return sources


def name_of(sources: Sequence[Source], position: int) -> str:
    source = sources[position]
    return source.key if isinstance(source, ImageFile | Skipped) else f"image {position}"


def refuse_unreadable(sources: Sequence[Source]) -> OnFailure:
    """A blank image is an empty bag of words, but no row can stand for an unreadable one."""

    def check(position: int, error: ImageError) -> None:
        if not isinstance(error, NoFeaturesError):
            raise ImageError(f"{name_of(sources, position)!r}: {error}") from error

    return check


class Failures:
    """Collects failures, for the calls that carry on."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._skipped: dict[int, Skipped] = {}

    def note(self, position: int, error: ImageError) -> None:
        self._skipped[position] = Skipped(name_of(self._sources, position), str(error))

    def get(self, position: int) -> Skipped | None:
        return self._skipped.get(position)

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return tuple(self._skipped[position] for position in sorted(self._skipped))

    @property
    def usable(self) -> np.ndarray:
        return np.isin(np.arange(len(self._sources)), list(self._skipped), invert=True)
