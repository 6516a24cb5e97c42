"""The image pairs worth matching, for COLMAP's `matches_importer` or hloc."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from xxhash import xxh3_128_intdigest

from visword.backend.protocol import Backend
from visword.progress import Advance, Progress, progress_bar
from visword.search.file_part import file_part
from visword.search.searcher import Searcher
from visword.search.weighting import WeightedQuery, weigh
from visword.threads import streamed
from visword.vocabulary.encode import stored_bag
from visword_storage.lookups import EncodedFeatures
from visword_storage.postings.records import Encoded
from visword_storage.store import Store

IMAGES_A_BATCH = 64  # they share one read of their features, and one request to each shard
NO_IMAGE = -1


@dataclass(frozen=True, eq=False)
class _Image:
    number: int
    original: int  # the first image with the very same words, which may be this one
    features: Encoded | None  # None if there is nothing to search with


def pairs(
    backend: Backend, searcher: Searcher, named: dict[str, str], k: int, progress: Progress
) -> Iterator[tuple[str, str]]:
    """Each image with its k nearest by words, and no pair twice.

    Geometry is left to the program that matches the pairs. Identical pictures share one search,
    since each of theirs would walk the postings of all. Memory is the names, and 2 k ids an image.
    """
    numbers, labels = {key: i for i, key in enumerate(named)}, list(named.values())
    wanted = min(k + 1, len(named))  # an image finds itself too
    nearest = np.full((len(named), wanted), NO_IMAGE, np.int32)
    chosen = np.full((len(named), max(wanted - 1, 0)), NO_IMAGE, np.int32)
    statistics = searcher.on_part(lambda part: part.statistics())

    def search(batch: list[_Image]) -> list[_Image]:
        queries = {
            image.number: weigh(stored_bag(image.features), "signature", statistics)
            for image in batch
            if image.features is not None
        }
        by_file = backend.run(_BestKeys(list(queries.values()), wanted))
        for number, *parts in zip(queries, *by_file, strict=True):
            others = [numbers[key] for key in _ranked(parts)[:wanted] if key in numbers]
            nearest[number, : len(others)] = others
        return batch

    with progress_bar("Pairing", len(named), progress) as advance:
        for batch in streamed(search, _batches(backend, list(named))):
            for image in batch:
                row = nearest[image.original]
                others = row[(row != image.number) & (row != NO_IMAGE)][: wanted - 1]
                chosen[image.number, : len(others)] = others
                is_new = (chosen[others] != image.number).all(axis=1)
                yield from ((labels[image.number], labels[i]) for i in others[is_new].tolist())
                advance(1)


def _batches(backend: Backend, keys: Sequence[str]) -> Iterator[list[_Image]]:
    originals: dict[int, int] = {}  # by the digest of their words and signatures
    for some in batched(enumerate(keys), IMAGES_A_BATCH, strict=False):
        stored = backend.read(EncodedFeatures(), [key for _, key in some])
        batch = []
        for number, key in some:
            features = stored.get(key)
            if features is None or not len(features.words):  # removed meanwhile, or blank
                batch.append(_Image(number, number, None))
                continue
            digest = xxh3_128_intdigest(features.words.tobytes() + features.signatures.tobytes())
            original = originals.setdefault(digest, number)
            batch.append(_Image(number, original, features if original == number else None))
        yield batch


@dataclass(frozen=True)
class _BestKeys:
    queries: list[WeightedQuery]
    limit: int

    def run(self, store: Store, advance: Advance) -> list[dict[str, float]]:
        with file_part(store) as part:
            return part.best_keys(self.queries, self.limit)


def _ranked(parts: list[dict[str, float]]) -> list[str]:
    """The keys from every file, best first and ties by key, as a search ranks them."""
    scores = {key: score for part in parts for key, score in part.items()}
    return sorted(scores, key=lambda key: (-scores[key], key))
