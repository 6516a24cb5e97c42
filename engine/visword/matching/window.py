"""The part of a picture near another, so that a comparison costs what the two share."""

from dataclasses import dataclass

import numpy as np

from visword.matching.alignment import Size, corners, moved

GRID = 64  # pixels. Edges lie on it, as JPEG's blocks and a pyramid's samples do
MARGIN = 0.05  # of the shared part, beyond one GRID: room for a mapping to be refined


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    size: Size

    @classmethod
    def around(cls, other: Size, mapping: np.ndarray, size: Size) -> Window:
        """In a picture of this size, which `mapping` takes to the other. All if they are apart."""
        reached = moved(np.linalg.inv(mapping), corners(other))
        low, high = reached.min(axis=0).clip(0, size), reached.max(axis=0).clip(0, size)
        if not (low < high).all():
            return cls(0, 0, size)
        margin = GRID + MARGIN * (high - low)
        low = np.maximum((low - margin) // GRID * GRID, 0).astype(int)
        high = np.minimum(np.ceil((high + margin) / GRID) * GRID, size).astype(int)
        (left, top), (width, height) = low.tolist(), (high - low).tolist()
        return cls(left, top, (width, height))

    @property
    def to_whole(self) -> np.ndarray:
        """The mapping from its pixels to the picture's."""
        return np.array([[1, 0, self.left], [0, 1, self.top], [0, 0, 1]], np.float64)

    def of(self, plane: np.ndarray) -> np.ndarray:
        width, height = self.size
        part = plane[self.top : self.top + height, self.left : self.left + width]
        return np.ascontiguousarray(part)
