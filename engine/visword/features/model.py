"""Local features, and what an extractor must offer."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from visword.errors import ImageError
from visword.features.embedding.vectors import quantized


@dataclass(frozen=True, eq=False)
class Features:
    """An image's local features, in pixels of the picture at full size.

    `keypoints` is (n, 4): x, y, diameter, and degrees clockwise from the x axis. The top left
    corner of the picture is (0, 0). `descriptors` is (n, d), and `size` is (width, height).
    `embedding` is the whole picture's, (384,), from an index of the `learned` preset.
    """

    keypoints: np.ndarray
    descriptors: np.ndarray
    size: tuple[int, int]
    embedding: np.ndarray | None = None

    def __post_init__(self) -> None:
        keypoints = checked_matrix(self.keypoints, "keypoints").astype(np.float32, copy=False)
        descriptors = checked_matrix(self.descriptors, "descriptors")
        if keypoints.shape != (len(descriptors), 4):
            raise ImageError(
                f"keypoints must have shape ({len(descriptors)}, 4), a row of x, y, size and "
                f"degrees for each descriptor, not {keypoints.shape}"
            )
        size = np.asarray(self.size)
        if (
            size.shape != (2,)
            or size.dtype.kind not in "iuf"
            or not (size.min() >= 1 and size.max() < 2**31)
        ):
            raise ImageError(f"size must be the picture's (width, height), not {self.size!r}")
        if ((keypoints[:, :2] < -1) | (keypoints[:, :2] > size + 1)).any():
            raise ImageError(f"keypoints lie outside the picture of {size[0]} x {size[1]} pixels")
        if (keypoints[:, 2] <= 0).any():
            raise ImageError("keypoint sizes must be above 0")
        object.__setattr__(self, "keypoints", keypoints)
        object.__setattr__(self, "descriptors", descriptors)
        object.__setattr__(self, "size", (int(size[0]), int(size[1])))
        if self.embedding is not None:
            object.__setattr__(self, "embedding", quantized(self.embedding))

    def __len__(self) -> int:
        return len(self.keypoints)


def flipped(keypoints: np.ndarray, width: int) -> np.ndarray:
    """Keypoints as they lie in a picture of this width, flipped left to right."""
    x, y, size, degrees = keypoints.T
    return np.stack([width - x, y, size, (180 - degrees) % 360], axis=1)


def checked_matrix(values: np.ndarray, name: str) -> np.ndarray:
    """`values` as a two-dimensional array of finite numbers."""
    matrix = np.asarray(values)
    if matrix.ndim != 2 or matrix.dtype.kind not in "iuf":
        raise ImageError(
            f"{name} must be a matrix of numbers, not {matrix.dtype} of shape {matrix.shape}"
        )
    if matrix.dtype.kind == "f" and not (np.abs(matrix) <= np.finfo(np.float32).max).all():
        raise ImageError(f"{name} hold NaN or infinite values")
    return matrix


class Extractor(Protocol):
    """A module of this folder that describes grey pixels.

    It may also define `mirror(descriptors)`, the descriptors of the flipped picture, which saves
    extracting twice.
    """

    WIDTH: int | None  # columns of a descriptor; None for any

    def detect(self, pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
        """At most `limit` keypoints (n, 4), with pixel centres at integers, and descriptors."""

    def embed(self, descriptors: np.ndarray) -> np.ndarray:
        """Descriptors as float32 points between which Euclidean distance is meaningful."""
