"""Which extrema become features, when there are more than an image may have."""

import numpy as np

from visword.features.sift.extrema import CONTRAST, SIZE, X, Y

CANDIDATES_A_FEATURE = 2.5
SIZE_EXPONENT = 0.75
CROWDING_EXPONENT = 0.75
CELLS_ACROSS = 7


def best_first(extrema: np.ndarray, area: int, limit: int | None) -> np.ndarray:
    """Up to `limit` rows of the table, by falling worth.

    Large features survive blur and distance, and one busy patch must not take the whole budget, so
    worth rises with contrast and size, and falls with the number of better ones in the same cell.
    """
    worth = extrema[:, CONTRAST] * extrema[:, SIZE] ** np.float32(SIZE_EXPONENT)
    order = np.argsort(-worth)
    if limit is not None:
        order = order[: int(CANDIDATES_A_FEATURE * limit)]
    cells_a_pixel = np.float32(CELLS_ACROSS / area**0.5)
    column = (extrema[order, X] * cells_a_pixel).astype(np.uint16)
    row = (extrema[order, Y] * cells_a_pixel).astype(np.uint16)
    cells = row * (column.max(initial=0) + 1) + column
    by_cell = np.argsort(cells, kind="stable")
    cells, order = cells[by_cell], order[by_cell]
    better = np.arange(len(order), dtype=np.float32) - np.searchsorted(cells, cells).astype(
        np.float32
    )
    return order[np.argsort(-worth[order] / (3 + better) ** CROWDING_EXPONENT)[:limit]]
