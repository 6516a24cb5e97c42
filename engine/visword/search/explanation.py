"""Why two images do or do not match: the evidence behind one hit."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from visword.choices import Preset
from visword.errors import ImageError
from visword.features.extract import Image
from visword.features.views import extract_views
from visword.images.decode import Region
from visword.images.given import detached
from visword.matching.probe import Probe
from visword.matching.verification import inlier_points, verify
from visword.presets import Settings
from visword.search.confirmation import Seen, confirm_hit
from visword.search.detail import closer_probes, first_look, is_small_in
from visword.search.options import SearchOptions
from visword.search.parts import Candidate
from visword.search.procedure import Ranked
from visword.search.resemblance import cosine_of
from visword.search.results import Hit
from visword.search.weighting import SELECTIVITY, Statistics, weigh
from visword.sources.files import canonical
from visword.vocabulary.encode import encode
from visword.vocabulary.vocabulary import Vocabulary, as_vocabulary
from visword_storage.catalogue.entries import Entry


@dataclass(frozen=True, eq=False)
class SharedWord:
    word: int
    contribution: float  # to the signature score, before verification
    query_keypoint: np.ndarray  # (4,): one of the query's features with this word
    keypoint: np.ndarray  # (4,): one of the found image's


@dataclass(frozen=True, eq=False)
class Explanation:
    hit: Hit
    query_keypoints: np.ndarray  # (inliers, 4), in the query as it is shown
    keypoints: np.ndarray  # (inliers, 4): their partners in the found image
    words: tuple[SharedWord, ...]  # largest contribution first


@dataclass(frozen=True, eq=False)
class Other:
    """The picture that a query is held against, and the collection that it is in."""

    vocabulary: Vocabulary
    entry: Entry
    stored: Probe
    statistics: Statistics


def explain(probes: list[Probe], other: Other) -> Explanation:
    """The evidence for whichever of a query's probes suits the picture best."""
    stored, size, record = other.stored, other.entry.size, other.stored.as_record()

    def rank(probe: Probe) -> tuple[Ranked, list[SharedWord]]:
        shared = _shared_words(probe, stored, other.statistics)
        candidate = Candidate(other.entry, 0, sum(word.contribution for word in shared))
        (verdict,) = verify(probe, record, [size], other.vocabulary, [stored.sketch])
        return Ranked(candidate, probe, verdict, cosine_of(probe, stored)), shared

    best, shared = max(map(rank, probes), key=lambda pair: pair[0].score)
    own, partners = inlier_points(best.probe, record, size, other.vocabulary)
    return Explanation(best.hit(), best.probe.as_shown(own), partners, tuple(shared))


def explain_closely(
    probes: list[Probe],
    closer: Callable[[], list[Probe]],
    other: Other,
) -> Explanation:
    """As in a search, a closer look may find a match that the first did not."""
    found = explain(probes, other)
    if not found.hit.match and (more := closer()):
        again = explain(more, other)
        if again.hit.match and is_small_in(again.hit, probes[0].region[2:]):
            return again
    return found


def explain_pair(
    query: Image,
    other: Image,
    *,
    region: Region | None = None,
    mirror: bool = False,
    vocabulary: Vocabulary | str | os.PathLike[str] | None = None,
    preset: Preset = "default",
) -> Explanation:
    """`compare`, with the features and words behind its verdict."""
    vocabulary = as_vocabulary(vocabulary)
    settings = Settings.of(preset, vocabulary)
    query, other = detached(query), detached(other)
    views = extract_views(first_look(settings), region, mirror, query)
    try:
        seen = extract_views(settings.extraction, None, False, other)
    except ImageError as error:
        raise type(error)(f"the other image: {error}") from error
    source = canonical(other) if isinstance(other, str | os.PathLike) else None
    every_word_alike = Statistics(1, np.ones(len(vocabulary), np.int32))
    probes = Probe.of_views(vocabulary, views, settings.assignments)
    (features,) = seen.features
    entry = Entry(source or "", features.size, source)
    stored = Probe.of_encoded(
        encode(vocabulary, features), features.size, seen.sketch, features.embedding
    )
    options = SearchOptions(region=region, mirror=mirror)
    closer = functools.partial(closer_probes, vocabulary, settings, query, options, probes[0], [])
    found = explain_closely(probes, closer, Other(vocabulary, entry, stored, every_word_alike))
    return replace(found, hit=confirm_hit(found.hit, Seen.given(query, region), Seen.given(other)))


def compare(
    query: Image,
    other: Image,
    *,
    region: Region | None = None,
    mirror: bool = False,
    vocabulary: Vocabulary | str | os.PathLike[str] | None = None,
    preset: Preset = "default",
) -> Hit:
    """The hit that `other` would be for `query`, with no index. The verdict is a search's own."""
    return explain_pair(
        query, other, region=region, mirror=mirror, vocabulary=vocabulary, preset=preset
    ).hit


def _shared_words(probe: Probe, stored: Probe, statistics: Statistics) -> list[SharedWord]:
    query = weigh(probe.bag, "signature", statistics)
    assert query.signatures is not None
    words, own, other = np.intersect1d(query.words, stored.bag.words, True, return_indices=True)
    distances = np.bitwise_count(query.signatures[own] ^ stored.bag.signatures[other])
    selectivity = np.r_[SELECTIVITY, 0].take(distances, mode="clip")
    shares = query.weights[own] * selectivity / np.sqrt(len(stored.bag.words))
    firsts = probe.bag.members[probe.bag.starts[np.searchsorted(probe.bag.words, words)]]
    here, there = (
        probe.as_shown(probe.keypoints[firsts]),
        stored.keypoints[stored.bag.starts[other]],
    )
    return [
        SharedWord(int(words[i]), float(shares[i]), here[i], there[i])
        for i in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    ]
