"""Judging two versions of a picture: by their files, or by their sketches."""

import math
import os
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from visword.collection.duplicates.files import File
from visword.collection.duplicates.groups import Relation
from visword.collection.duplicates.links import sketch_planes
from visword.collection.duplicates.pictures import Pictures
from visword.errors import ImageError
from visword.images.contents import holds_more
from visword.matching.alignment import is_mirrored, zoom
from visword.matching.overlay import SAME_SCALE, SKETCH_SLACK, Overlay
from visword.matching.planes import Planes
from visword.search.originals import check_unchanged, picture_of
from visword.sources.names import Skipped
from visword_storage.postings.records import Records

CACHED_BYTES = 200_000_000  # of decoded pictures, for each thread
# With the files unread, only a name can tell that a picture is no layered, raw or PDF file.
_ONE_PICTURE_ENDINGS = (
    "", ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".bmp", ".avif", ".heic"
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Judgement:
    keeper: int | None  # the one of the two pictures that makes the other spare, if either does
    mapping: np.ndarray  # from the first's pixels to the second's
    relations: tuple[Relation, Relation]  # of each to the other
    confirmed: bool


class Versions:
    """The pictures of one family, for one thread."""

    def __init__(
        self, pictures: Pictures, confirm: bool, keep: Sequence[str], check: Callable[[], None]
    ) -> None:
        """`check` raises if the scan is to stop."""
        self._check = check
        self._pictures, self.confirm, self._keep = pictures, confirm, keep
        self._planes: OrderedDict[int, Planes | None] = OrderedDict()
        self._compound: set[int] = set()  # with more in their files than one picture
        self.unconfirmed: dict[str, Skipped] = {}
        self._files: dict[int, list[File]] = {}

    def files(self, number: int) -> list[File]:
        """The picture's files that can be relied on, the one to keep first."""
        if number not in self._files:
            self._files[number] = self._checked_files(number)
        return self._files[number]

    def every_file(self, number: int) -> list[File]:
        """The usable files, and then those that are gone or changed."""
        usable = self.files(number)
        keys = {file.entry.key for file in usable}
        return usable + [
            File.unseen(e) for e in self._pictures.entries(number) if e.key not in keys
        ]

    def rank(self, number: int) -> int:
        return int(self._pictures.ranks[number])

    def judge(self, first: int, second: int, mapping: np.ndarray) -> Judgement | None:
        """None if either picture cannot be seen."""
        if not self.confirm:
            return self.judge_sketches(first, second, mapping)
        a, b = self.read(first), self.read(second)
        if a is None or b is None:
            return None
        overlay, numbers = Overlay(a, b, mapping), (first, second)
        keepers = [
            side
            for side, spare in enumerate((b, a))
            if self._compound.isdisjoint(numbers)
            and not spare.traits.is_richer
            and overlay.holds(side)
        ]
        if len(keepers) == 2 and (better := overlay.better()) is not None:
            keepers = [better]
        keepers.sort(key=lambda side: self._standing(numbers[side], (a, b)[side]))
        keeper = numbers[keepers[0]] if keepers else None
        return Judgement(keeper, overlay.mapping, _relations(overlay), True)

    def judge_sketches(self, first: int, second: int, mapping: np.ndarray) -> Judgement | None:
        """Sketches show no fine detail, so the most pixels are taken for the best, then bytes."""
        numbers, stored = (first, second), self._pictures.stored([first, second])
        if len(stored) < 2:
            return None
        own, other = stored[first], stored[second]
        a, b = sketch_planes(own), sketch_planes(other)
        if a is None or b is None:
            if len(own.features.words) and _have_same_features(own.features, other.features):
                return Judgement(min(numbers), np.eye(3), ("resaved", "resaved"), False)
            for entry in (each.entry for each in (own, other) if each.sketch is None):
                self.unconfirmed.setdefault(entry.key, Skipped(entry.key, "it has no sketch"))
            return None
        overlay = Overlay(a, b, mapping, SKETCH_SLACK)
        scales = 1 / zoom(overlay.mapping), zoom(overlay.mapping)
        keepers = [
            number
            for side, number in enumerate(numbers)
            if all(_seems_one_picture(file) for n in numbers for file in self.files(n)[:1])
            and scales[side] * SAME_SCALE >= 1
            and overlay.covers(side)
            and self.files(number)
        ]
        keepers.sort(key=lambda n: (self._preference(n), -(stored[n].entry.file_bytes or 0), n))
        return Judgement(next(iter(keepers), None), overlay.mapping, _relations(overlay), False)

    def _checked_files(self, number: int) -> list[File]:
        files = []
        for entry in self._pictures.entries(number):
            self._check()
            try:
                if self.confirm:
                    check_unchanged(entry, self._pictures.fetch)
                    files.append(File.on_disk(entry))
                else:
                    files.append(
                        File.on_disk(entry) if _exists(entry.source) else File.unseen(entry)
                    )
            except ImageError as error:
                self.unconfirmed[entry.key] = Skipped(entry.key, str(error))
        return sorted(files, key=lambda file: (file.preference(self._keep), file.seniority()))

    def read(self, number: int) -> Planes | None:
        self._check()
        if number not in self._planes:
            while len(self._planes) > 1 and self._cached_bytes() > CACHED_BYTES:
                self._planes.popitem(last=False)
            self._planes[number] = self._decode(number)
        self._planes.move_to_end(number)
        return self._planes[number]

    def _cached_bytes(self) -> int:
        return sum(planes.nbytes for planes in self._planes.values() if planes)

    def _decode(self, number: int) -> Planes | None:
        for file in self.files(number)[:1]:
            try:
                content = picture_of(file.entry, self._pictures.fetch)
                if not isinstance(content, bytes) or holds_more(content):
                    self._compound.add(number)
                return Planes.read(content)
            except ImageError as error:
                self.unconfirmed[file.entry.key] = Skipped(file.entry.key, str(error))
        return None

    def _preference(self, number: int) -> int:
        return self.files(number)[0].preference(self._keep)

    def _standing(self, number: int, planes: Planes) -> tuple:
        """Between pictures that show the same, the lowest is kept."""
        traits = planes.traits
        seniority = self.files(number)[0].seniority()
        return self._preference(number), not traits.is_from_camera, traits.is_noisy, seniority


def _have_same_features(a: Records, b: Records) -> bool:
    return np.array_equal(a.words, b.words) and np.array_equal(a.geometry, b.geometry)


def _exists(source: str | None) -> bool:
    return source is not None and os.path.exists(source)


def _seems_one_picture(file: File) -> bool:
    entry = file.entry
    ending = os.path.splitext(entry.source or "")[1].lower()
    return entry.page is None and entry.time is None and ending in _ONE_PICTURE_ENDINGS


def _relations(overlay: Overlay) -> tuple[Relation, Relation]:
    return _relation(overlay, 0), _relation(overlay, 1)


def _relation(overlay: Overlay, side: int) -> Relation:
    mapping = overlay.mapping if side else np.linalg.inv(overlay.mapping)
    if overlay.differs:
        return "edited"
    if is_mirrored(mapping):
        return "mirrored"
    if abs(math.atan2(mapping[1, 0], mapping[0, 0])) > math.radians(0.5):
        return "turned"
    if overlay.is_part(side):
        return "cropped"
    if overlay.is_part(1 - side):
        return "edited"  # something has been added around it
    if zoom(mapping) > SAME_SCALE:
        return "enlarged"
    return "smaller" if zoom(mapping) < 1 / SAME_SCALE else "resaved"
