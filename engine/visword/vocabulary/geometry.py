"""A keypoint in 32 bits: 10 each for x and y, and 6 each for size and angle, from the low end."""

import numpy as np

POSITION_STEPS = 1024  # across the picture's width, or its height
SIZE_STEPS_AN_OCTAVE = 6
LEAST_SIZE = 2.0**-10  # of the square root of the picture's area

SIZES = (LEAST_SIZE * 2 ** (np.arange(64) / SIZE_STEPS_AN_OCTAVE)).astype(np.float32)
DEGREES = (np.arange(64) * 360 / 64).astype(np.float32)


def pack(keypoints: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    x, y = (
        (keypoints[:, :2] / size * POSITION_STEPS).clip(0, POSITION_STEPS - 1).T.astype(np.uint32)
    )
    octaves = np.log2(keypoints[:, 2] / (LEAST_SIZE * np.sqrt(float(size[0] * size[1]))))
    scale = np.rint(octaves * SIZE_STEPS_AN_OCTAVE).clip(0, 63).astype(np.uint32)
    angle = np.rint(keypoints[:, 3] % 360 * (64 / 360)).astype(np.uint32) % 64
    return x | y << 10 | scale << 20 | angle << 26


def unpack(geometry: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """(n, 4) float32 keypoints, in pixels of a picture of this size."""
    x, y = geometry & 1023, geometry >> 10 & 1023
    columns = (
        (x + 0.5) * (size[0] / POSITION_STEPS),
        (y + 0.5) * (size[1] / POSITION_STEPS),
        SIZES[geometry >> 20 & 63] * np.sqrt(float(size[0] * size[1])),
        DEGREES[geometry >> 26],
    )
    return np.stack(columns, axis=1, dtype=np.float32)
