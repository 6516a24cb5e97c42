"""Two pictures laid over each other: what differs, which holds which, and which is the better."""

import functools

import cv2
import numpy as np

from visword.matching import detail, differences
from visword.matching.alignment import (
    corners,
    is_oblique,
    moved,
    refined,
    resampled,
    size_of,
    zoom,
)
from visword.matching.differences import Box
from visword.matching.planes import Planes

OVERHANG = 1.0  # pixels of the coarser picture, which rounding a crop or a size may add
MOST_STRETCH = 0.01  # beyond the rounding of sizes
NOTICEABLE_LOSS = 0.25  # grey levels of erased detail, by which one copy counts as the better
VISIBLE_LOSS = 3.0  # and by which a part of a picture is worth keeping beside a poorer whole
LEAST_SMOOTHING = 0.1
SAME_SCALE = 1.02
FINE_SLACK = 2.0  # in the frame of an enlargement, whose own noise is not averaged away
MOST_SHAKE = 0.06  # radians, or a share of the size
SKETCH_SLACK = 1.6
SEAM_TIMES = 3.0  # the steps beside it, for an edge to be that of a pasted picture
FILL_SPREAD = 12  # levels, within which the corners around a turned picture count as blank


class Overlay:
    """`mapping` takes the first picture's pixels roughly to the second's, and is refined here.

    `slack` multiplies the differences that are tolerated, for pixels as rough as a sketch's.
    """

    def __init__(self, first: Planes, second: Planes, mapping: np.ndarray, slack: float = 1.0):
        self._pictures, self._slack = (first, second), slack
        forth = second.from_picture @ mapping @ np.linalg.inv(first.from_picture)
        self._coarser = int(zoom(forth) < 1)
        coarse, fine = self._pictures[self._coarser], self._pictures[1 - self._coarser]
        outward = refined(coarse.luma, fine.luma, np.linalg.inv(forth) if self._coarser else forth)
        views = _View(coarse, fine, outward), _View(fine, coarse, np.linalg.inv(outward))
        self._views = views[::-1] if self._coarser else views  # from each picture's own frame
        self.mapping = np.linalg.solve(
            second.from_picture, self._views[0].mapping @ first.from_picture
        )

    @functools.cached_property
    def differs(self) -> bool:
        """Whether anything visible differs where the two overlap, or they do not."""
        return self._is_second_shot or bool(self._views[self._coarser].excess.max() > self._slack)

    @functools.cached_property
    def _is_second_shot(self) -> bool:
        """Whether one is moved as a hand moves a camera, which no program that copies does.

        It is then a little askew, or a little nearer at the same size. Sketches cannot tell.
        """
        first, second = self._pictures
        if any(size_of(each.luma) != each.size for each in self._pictures):
            return False
        if any(view.is_padded for view in self._views):
            return False
        if is_oblique(self.mapping, first.size):
            column = np.sort(np.abs(self.mapping[:2, 0]))
            return bool(column[0] < MOST_SHAKE * column[1])
        growth = abs(zoom(self.mapping) - 1)
        return sorted(first.size) == sorted(second.size) and 1e-9 < growth < MOST_SHAKE

    @property
    def distance(self) -> float:
        """The mean difference of their busier parts, in grey levels."""
        own, seen = self._views[self._coarser].tiles
        return float(np.abs(own - seen).mean())

    def changes(self) -> tuple[Box, ...]:
        """The visible differences, in the second picture, largest first."""
        view, second = self._views[self._coarser], self._pictures[1]
        to_planes = np.eye(3) if self._coarser else view.mapping
        to_picture = np.linalg.solve(second.from_picture, to_planes)
        found = []
        boxes = differences.boxes(view.excess / self._slack, view.size)
        for x, y, width, height in boxes or [(0, 0, *view.size)] * self.differs:
            points = moved(to_picture, corners((width, height)) + np.array((x, y)))
            low = np.floor(points.min(axis=0)).clip(0, np.subtract(second.size, 1))
            high = np.ceil(points.max(axis=0)).clip(low + 1, second.size)
            found.append(tuple(np.r_[low, high - low].astype(int).tolist()))
        return tuple(found)

    def covers(self, keeper: int) -> bool:
        """Whether the other picture is all or a part of picture 0 or 1, with nothing changed."""
        own, spare = self._views[keeper], self._views[1 - keeper]
        if not spare.is_covered or spare.is_stretched or own.is_padded:
            return False
        return (own.is_covered or not own.frames_other) and not self.differs

    def is_part(self, picture: int) -> bool:
        """Whether picture 0 or 1 lacks some of the other."""
        return not self._views[1 - picture].is_covered

    def holds(self, keeper: int) -> bool:
        """Whether picture 0 or 1 shows all that the other does, and no less clearly."""
        spare = self._views[1 - keeper]
        if not self.covers(keeper):
            return False
        if self._lead(1 - keeper) > VISIBLE_LOSS:
            return False
        # What is too small to see in a coarser keeper's frame must not be lost either.
        return spare is self._views[self._coarser] or bool(
            spare.excess.max() <= FINE_SLACK * self._slack
        )

    def better(self) -> int | None:
        """Which picture has noticeably more real detail where they overlap, if either has."""
        lead = self._lead(0)
        return None if abs(lead) <= NOTICEABLE_LOSS else int(lead < 0)

    def _lead(self, picture: int) -> float:
        """By how many grey levels this picture's detail exceeds the other's."""
        return self._coarser_lead if picture == self._coarser else -self._coarser_lead

    @functools.cached_property
    def _coarser_lead(self) -> float:
        coarse, fine = self._views[self._coarser], self._views[1 - self._coarser]
        if zoom(coarse.mapping) > SAME_SCALE:
            return np.inf if coarse.other_is_enlarged else -np.inf
        lead = detail.erased(*fine.tiles) - detail.erased(*coarse.tiles)
        winner, loser = (coarse, fine) if lead > 0 else (fine, coarse)
        # The winner's own noise fills JPEG's zeros as well as detail would.
        if winner.is_noisy and detail.smoothing(*loser.tiles) < LEAST_SMOOTHING:
            return 0.0
        return lead


class _View:
    """The other picture as it looks in one picture's frame."""

    def __init__(self, own: Planes, other: Planes, mapping: np.ndarray) -> None:
        self._own, self._other, self.mapping = own, other, mapping
        self.size, self._other_size = size_of(own.luma), size_of(other.luma)
        self._pixel = max(zoom(mapping), 1)  # the coarser picture's, in the other's

    @functools.cached_property
    def excess(self) -> np.ndarray:
        if self._shared is not None and not self._shared.any():
            return np.full_like(self._own.luma[::2, ::2], np.inf, np.float32)
        own = list(self._own.layers)
        other = [self._seen_luma, *(self._seen(plane) for plane in self._other.layers[1:])]
        if len(own) != len(other):
            min(own, other, key=len).append(np.full_like(own[0], 255))
        sharp, soft, tiles = own, other, self.tiles
        if detail.sharpness(tiles[0]) < detail.sharpness(tiles[1]):
            sharp, soft, tiles = other, own, tiles[::-1]
        if (kernel := differences.softening(*tiles)) is not None:
            sharp = [cv2.filter2D(plane, -1, kernel) for plane in sharp]
        return differences.changed(sharp, soft, self._shared, kernel is not None)

    @functools.cached_property
    def tiles(self) -> tuple[np.ndarray, np.ndarray]:
        """Samples of both pictures' luma."""
        own, seen = self._own.luma, self._seen_luma
        side = self._side
        return detail.tiles(own, self._places, side), detail.tiles(seen, self._places, side)

    @property
    def is_noisy(self) -> bool:
        return self._own.traits.is_noisy

    @property
    def is_covered(self) -> bool:
        """Whether the other picture reaches over all of this one."""
        return self._overhang <= OVERHANG * self._pixel or self.is_padded

    @functools.cached_property
    def is_padded(self) -> bool:
        """Whether this is all of the other picture, set askew between blank corners."""
        reached = moved(np.linalg.inv(self.mapping), corners(self._other_size))
        gaps = np.r_[reached.min(axis=0), reached.max(axis=0) - self.size]
        if not is_oblique(self.mapping, self.size) or np.abs(gaps).max() > 3 / min(
            zoom(self.mapping), 1
        ):
            return False
        beyond = cv2.dilate(self._outline_mask(), np.ones((17, 17), np.uint8)) == 0
        return bool(beyond.any()) and all(
            np.ptp(plane[beyond]) <= FILL_SPREAD for plane in self._own.layers
        )

    @property
    def is_stretched(self) -> bool:
        longer, shorter = np.linalg.svd(self.mapping[:2, :2], compute_uv=False)
        return bool(longer / shorter - 1 > MOST_STRETCH + 1 / min(*self.size, *self._other_size))

    @property
    def frames_other(self) -> bool:
        """Whether the other picture ends at a seam in this one: it was pasted in, not cut out."""
        outline = moved(np.linalg.inv(self.mapping), corners(self._other_size))
        seams = []
        for start, end in zip(outline, np.roll(outline, -1, axis=0), strict=True):
            normal = np.array([end[1] - start[1], start[0] - end[0]]) / np.hypot(*(end - start))
            offsets = np.array([-13, -11, -7, -5, -1, 1])[:, None, None] * normal
            x, y = np.moveaxis(np.floor(np.linspace(start, end, 66)[1:-1] + offsets), 2, 0)
            if x.min() >= 0 and y.min() >= 0 and x.max() < self.size[0] and y.max() < self.size[1]:
                tones = self._own.luma[y.astype(int), x.astype(int)].astype(np.int16)
                *beside, across = np.median(np.abs(tones[::2] - tones[1::2]), axis=1)
                seams.append(across > SEAM_TIMES * (max(beside) + 2))
        return any(seams)

    @property
    def other_is_enlarged(self) -> bool:
        """Whether the other picture, which has more pixels, shows less."""
        if self._other.traits.is_from_camera and not detail.is_absent(*self.tiles[::-1]):
            return False  # a soft original and a sharpened export look just like that
        return detail.is_weakened(*self.tiles[::-1]) and not detail.has_finer_detail(
            self._other.luma, self.mapping, self._places, self._side
        )

    @functools.cached_property
    def _overhang(self) -> float:
        """How far this picture reaches beyond the other, in the other's pixels."""
        reached = moved(self.mapping, corners(self.size))
        return float(max(-reached.min(), (reached - self._other_size).max(), 0))

    @functools.cached_property
    def _shared(self) -> np.ndarray | None:
        """1 where both pictures have pixels, less a rim that resampling spoils. None if all."""
        is_askew = is_oblique(self.mapping, self.size)
        if self._overhang < 1e-3 and not is_askew:
            return None
        rim = 1 if self._overhang <= OVERHANG * self._pixel else 3
        reach = 2 * round(rim / min(zoom(self.mapping), 1)) + 1
        mask = cv2.erode(self._outline_mask(), np.ones((reach, reach), np.uint8))
        if is_askew:  # blank corners bleed into the picture that they surround
            mask[:2] = mask[-2:] = mask[:, :2] = mask[:, -2:] = 0
        return mask

    def _outline_mask(self) -> np.ndarray:
        outline = moved(np.linalg.inv(self.mapping), corners(self._other_size)) - 0.5
        mask = np.zeros(self._own.luma.shape, np.uint8)
        return cv2.fillConvexPoly(mask, np.round(outline).astype(np.int32), 1)

    @functools.cached_property
    def _places(self) -> np.ndarray:
        return detail.busiest_places(self._own.luma, self._shared, self._side)

    @functools.cached_property
    def _side(self) -> int:
        return detail.tile_side(self._own.luma, self._shared)

    @functools.cached_property
    def _seen_luma(self) -> np.ndarray:
        return self._seen(self._other.luma)

    def _seen(self, plane: np.ndarray) -> np.ndarray:
        return resampled(plane, self.mapping, self.size)
