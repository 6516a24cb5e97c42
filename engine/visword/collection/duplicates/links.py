"""From the index alone: which pictures may be versions of each other, and how they line up."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import cv2
import numpy as np

from visword.collection.duplicates import looks, word_pairs
from visword.collection.duplicates.pictures import Pictures, Stored
from visword.collection.duplicates.stages import Stages
from visword.matching.alignment import affine_within, scaling, whole_mappings
from visword.matching.overlay import SKETCH_SLACK, Overlay
from visword.matching.planes import Planes
from visword.matching.probe import Probe
from visword.matching.verification import Verdict, verify
from visword.threads import streamed
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.postings.records import Encoded, Records

PICTURES_AT_ONCE = 256
PAIRS_AT_ONCE = 64
GLANCE = 24  # pixels a side, at which the turns of a whole picture are tried
SURE_GLANCE_ERROR, MOST_GLANCE_ERROR = 0.8, 10.0  # grey levels
SAME_SKETCH = 2.5  # grey levels; only the files can tell such pictures apart
RICH_FEATURES = 400
DOUBTFUL_SLACK = 3.0  # sketches that differ by more are not worth reading the files for

BY_LOOK, BY_WORDS, BY_MIRRORED_WORDS = range(3)


@dataclass(frozen=True, eq=False)
class Link:
    first: int
    second: int
    mapping: np.ndarray  # from the first's pixels to the second's
    distance: float  # between their sketches there, in grey levels


def find_links(pictures: Pictures, mirror: bool, edits: bool, stages: Stages) -> list[Link]:
    """With `edits`, a link that geometry vouches for stands even if the sketches differ."""
    pairs = _candidates(pictures, mirror, stages)
    batches = [pairs[at : at + PAIRS_AT_ONCE] for at in range(0, len(pairs), PAIRS_AT_ONCE)]
    links: dict[frozenset[int], Link] = {}

    def check(batch: np.ndarray) -> list[Link | None]:
        stored = pictures.stored(np.unique(batch[:, :2]).tolist())
        return [_link(pictures, stored, a, b, why, mirror, edits) for a, b, why in batch.tolist()]

    with stages.stage("Comparing sketches", len(pairs)) as advance:
        for found in streamed(check, batches):
            advance(len(found))
            for link in filter(None, found):
                links.setdefault(frozenset((link.first, link.second)), link)
    return list(links.values())


def sketch_planes(stored: Stored) -> Planes | None:
    return Planes.of(stored.sketch.pixels, stored.entry.size) if stored.sketch else None


def _candidates(pictures: Pictures, mirror: bool, stages: Stages) -> np.ndarray:
    """(m, 3) rows of two pictures and what suggests them: a few for each picture."""
    count, anchors = len(pictures), word_pairs.anchors_for(len(pictures))
    every_look = np.full((count, looks.WIDTH), np.nan, np.float16)
    reaches = np.zeros(count, np.float32)

    def read(numbers: Iterable[int]) -> tuple[list[int], list[np.ndarray]]:
        """A mirrored picture ranks behind all upright ones."""
        ranks, hashes = [], []
        for number, stored in pictures.stored(list(numbers)).items():
            stages.check()
            size = stored.entry.size
            if stored.sketch:
                every_look[number] = looks.look_of(stored.sketch, size)
                reaches[number] = looks.reach_of(every_look[number])
            for side, own in enumerate([stored.features, mirror and pictures.mirrored(number)]):
                if own:
                    ranks.append(pictures.ranks[number] + side * count)
                    hashes.append(word_pairs.pair_hashes(own.words, own.geometry, size, anchors))
        return ranks, hashes

    with ExitStack() as cleanup:
        ballot = word_pairs.Ballot(cleanup, count * (1 + mirror) * anchors * word_pairs.PARTNERS)
        step = min(PICTURES_AT_ONCE, 1 + count // 16)
        batches = [range(at, min(at + step, count)) for at in range(0, count, step)]
        with stages.stage("Reading the index", count) as advance:
            for batch, found in zip(batches, streamed(read, batches), strict=True):
                ballot.add(*found)
                advance(len(batch))
        with stages.stage("Matching words", 2 * ballot.parts) as advance:
            voted = ballot.pairs(advance)
    with stages.stage("Matching looks", looks.TREES * count) as advance:
        alike = looks.near_pairs(every_look, reaches, pictures.ranks, advance)

    voted = voted[voted[:, 1] < count]
    reasons = np.where(voted[:, 0] < count, BY_WORDS, BY_MIRRORED_WORDS)
    by_words = np.c_[np.argsort(pictures.ranks)[voted % max(count, 1)], reasons]
    by_look = np.c_[np.sort(alike, axis=1), np.full(len(alike), BY_LOOK)]
    rows = np.unique(np.r_[by_look, by_words], axis=0)
    return rows[rows[:, 0] != rows[:, 1]]


def _link(
    pictures: Pictures,
    stored: dict[int, Stored],
    first: int,
    second: int,
    reason: int,
    mirror: bool,
    edits: bool,
) -> Link | None:
    if first not in stored or second not in stored:
        return None
    own, other = stored[first], stored[second]
    if not edits and (distance := _sketch_distance(own, other)) <= SAME_SKETCH:
        return Link(first, second, scaling(own.entry.size, other.entry.size), distance)
    if reason == BY_LOOK:
        mapping = _whole_mapping(own, other, mirror, pictures.vocabulary)
    else:
        features = own.features if reason == BY_WORDS else pictures.mirrored(first)
        mapping = _fitted_mapping(features, own, other, pictures.vocabulary) if features else None
        if mapping is not None and reason == BY_MIRRORED_WORDS:
            mapping = mapping @ whole_mappings(own.entry.size, own.entry.size)[4]
    if mapping is None:
        return None
    a, b = sketch_planes(own), sketch_planes(other)
    if a is None or b is None:
        return Link(first, second, mapping, math.inf)
    overlay = Overlay(a, b, mapping, SKETCH_SLACK if edits else DOUBTFUL_SLACK)
    if not (edits and reason != BY_LOOK) and overlay.differs:
        return None
    return Link(first, second, mapping, overlay.distance)


def _sketch_distance(own: Stored, other: Stored) -> float:
    """The root mean square difference as they lie, or infinity if their shapes differ."""
    if not (own.sketch and other.sketch) or own.sketch.grey.shape != other.sketch.grey.shape:
        return math.inf
    return cv2.norm(own.sketch.grey, other.sketch.grey) / math.sqrt(own.sketch.grey.size)


def _verdict(features: Records, own: Stored, other: Stored, vocabulary: Vocabulary) -> Verdict:
    encoded = Encoded(features.words, features.geometry, np.empty(0, np.uint64))
    probe = Probe.of_encoded(encoded, own.entry.size)
    return verify(probe, other.features, [other.entry.size], vocabulary)[0]


def _fitted_mapping(
    features: Records, own: Stored, other: Stored, vocabulary: Vocabulary
) -> np.ndarray | None:
    verdict = _verdict(features, own, other, vocabulary)
    if not verdict.copy or verdict.mapping is None:
        return None
    return affine_within(verdict.mapping, own.entry.size, other.entry.size)


def _whole_mapping(
    own: Stored, other: Stored, mirror: bool, vocabulary: Vocabulary
) -> np.ndarray | None:
    """The turn by which one sketch is most like the other. Upright wins where that is unclear."""
    if own.sketch is None or other.sketch is None:
        return None
    a, b = (
        cv2.resize(sketch.grey, (GLANCE, GLANCE), interpolation=cv2.INTER_AREA).astype(np.float32)
        for sketch in (own.sketch, other.sketch)
    )
    (width, height), size = own.entry.size, other.entry.size
    errors = []
    for turn in range(8 if mirror else 4):
        seen = np.rot90(a[:, ::-1] if turn >= 4 else a, -turn)
        shape = height / width if turn % 2 else width / height
        misshapen = abs(math.log(shape * size[1] / size[0])) > 0.1 + 1 / min(*size, width, height)
        errors.append(math.inf if misshapen else np.abs(seen - b).mean() + 0.3 * (turn > 0))
    if min(errors) > MOST_GLANCE_ERROR:
        return None
    turn = int(np.argmin(errors))
    # All pages of text look alike. Pictures as rich as those must share their words too.
    is_rich = min(len(own.features.words), len(other.features.words)) >= RICH_FEATURES
    is_doubtful = is_rich and turn < 4 and errors[turn] > SURE_GLANCE_ERROR
    if is_doubtful and not _verdict(own.features, own, other, vocabulary).match:
        return None
    return whole_mappings((width, height), size)[turn]
