"""The histogram intersection kernel, `sum(min(a, b))`, between all rows of sparse matrices."""

import numpy as np
import scipy.sparse

from visword.threads import parallel
from visword_storage.compiled import kernel

LANES = 64  # rows of `b` that are met at once


def intersections(a: scipy.sparse.csr_array, b: scipy.sparse.csr_array) -> np.ndarray:
    """(rows of a, rows of b) float32. Both come from `as_sparse`, and are equally wide."""
    result = np.empty((a.shape[0], b.shape[0]), np.float32)
    left = _parts(a)
    right = left if b is a else _parts(b)

    def fill(first: int) -> None:
        last = min(first + LANES, b.shape[0])
        top = first if b is a else 0  # the rest is the mirror image
        _against_tile(*left, *right, a.shape[1], top, first, last, result)
        if b is a:
            result[first:last, last:] = result[last:, first:last].T

    parallel(fill, range(0, b.shape[0], LANES))
    return result


def _parts(matrix: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    columns = matrix.indices.astype(np.uint32)
    return matrix.indptr.astype(np.int64), columns, matrix.data.astype(np.float32)


@kernel
def _against_tile(
    a_starts: np.ndarray,
    a_columns: np.ndarray,
    a_values: np.ndarray,
    b_starts: np.ndarray,
    b_columns: np.ndarray,
    b_values: np.ndarray,
    width: int,
    top: int,
    first: int,
    last: int,
    result: np.ndarray,
) -> None:
    """Fill `result[top:, first:last]`.

    Those rows of b are laid out densely, a lane each, so that one entry of a meets them all in a
    few vector instructions. Columns that none of them uses share slot 0, which is all zeros.
    """
    slots, used = np.zeros(width, np.uint32), 0
    for entry in range(b_starts[first], b_starts[last]):
        if not slots[b_columns[entry]]:
            used += 1
            slots[b_columns[entry]] = used
    tile = np.zeros((used + 1, LANES), np.float32)
    for row in range(first, last):
        for entry in range(b_starts[row], b_starts[row + 1]):
            tile[slots[b_columns[entry]], row - first] = b_values[entry]

    sums = np.empty(LANES, np.float32)
    for row in range(top, len(a_starts) - 1):
        sums[:] = 0
        for entry in range(np.uint64(a_starts[row]), np.uint64(a_starts[row + 1])):
            slot, value = slots[a_columns[entry]], a_values[entry]
            for lane in range(tile.shape[1]):
                other = tile[slot, lane]
                sums[lane] += other if other < value else value
        for lane in range(last - first):
            result[row, first + lane] = sums[lane]
