"""Two pictures laid over each other: what differs, which holds which, and which is the better."""

import functools

import numpy as np

from visword.matching import detail, differences
from visword.matching.alignment import corners, is_oblique, moved, refined, size_of, zoom
from visword.matching.differences import Box
from visword.matching.planes import Planes
from visword.matching.view import View
from visword.matching.window import Window

NOTICEABLE_LOSS = 0.25  # grey levels of erased detail, by which one copy counts as the better
VISIBLE_LOSS = 3.0  # and by which a part of a picture is worth keeping beside a poorer whole
LEAST_SMOOTHING = 0.1
SAME_SCALE = 1.02
FINE_SLACK = 2.0  # in the frame of an enlargement, whose own noise is not averaged away
MOST_SHAKE = 0.06  # radians, or a share of the size
SKETCH_SLACK = 1.6


class Overlay:
    """`mapping` takes the first picture's pixels roughly to the second's, and is refined here.

    `slack` multiplies the differences that are tolerated, for pixels as rough as a sketch's.
    """

    def __init__(self, first: Planes, second: Planes, mapping: np.ndarray, slack: float = 1.0):
        self._pictures, self._slack = (first, second), slack
        forth = second.from_picture @ mapping @ np.linalg.inv(first.from_picture)
        self._coarser = int(zoom(forth) < 1)
        coarse, fine = self._pictures[self._coarser], self._pictures[1 - self._coarser]
        outward = _refined(coarse.luma, fine.luma, np.linalg.inv(forth) if self._coarser else forth)
        views = View(coarse, fine, outward), View(fine, coarse, np.linalg.inv(outward))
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
        to_picture = np.linalg.solve(second.from_picture, to_planes @ view.window.to_whole)
        found = []
        boxes = differences.boxes(view.excess / self._slack, view.window.size)
        for x, y, width, height in boxes or [(0, 0, *view.window.size)] * self.differs:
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


def _refined(frame: np.ndarray, other: np.ndarray, rough: np.ndarray) -> np.ndarray:
    """On the parts of two grey pictures that meet."""
    near = Window.around(size_of(other), rough, size_of(frame))
    far = Window.around(size_of(frame), np.linalg.inv(rough), size_of(other))
    between = np.linalg.solve(far.to_whole, rough @ near.to_whole)
    exact = refined(near.of(frame), far.of(other), between)
    return far.to_whole @ exact @ np.linalg.inv(near.to_whole)
