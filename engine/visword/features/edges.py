"""Oriented edge points: the "weak features" of Lazebnik, Schmid and Ponce (2006).

A point belongs to one of 2 scales x 8 directions, and its descriptor is that channel, one-hot.
"""

import numpy as np

from visword.features.grid import thinned

DIRECTIONS = 8  # over half a turn: which side of an edge is the darker does not count
SCALES = ((1.0, 3.0), (3.0, 1.5))  # blur in pixels, and the least gradient in grey levels a pixel
WIDTH = DIRECTIONS * len(SCALES)
STEP = 2


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    places, channels = [], []
    for scale, (blur, threshold) in enumerate(SCALES):
        smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), blur)
        across = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)[::STEP, ::STEP]
        down = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)[::STEP, ::STEP]
        magnitudes, degrees = cv2.cartToPolar(across, down, angleInDegrees=True)
        strong = np.flatnonzero(magnitudes > threshold)
        direction = np.rint(degrees.ravel()[strong] * (DIRECTIONS / 180)).astype(int) % DIRECTIONS
        y, x = np.divmod(strong, magnitudes.shape[1])
        sizes = np.full(len(strong), 4 * blur)
        places.append(np.column_stack([x * STEP, y * STEP, sizes, direction * (180 / DIRECTIONS)]))
        channels.append(scale * DIRECTIONS + direction)
    descriptors = np.eye(WIDTH, dtype=np.uint8).take(np.concatenate(channels), axis=0)
    return thinned(np.concatenate(places, dtype=np.float32), descriptors, limit)


def embed(descriptors: np.ndarray) -> np.ndarray:
    return descriptors.astype(np.float32)
