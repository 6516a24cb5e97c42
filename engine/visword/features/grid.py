"""Square patches on a regular grid, for the extractors that detect nothing."""

import numpy as np


def grid_keypoints(
    shape: tuple[int, ...], patch: int, step: int
) -> tuple[np.ndarray, tuple[int, int], tuple[int, int]]:
    """A centred grid: its keypoints row by row, its (rows, columns), and its (top, left) margin."""
    rows, columns = _counts(shape, patch, step)
    top, left = ((side - patch) % step // 2 for side in shape)
    keypoints = np.zeros((rows, columns, 4), np.float32)
    keypoints[..., 0] = left + (patch - 1) / 2 + step * np.arange(columns)
    keypoints[..., 1] = top + (patch - 1) / 2 + step * np.arange(rows)[:, None]
    keypoints[..., 2] = patch
    return keypoints.reshape(-1, 4), (rows, columns), (top, left)


def widened_step(shape: tuple[int, ...], patch: int, step: int, limit: int | None) -> int:
    """The least multiple of `step` that gives at most `limit` patches."""
    wide = step
    while limit and np.prod(_counts(shape, patch, wide)) > limit:
        wide += step
    return wide


def thinned(
    keypoints: np.ndarray, descriptors: np.ndarray, limit: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """At most `limit` features, evenly spaced in the order given."""
    if limit is None or len(keypoints) <= limit:
        return keypoints, descriptors
    kept = np.arange(limit) * len(keypoints) // limit
    return keypoints[kept], descriptors[kept]


def _counts(shape: tuple[int, ...], patch: int, step: int) -> tuple[int, int]:
    rows, columns = (max(0, (side - patch) // step + 1) for side in shape)
    return rows, columns
