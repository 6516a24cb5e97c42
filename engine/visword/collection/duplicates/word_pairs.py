"""Candidates among parts of pictures: those that share pairs of neighbouring words.

One word is common, but two side by side, in a given direction, rarely meet by chance. Each picture
offers a sample of its pairs, chosen by hash so that a crop chooses the same (geometric min-hashing:
Chum, Perdoch and Matas 2009). Pictures that share one vote for the largest among them, so the work
is linear even where every picture shares a template.
"""

import math
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from visword.collection.duplicates.looks import best_of_each
from visword.progress import Advance
from visword.vocabulary.geometry import POSITION_STEPS, SIZES
from visword_storage.compiled import inlined, kernel

MOST_ANCHORS, LEAST_ANCHORS = 256, 48  # features of a picture that are paired
ANCHORS_IN_ALL = 48_000_000
PARTNERS = 2  # of an anchor
LEADERS = 2  # voted for by all who share a pair; the very largest may be an edited version
LEAST_VOTES = 3
CANDIDATES = 4  # for each picture
RANK_BITS, WEIGHT_BITS = 27, 10
VALUES_IN_MEMORY = 4_000_000

_RANK = np.uint64(2**RANK_BITS - 1)
_QUARTER, _FARTHEST, _NONE = np.float32(0.25), np.float32(4 * 32_000), np.int32(2**31 - 1)
_FULL_WEIGHT = 2**WEIGHT_BITS - 1


def anchors_for(pictures: int) -> int:
    """Fewer for a large collection, which then misses more of the smallest crops."""
    return min(max(ANCHORS_IN_ALL // max(pictures, 1), LEAST_ANCHORS), MOST_ANCHORS)


def pair_hashes(
    words: np.ndarray, geometry: np.ndarray, size: tuple[int, int], anchors: int
) -> np.ndarray:
    """Distinct uint64s, whose lowest RANK_BITS are 0."""
    return np.unique(_pair_hashes(words, geometry, math.sqrt(size[0] / size[1]), anchors) & ~_RANK)


class Ballot:
    """Pictures are known by rank, the largest first. What outgrows memory waits on disk."""

    def __init__(self, cleanup: ExitStack, expected_hashes: int) -> None:
        self.parts = math.ceil((expected_hashes + 1) / VALUES_IN_MEMORY)
        self._hashes = _Partitions(cleanup, self.parts, RANK_BITS)
        self._votes = _Partitions(cleanup, self.parts, RANK_BITS + WEIGHT_BITS)

    def add(self, ranks: list[int], hashes: list[np.ndarray]) -> None:
        if hashes:
            owners = np.repeat(np.array(ranks, np.uint64), [len(own) for own in hashes])
            self._hashes.add(np.concatenate(hashes) | owners)

    def pairs(self, advance: Advance) -> np.ndarray:
        """(m, 2) ranks: each picture with those that it votes for most, in 2 x `parts` steps."""
        for values in self._hashes.sorted():
            self._votes.add(_votes_among(values))
            advance(1)
        elected = []
        for votes in self._votes.sorted():
            elected.append(_elected(votes))
            advance(1)
        return np.concatenate(elected)


class _Partitions:
    """uint64s, of which those that agree above the bit `shift` come back together."""

    def __init__(self, cleanup: ExitStack, count: int, shift: int) -> None:
        spooled = 8 * VALUES_IN_MEMORY // count
        self._files = [
            cleanup.enter_context(tempfile.SpooledTemporaryFile(spooled))  # noqa: SIM115
            for _ in range(count)
        ]
        self._shift = np.uint64(shift)

    def add(self, values: np.ndarray) -> None:
        parts = ((values >> self._shift) % np.uint64(len(self._files))).astype(np.uint16)
        ends = np.cumsum(np.bincount(parts, minlength=len(self._files)))
        pieces = np.split(values[np.argsort(parts, kind="stable")], ends[:-1])
        for file, piece in zip(self._files, pieces, strict=True):
            file.write(piece.tobytes())

    def sorted(self) -> Iterator[np.ndarray]:
        for file in self._files:
            file.seek(0)
            yield np.sort(np.frombuffer(file.read(), np.uint64))
            file.close()


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]][: len(values)])


def _votes_among(values: np.ndarray) -> np.ndarray:
    """Voter, leader and weight in one number. A pair that many share weighs little."""
    starts = _run_starts(values >> np.uint64(RANK_BITS))
    sizes = np.diff(starts, append=len(values))
    start, size, ranks = np.repeat(starts, sizes), np.repeat(sizes, sizes), values & _RANK
    votes = []
    for leader in range(LEADERS):
        voters = np.flatnonzero(np.arange(len(values)) > start + leader)
        weights = np.maximum(_FULL_WEIGHT // (size[voters] - 1), 1).astype(np.uint64)
        pairs = ranks[voters] << np.uint64(RANK_BITS) | ranks[start[voters] + leader]
        votes.append(pairs << np.uint64(WEIGHT_BITS) | weights)
    return np.concatenate(votes)


def _elected(votes: np.ndarray) -> np.ndarray:
    pairs = votes >> np.uint64(WEIGHT_BITS)
    starts = _run_starts(pairs)
    weights = np.add.reduceat((votes & np.uint64(_FULL_WEIGHT)).astype(np.int64), starts)
    enough = np.diff(starts, append=len(votes)) >= LEAST_VOTES
    chosen = pairs[starts[enough]]
    rows = np.c_[chosen >> np.uint64(RANK_BITS), chosen & _RANK].astype(np.int64)
    return best_of_each(rows, -weights[enough], CANDIDATES)


@inlined
def _mixed(value: int) -> np.uint64:
    """The finalizer of SplitMix64."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@kernel
def _pair_hashes(words: np.ndarray, geometry: np.ndarray, shape: float, anchors: int) -> np.ndarray:
    """An anchor's partners are the nearest features no smaller than itself, give or take a step.

    Those survive wherever it does. `shape` is the picture's width at an area of 1.
    """
    count = len(words)
    x, y = np.empty(count, np.float32), np.empty(count, np.float32)
    scales, draws = np.empty(count, np.int32), np.empty(count, np.uint64)
    for f in range(count):
        x[f] = (geometry[f] & 1023) * shape
        y[f] = (geometry[f] >> 10 & 1023) / shape
        scales[f], draws[f] = geometry[f] >> 20 & 63, _mixed(words[f])
    hashes, total = np.empty(min(anchors, count) * PARTNERS, np.uint64), 0
    apart = np.empty(count, np.int32)  # a squared distance above a feature's number
    for a in np.argsort(draws)[:anchors]:
        least = np.float32(
            (SIZES[scales[a]] * POSITION_STEPS) ** 2 / 4
        )  # nearer is the anchor again
        own_x, own_y, smallest = x[a], y[a], np.int32(scales[a] - 2)
        for f in range(count):
            gap = (x[f] - own_x) * (x[f] - own_x) + (y[f] - own_y) * (y[f] - own_y)
            is_partner = (gap > least) & (gap < _FARTHEST) & (scales[f] >= smallest)
            apart[f] = np.int32(gap * _QUARTER) << 16 | f if is_partner else _NONE
        for _ in range(PARTNERS):
            nearest = _NONE
            for f in range(count):
                nearest = min(nearest, apart[f])
            if nearest == _NONE:
                break
            b = nearest & 0xFFFF
            apart[b] = _NONE
            turns = math.atan2(y[b] - y[a], x[b] - x[a]) / (2 * math.pi) - (geometry[a] >> 26) / 64
            direction = math.floor(turns * 6) % 6
            hashes[total] = _mixed((np.int64(words[a]) << 28 | words[b]) << 3 | direction)
            total += 1
    return hashes[:total]
