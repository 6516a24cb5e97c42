"""Upright RootSIFT of 16 x 16 patches, every 8 pixels (Lazebnik, Schmid and Ponce 2006).

Overlapping patches share their cells, so gradients are pooled once for the whole picture.
"""

import numpy as np

from visword.features.grid import grid_keypoints, widened_step
from visword_storage.compiled import kernel

WIDTH = 128
CELL = 4  # pixels; a patch is 4 x 4 cells of 8 orientations
PATCH = 4 * CELL
STEP = 8
FAINT = 2.0  # grey levels a pixel. Fainter patches shrink towards zero, so noise is not amplified.
UNIT = 512  # the length of a descriptor, as in OpenCV

_FALLOFF = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)  # Lowe's window: sigma is half the patch
_WINDOW = np.outer(_FALLOFF, _FALLOFF).astype(np.float32)


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    return describe_grid(pixels, widened_step(pixels.shape, PATCH, STEP, limit))


def embed(descriptors: np.ndarray) -> np.ndarray:
    return np.multiply(descriptors, 1 / UNIT, dtype=np.float32)


def describe_grid(pixels: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
    """Keypoints and uint8 descriptors every `step` pixels, a multiple of CELL.

    The picture is not smoothed first, since the finest texture helps to tell scenes apart.
    """
    import cv2

    keypoints, (rows, columns), (top, left) = grid_keypoints(pixels.shape, PATCH, step)
    descriptors = np.empty((rows, columns, WIDTH), np.uint8)
    if len(keypoints):
        across = cv2.Sobel(pixels, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
        down = cv2.Sobel(pixels, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
        magnitudes, angles = cv2.cartToPolar(across, down)
        height, width = (rows - 1) * step + PATCH, (columns - 1) * step + PATCH
        cells = _pool(magnitudes, angles, top, left, height, width)
        floor = np.float32(FAINT * CELL**2 * _WINDOW.sum())
        roots, totals = np.sqrt(cells).reshape(len(cells), -1), cells @ np.ones(8, np.float32)
        _gather(roots, totals, _WINDOW, step // CELL, floor, descriptors)
    return keypoints, descriptors.reshape(-1, WIDTH)


@kernel
def _pool(
    magnitudes: np.ndarray, angles: np.ndarray, top: int, left: int, height: int, width: int
) -> np.ndarray:
    """Share each gradient of a rectangle between 2 x 2 cells and two of 8 orientations.

    The result has a rim of one cell, which takes what falls outside.
    """
    columns = width // CELL + 2
    cells = np.zeros((height // CELL + 2, columns * 8), np.float32)
    line = np.empty(columns * 8, np.float32)
    for y in range(height):
        line[:] = 0
        for x in range(width):
            turn = angles[top + y, left + x] * np.float32(4 / np.pi)
            low = np.int64(turn)
            upper = magnitudes[top + y, left + x] * (turn - np.float32(low))
            lower = magnitudes[top + y, left + x] - upper
            at = (x + CELL // 2) // CELL * 8
            right = np.float32(((x + CELL // 2) % CELL + 0.5) / CELL)
            first, second = np.uint64(at + (low & 7)), np.uint64(at + ((low + 1) & 7))
            line[first] += lower - lower * right
            line[second] += upper - upper * right
            line[first + np.uint64(8)] += lower * right
            line[second + np.uint64(8)] += upper * right
        row = (y + CELL // 2) // CELL
        below = np.float32(((y + CELL // 2) % CELL + 0.5) / CELL)
        for at in range(len(line)):
            cells[row, at] += line[at] - line[at] * below
            cells[row + 1, at] += line[at] * below
    return cells.reshape(-1, columns, 8)


@kernel
def _gather(
    roots: np.ndarray,
    totals: np.ndarray,
    window: np.ndarray,
    stride: int,
    floor: float,
    descriptors: np.ndarray,
) -> None:
    """RootSIFT is sqrt(weight * bin / total), so the roots of the bins are shared too."""
    weights = np.repeat(np.sqrt(window), 8)
    values = np.empty(WIDTH, np.float32)
    for row in range(descriptors.shape[0]):
        for column in range(descriptors.shape[1]):
            y, x = row * stride + 1, column * stride + 1
            total = np.float32(0)
            for down in range(4):
                for across in range(4):
                    total += window[down, across] * totals[y + down, x + across]
                for at in range(32):
                    values[np.uint64(32 * down + at)] = roots[y + down, np.uint64(8 * x + at)]
            scale = np.float32(UNIT) / np.sqrt(np.maximum(total, floor))
            for at in range(WIDTH):
                value = np.int32(values[at] * weights[at] * scale + np.float32(0.5))
                descriptors[row, column, at] = min(value, np.int32(255))
