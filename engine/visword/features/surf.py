"""SURF (Bay et al. 2008). OpenCV's wheels leave it out, so mahotas finds the interest points.

They are described here, because mahotas 1.4's own descriptors change when a picture is turned.
"""

import numpy as np

from visword.errors import require
from visword_storage.compiled import inlined, kernel

WIDTH = 64
DIAMETER = 9 / 1.2  # the paper's 9 x 9 filter stands for a scale of 1.2
SECTORS = 72  # of a turn; the dominant direction is the strongest sixth of them


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    require("mahotas", "surf")
    import cv2
    from mahotas.features.surf import interest_points

    y, x, scale = interest_points(pixels, max_points=limit)[:, :3].T  # the strongest first
    places = np.column_stack([x, y, scale])
    radians, descriptors = np.empty(len(places)), np.zeros((len(places), WIDTH), np.float32)
    _describe(cv2.integral(pixels, sdepth=cv2.CV_64F), places, radians, descriptors)
    descriptors /= np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1e-12)
    keypoints = np.column_stack([x, y, DIAMETER * scale, np.degrees(radians) % 360])
    return keypoints.astype(np.float32), descriptors


def embed(descriptors: np.ndarray) -> np.ndarray:
    return descriptors.astype(np.float32, copy=False)


@inlined
def _haar(sums: np.ndarray, x: float, y: float, reach: float) -> tuple[float, float]:
    """Right minus left, and lower minus upper, of a square. Zero if it leaves the picture."""
    column, row, half = int(np.floor(x)) + 1, int(np.floor(y)) + 1, max(1, round(reach))
    left, right, top, bottom = column - half, column + half, row - half, row + half
    if left < 0 or top < 0 or right >= sums.shape[1] or bottom >= sums.shape[0]:
        return 0.0, 0.0
    a, b, c, d = sums[top, left], sums[top, right], sums[bottom, left], sums[bottom, right]
    across = c + d - a - b - 2 * (sums[bottom, column] - sums[top, column])
    down = b + d - a - c - 2 * (sums[row, right] - sums[row, left])
    return across, down


@inlined
def _direction(sums: np.ndarray, x: float, y: float, scale: float) -> float:
    sectors = np.zeros(SECTORS, np.complex128)
    for i in range(-6, 7):
        for j in range(-6, 7):
            if i * i + j * j < 36:
                across, down = _haar(sums, x + j * scale, y + i * scale, 2 * scale)
                sector = int((np.arctan2(down, across) / (2 * np.pi) + 1) * SECTORS) % SECTORS
                sectors[sector] += complex(across, down) * np.exp(-(i * i + j * j) / 12.5)
    best = 0j
    for first in range(SECTORS):
        total = 0j
        for sector in range(first, first + SECTORS // 6):
            total += sectors[sector % SECTORS]
        if abs(total) > abs(best):
            best = total
    return np.arctan2(best.imag, best.real)


@kernel
def _describe(
    sums: np.ndarray, places: np.ndarray, radians: np.ndarray, descriptors: np.ndarray
) -> None:
    """Sum the turned responses, and their sizes, over 4 x 4 cells of 5 x 5 samples each."""
    falloff = np.exp(-((np.arange(20) - 9.5) ** 2) / (2 * 3.3**2))
    for point in range(len(places)):
        x, y, scale = places[point]
        radians[point] = _direction(sums, x, y, scale)
        cos, sin = np.cos(radians[point]), np.sin(radians[point])
        for i in range(20):
            for j in range(20):
                u, v = (j - 9.5) * scale, (i - 9.5) * scale
                across, down = _haar(sums, x + cos * u - sin * v, y + sin * u + cos * v, scale)
                along = (cos * across + sin * down) * falloff[i] * falloff[j]
                aside = (cos * down - sin * across) * falloff[i] * falloff[j]
                cell = 4 * (i // 5 * 4 + j // 5)
                descriptors[point, cell] += along
                descriptors[point, cell + 1] += aside
                descriptors[point, cell + 2] += abs(along)
                descriptors[point, cell + 3] += abs(aside)
