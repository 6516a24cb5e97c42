"""OpenCV's ORB (Rublee et al. 2011): 256 bits a keypoint, packed into 32 bytes."""

import numpy as np

from visword.errors import ImageError
from visword.features.keypoints import keypoint_table

WIDTH = 32
FAST_THRESHOLD = 7  # OpenCV's 20 leaves dim pictures with few corners
BORDER = 19


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    nothing = np.empty((0, 4), np.float32), np.empty((0, WIDTH), np.uint8)
    if min(pixels.shape) <= 2 * BORDER:
        return nothing
    # ORB shares its quota out over the scales, so it cannot do without one.
    quota = limit or pixels.size // 16
    orb = cv2.ORB.create(quota, edgeThreshold=BORDER, fastThreshold=FAST_THRESHOLD)
    found, descriptors = orb.detectAndCompute(pixels, None)
    if not found:
        return nothing
    table = keypoint_table(found)
    best = np.lexsort((*table.T[:4], -table[:, 4]))[:limit]
    return table[best, :4], descriptors[best]


def embed(descriptors: np.ndarray) -> np.ndarray:
    """A column a bit, so that squared Euclidean distance is Hamming distance."""
    packed = descriptors.clip(0, None).astype(np.uint8)
    if (packed != descriptors).any():
        raise ImageError("orb descriptors are bytes, and these hold other numbers")
    return np.unpackbits(packed, axis=1).astype(np.float32)
