"""Which extrema become features in a large picture, which may hold many separate things."""

import numpy as np

from visword.features.sift.extrema import CONTRAST, SIZE, X, Y

LEAST_AREA = 1_000_000
CELL_SIDE = 48  # pixels
CROWDING_EXPONENT = 3.0
SIZE_EXPONENT = 0.4  # a small thing on a page has only small features


def evenly(extrema: np.ndarray, limit: int | None) -> np.ndarray:
    """Up to `limit` rows of the table, nearly in turns from each cell.

    By contrast alone, the print on a page would leave nothing for a pale photo beside it.
    """
    worth = extrema[:, CONTRAST] * extrema[:, SIZE] ** SIZE_EXPONENT
    column, row = (extrema[:, [X, Y]] // CELL_SIDE).astype(np.int64).T
    cells = row << 32 | column
    order = np.lexsort((-worth, cells))
    better = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.argsort(-worth[order] / (3 + better) ** CROWDING_EXPONENT)[:limit]]
