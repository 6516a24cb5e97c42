"""Made-up images for filling an index: random mixtures of real photos' postings.

Every posting is a real one, with its word, frequency, signature and geometry. So word frequencies
and the share of postings that pass the Hamming threshold are real. Which words occur together is
not, and that makes these images weaker distractors than real ones. Each has the sketch of a real
photo, so that the file has its true size.
"""

from collections.abc import Iterator, Sequence

import numba
import numpy as np

from visword_storage.batch import StoredImage
from visword_storage.catalogue.entries import Entry
from visword_storage.postings.records import Encoded, Records

POSTING = np.dtype(
    [("signature", "u8"), ("word", "i4"), ("first", "u4"), ("count", "u2")], align=True
)


class Mixer:
    def __init__(self, images: Sequence[StoredImage], banned_words: Sequence[int] = ()) -> None:
        real = [image.encoded for image in images]
        self._columns = [image.columns for image in images]
        records = Records.of(real)
        terms = records.terms
        pool = np.empty(len(terms.words), POSTING)
        pool["signature"] = np.concatenate([image.signatures for image in real])
        pool["word"], pool["count"] = terms.words, terms.counts
        pool["first"] = np.cumsum(terms.counts) - terms.counts
        pool = pool[np.argsort(terms.words, kind="stable")]
        self._pool = pool[~np.isin(pool["word"], banned_words)]
        self._geometry, self._sizes = records.geometry, np.diff(terms.starts)

    def images(self, numbers: range) -> Iterator[StoredImage]:
        """Each takes one posting from each of n equal stretches of the pool, sorted by word."""
        random = np.random.default_rng(numbers.start)
        for number, size in zip(numbers, random.choice(self._sizes, len(numbers)), strict=True):
            places = (np.arange(size) + random.random(size)) * (len(self._pool) / size)
            encoded = Encoded(*_spell_out(self._pool.take(places.astype(int)), self._geometry))
            entry = Entry(f"synthetic/{number:09}", (640, 480), metadata={"lot": number % 100})
            yield StoredImage(entry, encoded, self._columns[number % len(self._columns)])


@numba.njit(cache=True)
def _spell_out(postings: np.ndarray, geometry: np.ndarray) -> tuple:
    most = postings["count"].astype(np.int64).sum()
    words, places = np.empty(most, np.int32), np.empty(most, np.int64)
    signatures, features, terms = np.empty(len(postings), np.uint64), 0, 0
    for posting in postings:
        if features and words[features - 1] == posting.word:
            continue
        signatures[terms] = posting.signature
        terms += 1
        for repeat in range(posting.count):
            words[features], places[features] = posting.word, posting.first + repeat
            features += 1
    return words[:features], geometry[places[:features]], signatures[:terms]
