"""Query expansion (Chum et al. 2007): verified matches lend the query their view of the object."""

from collections.abc import Sequence

import numpy as np

from visword.matching.probe import Probe
from visword.matching.verification import Verdict, project, within
from visword.search.parts import Candidate, Part
from visword.search.weighting import Statistics, WeightedQuery, weigh
from visword_storage.lookups import EncodedFeatures
from visword_storage.postings.records import Encoded

MOST_LENDERS = 4
LENT_WEIGHT = 2.5  # against 1 for the query, whose own features also decide the inliers


def expanded(
    part: Part,
    probe: Probe,
    query: WeightedQuery,
    verified: Sequence[tuple[Candidate, Verdict]],
    scoring: str,
    statistics: Statistics,
) -> WeightedQuery | None:
    """None if no match has anything to add. A copy has not: it shows the same view."""
    lenders = [pair for pair in verified if pair[1].match and not pair[1].copy][:MOST_LENDERS]
    if not lenders:
        return None
    queries = [(query, 1.0)]
    images = part.read(EncodedFeatures(), [candidate for candidate, _ in lenders])
    for (candidate, verdict), image in zip(lenders, images, strict=True):
        lender = Probe.of_encoded(image, candidate.entry.size)
        assert verdict.mapping is not None
        in_query = project(np.linalg.inv(verdict.mapping), lender.keypoints[:, :2])
        shown = within(in_query, probe.region)
        if shown.any():
            inside = Probe.of_encoded(_only(image, shown), candidate.entry.size)
            queries.append((weigh(inside.bag, scoring, statistics), LENT_WEIGHT))
    return WeightedQuery.summed(queries)


def _only(image: Encoded, wanted: np.ndarray) -> Encoded:
    words = image.words[wanted]
    signatures = image.signatures[np.isin(np.unique(image.words), words)]
    return Encoded(words, image.geometry[wanted], signatures)
