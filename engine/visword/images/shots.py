"""Which frames of an animation or a video are worth keeping, judged on tiny grey copies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from visword.images.tones import flatten

GLANCE_SIDE = 64
VISIBLE_LEVELS = 12  # a cell that changes by more has changed; noise and dithering stay below

# Shares of the cells that have changed.
SLIGHT_CHANGE = 0.02
DISTINCT_SLIDE = 0.05
DISTINCT_FLEETING_FRAME = 0.25
CUT = 0.15
NEW_VIEW = 0.5

SLIDE_MILLISECONDS = 250  # an animation shows a frame this long for its own sake, not as motion
CUT_OVER_MOTION = 2.0  # a cut changes this many times what the step before it did
LEAST_SECONDS = 1.0  # of a view that does not end in a cut
MOST_SECONDS = 2.0  # of a view in which anything moves


def changed(glances: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The share of cells in which each flat int16 glance differs from the other."""
    return (np.abs(glances - other) > VISIBLE_LEVELS).mean(axis=-1)


class DistinctFrames:
    """The frames so far that differ from one another."""

    MOST_REMEMBERED = 256

    def __init__(self) -> None:
        self._glances = np.empty((0, GLANCE_SIDE**2), np.int16)

    def add(self, frame: Image.Image) -> bool:
        """Remember the frame if it is new, and say whether it was."""
        grey = flatten(frame, (0, 0, *frame.size), "L")
        small = grey.resize((GLANCE_SIDE, GLANCE_SIDE), Image.Resampling.BOX)
        glance = np.asarray(small, np.int16).ravel()
        is_fleeting = 0 < frame.info.get("duration", 0) < SLIDE_MILLISECONDS
        needed = DISTINCT_FLEETING_FRAME if is_fleeting else DISTINCT_SLIDE
        if (changed(self._glances, glance) < needed).any():
            return False
        self._glances = np.vstack([self._glances[1 - self.MOST_REMEMBERED :], glance])
        return True


@dataclass(frozen=True, eq=False)
class Sample[Frame]:
    time: float
    glance: np.ndarray  # flat int16
    frame: Frame


def key_frames[Frame](samples: Iterable[Sample[Frame]]) -> Iterator[Sample[Frame]]:
    """One sample for each view: a shot, or the part of one in which the picture stays alike.

    It is the middle one, which is clear of dissolves and nearest to all the rest. Of a view that
    stands still for long, it is the middle of the start.
    """
    view: list[Sample[Frame]] = []
    last, last_step = None, 0.0
    for sample in samples:
        step = float(changed(last.glance, sample.glance)) if last else 0.0
        is_cut = step > max(CUT, CUT_OVER_MOTION * last_step)
        if view and (is_cut or _has_moved_on(view[0], sample)):
            yield view[len(view) // 2]
            view = []
        if not view or sample.time - view[0].time <= MOST_SECONDS:
            view.append(sample)
        last, last_step = sample, step
    if view:
        yield view[len(view) // 2]


def _has_moved_on[Frame](first: Sample[Frame], sample: Sample[Frame]) -> bool:
    age = sample.time - first.time
    if age < LEAST_SECONDS:
        return False
    needed = NEW_VIEW if age < MOST_SECONDS else SLIGHT_CHANGE
    return bool(changed(first.glance, sample.glance) > needed)
