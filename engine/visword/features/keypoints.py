"""OpenCV's keypoint objects as an array."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np


def keypoint_table(found: Sequence[Any]) -> np.ndarray:
    """(n, 5) float32: x, y, size, angle and response. A tuple a row takes five times as long."""
    import cv2

    columns = ([*map(attrgetter(name), found)] for name in ("size", "angle", "response"))
    return np.column_stack([cv2.KeyPoint.convert(found), *columns]).astype(np.float32)
