"""Embeddings as they are stored and compared: int8 vectors, of which only the direction counts."""

from collections.abc import Sequence

import numpy as np

from visword.errors import ImageError

COLUMN = "embedding"  # its name in the catalogue; a cell is the vector's bytes
WIDTH = 384
LARGEST = 127


def quantized(vector: np.ndarray) -> np.ndarray:
    """(WIDTH,) int8, with its largest value at LARGEST. Doing it twice changes nothing."""
    values = np.asarray(vector)
    if values.shape != (WIDTH,) or values.dtype.kind not in "iuf":
        raise ImageError(
            f"an embedding is {WIDTH} numbers, not {values.dtype} of shape {values.shape}"
        )
    largest = np.abs(values, dtype=np.float64).max()
    if not 0 < largest < np.inf:
        raise ImageError("an embedding must be finite, and not all zero")
    return np.rint(values / largest * LARGEST).astype(np.int8)


def of_cells(cells: Sequence[bytes | None]) -> np.ndarray:
    """(n, WIDTH) int8. A picture without an embedding has a row of zeros."""
    absent = bytes(WIDTH)
    rows = b"".join([cell or absent for cell in cells])
    return np.frombuffer(rows, np.int8).reshape(len(cells), WIDTH)


def cosines(query: np.ndarray, others: np.ndarray) -> np.ndarray:
    """NaN for a row of zeros. Sums are of integers, so they are the same on every shard."""
    query, others = query.astype(np.int32), others.astype(np.int32)
    lengths = np.sqrt(np.einsum("ij,ij->i", others, others) * float(query @ query))
    return others @ query / np.where(lengths > 0, lengths, np.nan)
