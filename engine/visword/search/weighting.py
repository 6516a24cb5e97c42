"""How much a word says about an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from visword.vocabulary.vocabulary import Bag

# The selective match kernel (Tolias et al. 2013): what a shared word counts for, by the Hamming
# distance between its two signatures. Beyond the last, nothing.
SELECTIVITY = ((1 - np.arange(25) / 32) ** 3).astype(np.float32)
FIRST_STAGE_SHARE = 1 / 3  # of a query's postings


def idf(document_frequencies: np.ndarray, images: int) -> np.ndarray:
    """The textbook `ln(N / df)` as float64, and 0 for a word that no image has."""
    frequencies = np.asarray(document_frequencies, np.float64)
    ratios = np.divide(images, frequencies, np.ones_like(frequencies), where=frequencies > 0)
    return np.log(ratios)


def smoothed_idf(document_frequencies: np.ndarray, images: int) -> np.ndarray:
    """Above 0 even for a word that every image has, so that a lone image finds itself."""
    return np.log((images + 1) / (document_frequencies + 0.5))


@dataclass(frozen=True, eq=False)
class Statistics:
    """Of the whole collection, however many parts it has."""

    images: int
    frequencies: np.ndarray  # (words,) int32 document frequencies

    @classmethod
    def summed(cls, parts: Sequence[Statistics]) -> Statistics:
        frequencies = np.add.reduce([part.frequencies for part in parts], dtype=np.int32)
        return cls(sum(part.images for part in parts), frequencies)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Statistics)
            and self.images == other.images
            and np.array_equal(self.frequencies, other.frequencies)
        )


@dataclass(frozen=True, eq=False)
class WeightedQuery:
    """Words to walk. An image's score is the weighted sum over its postings, times its own norm."""

    words: np.ndarray  # int32, ascending; an expanded query repeats some
    weights: np.ndarray  # float32
    signatures: np.ndarray | None  # None for tf-idf
    deferred: np.ndarray  # bool: the words that a walk in two stages leaves to the second

    @classmethod
    def summed(cls, parts: Sequence[tuple[WeightedQuery, float]]) -> WeightedQuery:
        """The query whose scores are the sum of these queries' scores, each times its factor."""
        words = np.concatenate([query.words for query, _ in parts])
        order = np.argsort(words, kind="stable")
        weights = np.concatenate([query.weights * np.float32(factor) for query, factor in parts])
        signed = [query.signatures for query, _ in parts if query.signatures is not None]
        signatures = np.concatenate(signed)[order] if signed else None
        deferred = np.concatenate([query.deferred for query, _ in parts])
        return cls(words[order], weights[order], signatures, deferred[order])

    def only(self, wanted: np.ndarray | slice) -> WeightedQuery:
        signatures = None if self.signatures is None else self.signatures[wanted]
        return WeightedQuery(
            self.words[wanted], self.weights[wanted], signatures, self.deferred[wanted]
        )


def weigh(bag: Bag, scoring: str, statistics: Statistics) -> WeightedQuery:
    """Scaled so that an image scores about 1 against itself; exactly 1 for tf-idf."""
    own_words, counts = np.unique(bag.nearest, return_counts=True)
    own_frequencies = statistics.frequencies[own_words]
    if scoring == "tfidf":
        rarity = idf(own_frequencies, statistics.images)
        weights = counts * rarity**2 / (np.sqrt(np.square(counts * rarity).sum()) or 1)
        query = WeightedQuery(
            own_words, weights.astype(np.float32), None, np.zeros(len(weights), bool)
        )
        return query.only(weights > 0)
    frequencies = statistics.frequencies[bag.words]
    own_total = smoothed_idf(own_frequencies, statistics.images).sum()
    weights = smoothed_idf(frequencies, statistics.images) * np.sqrt(len(own_words)) / own_total
    deferred = _least_telling(frequencies, bag.choices)
    query = WeightedQuery(bag.words, weights.astype(np.float32), bag.signatures, deferred)
    return query.only(frequencies > 0)


def _least_telling(frequencies: np.ndarray, choices: np.ndarray | int) -> np.ndarray:
    """The words with long lists that are no descriptor's nearest, and far down its choices."""
    if np.max(choices, initial=1) == 1:
        return np.zeros(len(frequencies), bool)
    order = np.argsort(frequencies * np.square(choices), kind="stable")
    postings = np.cumsum(frequencies[order], dtype=np.int64)
    is_late = np.empty(len(order), bool)
    is_late[order] = postings > FIRST_STAGE_SHARE * frequencies.sum(dtype=np.int64)
    return is_late & (choices > 1)
