"""OpenCV's SIFT (Lowe 2004). It is version 1 of `sift`, so stored indexes rely on every number."""

from typing import Any

import numpy as np

from visword.features.keypoints import by_worth_and_spread, keypoint_table
from visword.features.root_sift import WIDTH, embed, mirror

__all__ = ["WIDTH", "detect", "embed", "mirror"]

CONTRAST_THRESHOLD = 0.006  # far below OpenCV's, so that dim and smooth pictures get features
# Lowe's 1.6 finds features of the same size in a picture of 1.8 times the pixels, and as the cost
# of a descriptor follows sigma squared, in 1.8 times the time.
SIGMA = 1.2
CANDIDATES_A_FEATURE = 2.5
SIZE_EXPONENT = 0.75
CROWDING_EXPONENT = 0.75
CELLS_ACROSS = 7


def opencv_sift(limit: int | None) -> Any:
    import cv2

    candidates = int(CANDIDATES_A_FEATURE * (limit or 0))
    return cv2.SIFT.create(candidates, 3, CONTRAST_THRESHOLD, 10, SIGMA, cv2.CV_8U, True)


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Only the chosen keypoints are described, which saves more than a second pyramid costs."""
    sift = opencv_sift(limit)
    found = sift.detect(pixels)
    if not found:
        return np.empty((0, 4), np.float32), np.empty((0, WIDTH), np.uint8)
    table = keypoint_table(found)
    order = np.lexsort(table.T)  # OpenCV's own order depends on its threads
    best = order[_by_worth(table[order], pixels.size)[:limit]]
    return table[best, :4], sift.compute(pixels, [found[i] for i in best.tolist()])[1]


def _by_worth(table: np.ndarray, area: int) -> np.ndarray:
    """Rank rows of x, y, size, angle and contrast. Large features survive blur and distance."""
    worth = table[:, 4] * table[:, 2] ** SIZE_EXPONENT
    cells = table[:, :2] * (CELLS_ACROSS / area**0.5)
    return by_worth_and_spread(worth, cells, CROWDING_EXPONENT)
