"""The image pairs worth matching, for COLMAP's `matches_importer` or hloc."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched

import numpy as np
from xxhash import xxh3_128_intdigest

from visword.backend.protocol import Backend
from visword.progress import Progress, progress_bar
from visword.search.parts import Part
from visword.search.searcher import Searcher
from visword.search.weighting import weigh
from visword.threads import streamed
from visword.vocabulary.encode import stored_bag
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import EncodedFeatures
from visword_storage.postings.records import Encoded

IMAGES_A_BATCH = 32  # they share one read of their features, and one view of the collection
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

    def search(batch: list[_Image]) -> list[_Image]:
        found = searcher.on_part(lambda part: _nearest(part, batch, wanted))
        for number, keys in found.items():
            others = [numbers[key] for key in keys if key in numbers]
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


def _nearest(part: Part, batch: list[_Image], count: int) -> dict[int, list[str]]:
    """The best keys, by the number of each image that has features to search with."""
    statistics, everything, found = part.statistics(), Filter(), {}
    for image in batch:
        if image.features is not None:
            query = weigh(stored_bag(image.features), "signature", statistics)
            best = part.shortlist(query, statistics, everything, count).candidates
            found[image.number] = [candidate.entry.key for candidate in best]
    return found
