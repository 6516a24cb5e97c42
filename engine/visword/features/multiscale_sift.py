"""Dense RootSIFT every 4 pixels, on the picture at several sizes."""

import numpy as np

from visword.features.dense_sift import CELL, WIDTH, describe_grid, embed
from visword.features.grid import thinned

__all__ = ["WIDTH", "detect", "embed"]

PATCHES = (12, 16, 20, 25, 32, 40, 50, 64)  # in pixels of the picture given
BLUR = 0.7  # evens out what the two kinds of resampling leave


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    height, width = pixels.shape
    places, descriptors = [], []
    for patch in PATCHES:
        zoom = 4 * CELL / patch
        size = max(1, round(width * zoom)), max(1, round(height * zoom))
        resampling = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR
        resized = cv2.resize(pixels, size, interpolation=resampling).astype(np.float32)
        keypoints, found = describe_grid(cv2.GaussianBlur(resized, (0, 0), BLUR), CELL)
        keypoints[:, :2] = (keypoints[:, :2] + 0.5) * (width / size[0], height / size[1]) - 0.5
        keypoints[:, 2] = patch
        places.append(keypoints)
        descriptors.append(found)
    return thinned(np.concatenate(places), np.concatenate(descriptors), limit)
