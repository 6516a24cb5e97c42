"""Raw 11 x 11 patches every 8 pixels, compared without their brightness and contrast."""

import numpy as np

from visword.features.grid import grid_keypoints, widened_step

PATCH = 11
STEP = 8
WIDTH = PATCH * PATCH
FAINT = 4.0  # grey levels of standard deviation. Fainter patches shrink towards zero.


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    step = widened_step(pixels.shape, PATCH, STEP, limit)
    keypoints, _, (top, left) = grid_keypoints(pixels.shape, PATCH, step)
    if not len(keypoints):
        return keypoints, np.empty((0, WIDTH), np.uint8)
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (PATCH, PATCH))
    return keypoints, windows[top::step, left::step].reshape(-1, WIDTH).copy()


def embed(descriptors: np.ndarray) -> np.ndarray:
    points = descriptors.astype(np.float32)
    points -= points.mean(axis=1, keepdims=True)
    points /= np.maximum(np.linalg.norm(points, axis=1, keepdims=True), FAINT * PATCH)
    return points
