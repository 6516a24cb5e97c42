"""A closer look at a query: when it is worth taking, and what it adds to the first one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from visword.errors import OptionError
from visword.features.batch import Source
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.views import extract_views
from visword.matching.outline import Outline
from visword.matching.probe import Probe
from visword.presets import Settings
from visword.search.options import SearchOptions
from visword.search.results import Hit, Results
from visword.vocabulary.vocabulary import Vocabulary

GROWTH = 6  # times the pixels and features of the first look
SMALL_SHARE = 1 / 3  # of the query's area
LEAST_GAIN = 2.5  # times the pixels of the first look that a query must have, to count as large
# Shares of the query's features that explain it. Several matches are a sign of more to find.
FILLED_BY_ONE, FILLED_BY_SEVERAL = 0.6, 0.95


def first_look(settings: Settings) -> Extraction:
    """How a query is extracted. It starts small even where the collection's pictures do not."""
    return replace(settings.extraction, growth=1)


def closer_probes(
    vocabulary: Vocabulary,
    settings: Settings,
    image: Source,
    options: SearchOptions,
    first: Probe,
    matches: Sequence[Hit],
) -> list[Probe]:
    """The query at a higher resolution, or nothing if the first look and its matches will do."""
    usual = first_look(settings)
    if isinstance(image, Features):
        if options.detail:
            raise OptionError("detail needs pixels, and the query is features")
        return []
    if options.detail is False or not options.verify or usual.area is None:
        return []
    width, height = first.region[2:]
    seen = usual.growth_for(width, height)
    if options.detail is None:
        is_large = width * height >= LEAST_GAIN * seen * usual.area and LEAST_GAIN * seen <= GROWTH
        if not is_large or len(matches) >= options.k or _is_explained(first, matches):
            return []
    closer = replace(
        usual, area=GROWTH * usual.area, limit=usual.limit and GROWTH * usual.limit, strips=False
    )
    views = extract_views(closer, options.region, options.mirror, image)
    return Probe.of_views(vocabulary, views, settings.assignments)


def merged(first: Results, closer: Results, options: SearchOptions) -> Results:
    """The first look's hits, and the closer look's matches.

    Look-alikes keep the first look's order, since more pixels say no more about a whole picture.
    """
    best = {hit.key: hit for hit in first}
    for hit in closer.matches:
        if is_small_in(hit, options.region[2:] if options.region else closer.query_size):
            best[hit.key] = max(best.get(hit.key, hit), hit, key=_evidence)
    groups: dict[object, Hit] = {}
    for hit in sorted(best.values(), key=lambda hit: (-hit.score, hit.key)):
        groups.setdefault(options.group_of(hit.key, hit.metadata), hit)
    return replace(
        first,
        hits=tuple(groups.values())[: options.k],
        postings_walked=first.postings_walked + closer.postings_walked,
        missing_shards=tuple(sorted({*first.missing_shards, *closer.missing_shards})),
    )


def is_small_in(match: Hit, query_size: Sequence[float] | None) -> bool:
    """Whether a closer look has a say. What fills the query was judged by the first."""
    assert match.query_outline and query_size
    x, y = np.transpose(match.query_outline)
    area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    return bool(area <= SMALL_SHARE * query_size[0] * query_size[1])


def _evidence(hit: Hit) -> tuple[bool, bool, int]:
    return bool(hit.match), bool(hit.copy), hit.inliers or 0


def _is_explained(upright: Probe, matches: Sequence[Hit]) -> bool:
    points = upright.keypoints[:, :2]
    covered = np.array([_inside(points, hit.query_outline) for hit in matches if hit.query_outline])
    if not len(covered):
        return False
    by_one, by_all = covered.mean(axis=1).max(), covered.any(axis=0).mean()
    return bool(by_one >= FILLED_BY_ONE or by_all >= FILLED_BY_SEVERAL)


def _inside(points: np.ndarray, outline: Outline) -> np.ndarray:
    """A point is inside if it is on the same side of every edge."""
    corners = np.array(outline)
    edges, offsets = np.roll(corners, -1, axis=0) - corners, points[:, None] - corners
    sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
    return (sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)
