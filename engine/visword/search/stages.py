"""Walking a large collection in two stages (after Moffat and Zobel 1996).

The most telling lists are walked whole. The images that then lead, the finalists, are looked up in
the other lists, so their scores are exact. An image that is no finalist is not found.
"""

from collections.abc import Sequence

import numpy as np

from visword.search.weighting import Statistics, WeightedQuery

FINALISTS_A_CANDIDATE = 12
LEAST_FINALISTS = 200
LEAST_IMAGES_A_FINALIST = 200  # with fewer, looking them up saves little over walking


def finalists(query: WeightedQuery, statistics: Statistics, limit: int) -> int:
    """How many a shortlist of this length needs, or 0 if every list should be walked whole."""
    count = max(LEAST_FINALISTS, FINALISTS_A_CANDIDATE * limit)
    pays = statistics.images >= LEAST_IMAGES_A_FINALIST * count and query.deferred.any()
    return count if pays else 0


def floor_of(leading: Sequence[np.ndarray], count: int) -> float:
    """The first stage's score that makes a finalist, from each part's best. 0 if too few score."""
    scores = np.sort(np.concatenate(leading))
    return float(scores[-count]) if len(scores) >= count else 0.0
