"""Made-up images for filling an index: random mixtures of real photos' postings.

Every posting is a real one, with its word, frequency, signature and geometry. So word frequencies
and the share of postings that pass the Hamming threshold are real. Which words occur together is
not, and that makes these images weaker distractors than real ones.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from visword_storage.catalogue import Entry
from visword_storage.changes import StoredImage
from visword_storage.records import Encoded, Records


class Mixer:
    def __init__(self, real: Sequence[Encoded], banned_words: Sequence[int] = ()) -> None:
        records = Records.of(real)
        terms = records.terms
        firsts = np.cumsum(terms.counts, dtype=np.int64) - terms.counts
        order = np.argsort(terms.words, kind="stable")
        order = order[~np.isin(terms.words[order], banned_words)]
        self._words, self._counts = terms.words[order], terms.counts[order].astype(np.int64)
        self._signatures = np.concatenate([image.signatures for image in real])[order]
        self._firsts, self._geometry = firsts[order], records.geometry
        self._sizes = np.diff(terms.starts)

    def images(self, numbers: range) -> Iterator[StoredImage]:
        random = np.random.default_rng(numbers.start)
        for number in numbers:
            entry = Entry(f"synthetic/{number:09}", (640, 480), metadata={"lot": number % 100})
            yield StoredImage(entry, self._mixture(random))

    def _mixture(self, random: np.random.Generator) -> Encoded:
        """One posting from each of n equal stretches of the pool, which is sorted by word."""
        size = self._sizes[random.integers(len(self._sizes))]
        picks = ((np.arange(size) + random.random(size)) * (len(self._words) / size)).astype(int)
        picks = picks[np.diff(self._words[picks], prepend=-1) > 0]
        counts = self._counts[picks]
        ends = np.cumsum(counts)
        features = np.repeat(self._firsts[picks] - ends + counts, counts) + np.arange(ends[-1])
        words = np.repeat(self._words[picks], counts)
        return Encoded(words, self._geometry[features], self._signatures[picks])
