"""OpenCV's SIFT (Lowe 2004), compared as RootSIFT (Arandjelović and Zisserman 2012)."""

import numpy as np

WIDTH = 128
CONTRAST_THRESHOLD = 0.004


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    sift = cv2.SIFT.create(limit or 0, 3, CONTRAST_THRESHOLD, 10, 1.6, cv2.CV_8U, True)
    found, descriptors = sift.detectAndCompute(pixels, None)
    if not found:
        return np.empty((0, 4), np.float32), np.empty((0, WIDTH), np.uint8)
    table = np.array([(*k.pt, k.size, k.angle, k.response) for k in found], np.float32)
    best = np.lexsort((*table.T[:4], -table[:, 4]))[:limit]
    return table[best, :4], descriptors[best]


def embed(descriptors: np.ndarray) -> np.ndarray:
    points = np.maximum(descriptors, 0, dtype=np.float32)
    points /= np.maximum(points.sum(axis=1, keepdims=True), 1e-12)
    return np.sqrt(points, out=points)


def mirror(descriptors: np.ndarray) -> np.ndarray:
    """A flip reverses the rows of the 4 x 4 grid and the sense of the 8 orientation bins."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, WIDTH)
