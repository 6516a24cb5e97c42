"""One score from all that is known of a candidate: its words, its geometry and its sketch."""

import math

from visword.matching.verification import Verdict

CHANCE_INLIERS = 3  # distinct ones that unrelated images commonly have
INLIERS_TO_DOUBLE = 4  # beyond chance, each this many add the similarity once more
UNMATCHED_WORTH = 0.5  # of inliers that make no match, which are often chance too
FEATURES_TO_DOUBLE = 300  # or one for each this many features of the query, if that is more
USUAL_FEATURES = 1200  # of a picture that shows one thing

# For each likeness of a match: the value at which it costs nothing, and the weight of a shortfall.
COLOUR_IN_PLACE = 0.95, 5.0
DETAIL_IN_PLACE = 0.95, 5.0
# A palette only raises, from a likeness that a quarter of unrelated candidates reach. Were it to
# lower, as other light does to a true one, every grey picture would rise above those with colour.
CHANCE_PALETTE_LIKENESS, PALETTE_WEIGHT = 0.4, 3.0


def fused_score(similarity: float, verdict: Verdict, query_features: int) -> float:
    """Under 1 for a look-alike, and from 1 to 2 for a match. `similarity` is that of the words."""
    unit = max(INLIERS_TO_DOUBLE, query_features / FEATURES_TO_DOUBLE)
    support = max(verdict.distinct - CHANCE_INLIERS, 0) / unit
    if verdict.match:  # then only what lies inside the outline counts
        strength = similarity * (1 + support)
        # The words' similarity was divided by the square root of all the picture's features.
        strength *= math.sqrt(max(verdict.features_beside / max(query_features, USUAL_FEATURES), 1))
        strength *= _factor(verdict.colour_likeness, *COLOUR_IN_PLACE)
        strength *= _factor(verdict.detail_likeness, *DETAIL_IN_PLACE)
    else:
        strength = similarity * (1 + UNMATCHED_WORTH * support)
        beyond_chance = max((verdict.palette_likeness or 0) - CHANCE_PALETTE_LIKENESS, 0)
        strength *= math.exp(PALETTE_WEIGHT * beyond_chance)
    return verdict.match + strength / (1 + strength)


def _factor(likeness: float | None, enough: float, weight: float) -> float:
    """Only a difference marks a candidate down, so having no colour or no sketch never does."""
    return 1.0 if likeness is None else math.exp(weight * min(likeness - enough, 0))
