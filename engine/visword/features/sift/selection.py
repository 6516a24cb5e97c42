"""Which extrema become features, when there are more than an image may have.

Large features survive blur and distance, so worth rises with size as well as contrast.
"""

import numpy as np

from visword.features.keypoints import by_worth_and_spread
from visword.features.sift.extrema import CONTRAST, SIZE, X, Y

LARGE_AREA = 1_000_000  # a picture of this many pixels may hold many separate things
LARGE_CELL_SIDE = 48  # pixels
CELLS_ACROSS = 7  # in a smaller picture
CANDIDATES_A_FEATURE = 2.5  # there


def best_first(extrema: np.ndarray, area: int, limit: int | None) -> np.ndarray:
    """Up to `limit` rows of the table."""
    places = extrema[:, [X, Y]]
    if limit is not None and area >= LARGE_AREA:
        # Cells nearly take turns, or the print on a page would leave nothing for a pale photo.
        # Size counts for less, since a small thing has only small features.
        worth = extrema[:, CONTRAST] * extrema[:, SIZE] ** 0.4
        return by_worth_and_spread(worth, places // LARGE_CELL_SIDE, crowding=3)[:limit]
    worth = extrema[:, CONTRAST] * extrema[:, SIZE] ** 0.75
    rows = np.argsort(-worth)[: limit and int(CANDIDATES_A_FEATURE * limit)]
    cells = places[rows] * (CELLS_ACROSS / area**0.5)
    return rows[by_worth_and_spread(worth[rows], cells, crowding=0.75)[:limit]]
