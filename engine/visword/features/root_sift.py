"""SIFT's descriptor as data: 4 x 4 cells of 8 orientation bins, whichever extractor made it."""

import numpy as np

WIDTH = 128


def embed(descriptors: np.ndarray) -> np.ndarray:
    """RootSIFT (Arandjelović and Zisserman 2012)."""
    points = np.maximum(descriptors, 0, dtype=np.float32)
    points /= np.maximum(points.sum(axis=1, keepdims=True), 1e-12)
    return np.sqrt(points, out=points)


def mirror(descriptors: np.ndarray) -> np.ndarray:
    """A flip reverses the rows of the 4 x 4 grid and the sense of the 8 orientation bins."""
    return descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)].reshape(-1, WIDTH)
