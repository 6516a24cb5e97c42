"""The one search procedure: shortlist, verify, expand, rank."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from visword.matching.probe import Probe
from visword.matching.verification import Verdict, outlines
from visword.search.expansion import expanded
from visword.search.fusion import fused_score
from visword.search.options import SearchOptions
from visword.search.parts import Candidate, Part
from visword.search.resemblance import NEAREST, Cosines, missed, with_resemblance
from visword.search.results import Hit, Results
from visword.search.verifying import Verdicts
from visword.search.weighting import Statistics, WeightedQuery, weigh
from visword.vocabulary.vocabulary import Vocabulary

GROWTH = 4
MOST_GROWTH = 10_000  # candidates; else a group_by with few values would verify every image


@dataclass(frozen=True, eq=False)
class Ranked:
    candidate: Candidate
    probe: Probe
    verdict: Verdict | None
    cosine: float | None = None  # of the learned embeddings, if the probe has one

    @functools.cached_property
    def score(self) -> float:
        similarity = self.candidate.score
        if self.cosine is not None:
            similarity = with_resemblance(similarity, self.cosine, self.verdict)
        if self.verdict is None:
            return similarity
        return fused_score(similarity, self.verdict, len(self.probe.keypoints))

    def hit(self) -> Hit:
        entry, verdict = self.candidate.entry, self.verdict
        found = (entry.key, self.score, entry.source, entry.size, entry.metadata)
        hit = functools.partial(Hit, page=entry.page, time=entry.time)
        if verdict is None:
            return hit(*found, mirrored=self.probe.mirrored or None)
        hit = functools.partial(hit, edited=False, changes=(), confirmed=False)  # until confirmed
        places = (
            () if verdict.mapping is None else outlines(self.probe, verdict.mapping, entry.size)
        )
        return hit(
            *found, verdict.match, verdict.copy, verdict.inliers, self.probe.mirrored, *places
        )


def search(
    part: Part,
    vocabulary: Vocabulary,
    probes: Sequence[Probe],
    options: SearchOptions,
    shortlist: int,
    leave_out: str | None = None,
) -> Results:
    """Rank for a query's probes, upright and perhaps mirrored. An image counts by the better."""
    statistics, ranked, walked = part.statistics(), [], 0
    for probe in probes:
        ranking = _Ranking(
            part, Verdicts(probe, vocabulary), options, statistics, shortlist, leave_out
        )
        query = weigh(probe.bag, options.scoring, statistics)
        found = ranking.run(query)
        if options.expand:
            verified = [(item.candidate, item.verdict) for item in found if item.verdict]
            if wider := expanded(part, probe, query, verified, options.scoring, statistics):
                found = ranking.run(wider)
        ranked += found
        walked += ranking.walked
    best = _distinct(_sorted(ranked), options)[: options.k]
    return Results(tuple(item.hit() for item in best), walked)


class _Ranking:
    """One probe's candidates. Each is verified once, however often it is shortlisted."""

    def __init__(
        self,
        part: Part,
        lookup: Verdicts,
        options: SearchOptions,
        statistics: Statistics,
        shortlist: int,
        leave_out: str | None,
    ) -> None:
        self._part, self._probe, self._options = part, lookup.probe, options
        self._lookup = lookup
        self._statistics, self._leave_out = statistics, leave_out
        wanted = int(options.k) + (leave_out is not None)
        reorders = options.verify or self._probe.embedding is not None
        self._first_limit = max(shortlist, wanted + wanted // 2) if reorders else wanted
        self._first_nearest = max(NEAREST, wanted)
        self._verdicts: dict[str, Verdict] = {}
        self.walked = 0

    def run(self, query: WeightedQuery) -> list[Ranked]:
        limit, most = self._first_limit, self._first_limit + MOST_GROWTH
        while True:
            found = self._part.shortlist(query, self._statistics, self._options.filter, limit)
            nearest_limit = self._first_nearest * limit // self._first_limit
            nearest = self._nearest(nearest_limit)
            ranked = self._ranked(missed(nearest, found.candidates, limit) + found.candidates)
            is_all = len(found.candidates) < limit and len(nearest) < nearest_limit
            if is_all or limit == most or self._is_enough(ranked):
                self.walked += found.walked
                return _sorted(ranked)
            limit = min(GROWTH * limit, most)

    def _nearest(self, limit: int) -> list[Candidate]:
        if self._probe.embedding is None:
            return []
        return self._part.nearest(self._probe.embedding, self._options.filter, limit)

    def _ranked(self, found: list[Candidate]) -> list[Ranked]:
        probe, candidates = self._probe, [c for c in found if c.entry.key != self._leave_out]
        if self._options.verify:
            self._verify([c for c in candidates if c.entry.key not in self._verdicts])
        cosines: Sequence[float | None] = [None] * len(candidates)
        if probe.embedding is not None:
            cosines = self._part.read(Cosines(probe.embedding), candidates)
        return [
            Ranked(candidate, probe, self._verdicts.get(candidate.entry.key), cosine)
            for candidate, cosine in zip(candidates, cosines, strict=True)
        ]

    def _verify(self, candidates: list[Candidate]) -> None:
        if candidates:
            verdicts = self._part.read(self._lookup, candidates)
            self._verdicts.update(zip((c.entry.key for c in candidates), verdicts, strict=True))

    def _is_enough(self, ranked: list[Ranked]) -> bool:
        """There are k hits, and either they all match or the shortlist's last quarter has none."""
        k, options = self._options.k, self._options
        if len(_distinct(ranked, options)) < k:
            return False
        tail = ranked[len(ranked) * 3 // 4 :]
        return not _matches(tail) or len(_distinct(_matches(ranked), options)) >= k


def _matches(ranked: list[Ranked]) -> list[Ranked]:
    return [item for item in ranked if item.verdict and item.verdict.match]


def _sorted(ranked: Iterable[Ranked]) -> list[Ranked]:
    return sorted(ranked, key=lambda item: (-item.score, item.candidate.entry.key))


def _distinct(ranked: list[Ranked], options: SearchOptions) -> list[Ranked]:
    """The first of each group."""
    firsts: dict[tuple[bool, str], Ranked] = {}
    for item in ranked:
        entry = item.candidate.entry
        firsts.setdefault(options.group_of(entry.key, entry.metadata), item)
    return list(firsts.values())
