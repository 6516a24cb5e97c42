"""A user's own descriptors, of any width, compared by Euclidean distance as they are."""

import numpy as np

from visword.errors import ImageError

WIDTH = None


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    raise ImageError("this vocabulary holds custom features: pass visword.Features, not pixels")


def embed(descriptors: np.ndarray) -> np.ndarray:
    return descriptors.astype(np.float32, copy=False)
