"""What the keypoint detectors share: OpenCV's objects as an array, and ranking."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np


def keypoint_table(found: Sequence[Any]) -> np.ndarray:
    """(n, 5) float32: x, y, size, angle and response. A tuple a row takes five times as long."""
    import cv2

    columns = ([*map(attrgetter(name), found)] for name in ("size", "angle", "response"))
    return np.column_stack([cv2.KeyPoint.convert(found), *columns]).astype(np.float32)


def by_worth_and_spread(worth: np.ndarray, cells: np.ndarray, crowding: float) -> np.ndarray:
    """Rank keypoints, so that one busy patch does not take the whole budget.

    The whole parts of `cells` (n, 2) are each one's column and row. Its worth falls with the number
    of better ones in its cell, to the power of `crowding`.
    """
    column, row = cells.astype(np.int64).T
    numbers = row << 32 | column
    order = np.lexsort((-worth, numbers))
    better = np.arange(len(order)) - np.searchsorted(numbers[order], numbers[order])
    return order[np.argsort(-worth[order] / (3 + better) ** crowding, kind="stable")]
