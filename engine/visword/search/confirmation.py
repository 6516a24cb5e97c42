"""The last step of a verdict: whether a would-be copy is a copy or has been edited.

It works on finished hits, so that a search with no would-be copy pays nothing.
"""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from visword.errors import ImageError
from visword.features import sketch as sketches
from visword.features.model import Features
from visword.features.sketch import Sketch
from visword.images.decode import Region, decode
from visword.images.given import detached
from visword.search.options import SearchOptions
from visword.search.originals import local, picture_of
from visword.search.results import Hit, Results
from visword.sources.digests import digest_of
from visword.sources.files import read_file
from visword.threads import parallel
from visword_storage.catalogue.entries import Entry
from visword_storage.snapshot import Snapshot

if TYPE_CHECKING:
    from visword.matching.planes import Planes

SKETCHED_AREA = 640 * 480  # as extraction decodes it


class Seen:
    """One picture of a pair, or a region of it. Its pixels are read when first needed.

    `image` may raise ImageError. Then only the `sketch` is left, if there is one.
    """

    def __init__(
        self,
        image: Callable[[], Any],
        sketch: tuple[Sketch, tuple[int, int]] | None = None,
        region: Region | None = None,
    ) -> None:
        self._read, self._sketch, self.region = image, sketch, region

    @classmethod
    def given(cls, image: Any, region: Region | None = None) -> Seen:
        """Whatever a caller may search with. Bare features have no pixels."""

        def read() -> Any:
            if isinstance(image, str | os.PathLike):
                return read_file(local(os.fspath(image)))
            return None if isinstance(image, Features) else detached(image)

        return cls(read, None, region)

    @classmethod
    def stored(cls, entry: Entry, sketch: bytes | None, region: Region | None = None) -> Seen:
        image = functools.partial(picture_of, entry, fetch=False)
        return cls(image, (Sketch(sketch), entry.size) if sketch and not region else None, region)

    @functools.cached_property
    def image(self) -> Any:
        try:
            return self._read()
        except ImageError:
            return None

    @functools.cached_property
    def digest(self) -> str | None:
        return digest_of(self.image) if isinstance(self.image, bytes) and not self.region else None

    @functools.cached_property
    def pixels(self) -> Planes | None:
        from visword.matching.planes import Planes

        try:
            return None if self.image is None else Planes.read(self.image, self.region)
        except ImageError:
            return None

    @functools.cached_property
    def sketch(self) -> Planes | None:
        from visword.matching.planes import Planes

        if self._sketch:
            return Planes.of(self._sketch[0].pixels, self._sketch[1])
        try:
            picture = decode(self.image, area=SKETCHED_AREA, region=self.region, sample=True)
        except ImageError:
            return None
        return Planes.of(
            Sketch.of(picture).pixels, (int(picture.region[2]), int(picture.region[3]))
        )


@dataclass(frozen=True)
class EntriesAndSketches:
    def read(
        self, snapshot: Snapshot, ids: list[int], entries: list[Entry]
    ) -> list[tuple[Entry, bytes | None]]:
        return list(zip(entries, snapshot.column(sketches.COLUMN, ids), strict=True))


type Read = Callable[[EntriesAndSketches, Iterable[str]], dict[str, tuple[Entry, bytes | None]]]


def confirm_results(
    read: Read, options: SearchOptions, results: Results, *, by_key: bool = False
) -> Results:
    """The results with each would-be copy judged. `by_key` says that the query is a stored one."""
    doubtful = [hit for hit in results if hit.copy]
    if not doubtful:
        return results
    own_key = [results.query] if by_key and results.query else []
    stored = read(EntriesAndSketches(), [*own_key, *(hit.key for hit in doubtful)])
    if by_key and results.query in stored:
        query = Seen.stored(*stored[results.query], options.region)
    else:
        query = Seen.given(None if by_key else results.image, options.region)

    def judge(hit: Hit) -> Hit:
        if hit.key not in stored:  # removed meanwhile
            return hit
        return confirm_hit(hit, query, Seen.stored(*stored[hit.key]), options.confirm)

    judged = {hit.key: hit for hit in [judge(doubtful[0]), *parallel(judge, doubtful[1:])]}
    return replace(results, hits=tuple(judged.get(hit.key, hit) for hit in results))


def confirm_hit(hit: Hit, query: Seen, found: Seen, confirm: bool = True) -> Hit:
    """By both pictures' pixels, or else by sketches. With neither, geometry has the last word."""
    if not hit.copy:
        return hit
    if confirm and found.digest and found.digest == query.digest:
        return replace(hit, confirmed=True)

    from visword.matching.overlay import SKETCH_SLACK, Overlay

    if confirm and query.image is not None and found.pixels and query.pixels:
        overlay = Overlay(query.pixels, found.pixels, _mapping(hit, query.pixels.size))
        hit = replace(hit, confirmed=True)
    elif found.sketch and query.sketch:
        overlay = Overlay(
            query.sketch, found.sketch, _mapping(hit, query.sketch.size), SKETCH_SLACK
        )
    else:
        return hit
    return (
        replace(hit, copy=False, edited=True, changes=overlay.changes()) if overlay.differs else hit
    )


def _mapping(hit: Hit, size: tuple[int, int]) -> np.ndarray:
    """From the query's region, of this size, to the found picture."""
    import cv2

    from visword.matching.alignment import affine_within, corners

    points, outline = corners(size).astype(np.float32), np.array(hit.outline, np.float32)
    homography = cv2.getPerspectiveTransform(points, outline)
    return affine_within(homography, size, hit.size)
