"""The length of each image's tf-idf vector, which changes whenever any image comes or goes.

Its square is `A ln²N - 2B ln N + C`, where A, B and C sum `tf²`, `tf² ln df` and `tf² ln²df`. The
sums are kept with the df that they assume, so catching up walks only the words that have changed.
"""

import threading
from dataclasses import dataclass, field

import numpy as np

from visword.search.walk import add_squared_frequencies
from visword.search.weighting import Statistics
from visword.threads import parallel
from visword_storage.compiled import kernel
from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.postings.cache import INBOX
from visword_storage.postings.segment import Segment
from visword_storage.snapshot import Snapshot


@dataclass(eq=False)
class _Sums:
    frequencies: np.ndarray  # all 0 while the sums are
    sums: np.ndarray  # (images, 3) float64
    lock: threading.Lock = field(default_factory=threading.Lock)


def inverse_norms(snapshot: Snapshot, statistics: Statistics) -> list[np.ndarray]:
    """For each segment, 1 / length as float32. A vector of length 0 shares no weighted word."""

    def of(pair: tuple[Segment, _Sums]) -> np.ndarray:
        segment, kept = pair
        with kept.lock:
            _catch_up(snapshot, segment, kept, statistics.frequencies)
            log = np.log(max(statistics.images, 1))
            return _inverse_lengths(kept.sums, log)

    return parallel(of, _all_sums(snapshot))


def current_sums(
    snapshot: Snapshot, statistics: Statistics
) -> list[tuple[int, str, list[np.ndarray]]]:
    """For each segment: its id, and the name and arrays of the blob that would save its sums."""
    inverse_norms(snapshot, statistics)
    blobs = []
    for segment, kept in _all_sums(snapshot):
        with kept.lock:
            blobs.append((segment.id, _name(segment), [kept.frequencies, kept.sums.flatten()]))
    return blobs


@kernel
def _inverse_lengths(sums: np.ndarray, log: float) -> np.ndarray:
    inverses = np.empty(len(sums), np.float32)
    for i in range(len(sums)):
        square = (sums[i, 0] * log - 2 * sums[i, 1]) * log + sums[i, 2]  # can round below 0
        inverses[i] = np.float32(1) / np.sqrt(np.float32(max(square, 1e-12)))
    return inverses


def _name(segment: Segment) -> str:
    return f"segment/{segment.id}/norms"


def _all_sums(snapshot: Snapshot) -> list[tuple[Segment, _Sums]]:
    segments, words = [view.segment for view in snapshot.contents.views], snapshot.inventory.words
    for segment in segments:
        if "norms" in segment.derived:
            continue
        frequencies, sums = np.zeros(words, np.int32), np.zeros(3 * len(segment.image_ids))
        if segment.id != INBOX and cells.size(snapshot.connection, _name(segment)):
            frequencies, sums = cells.read_arrays(snapshot.connection, _name(segment))
            ensure(
                len(frequencies) == words and len(sums) == 3 * len(segment.image_ids), "bad norms"
            )
        segment.derived.setdefault("norms", _Sums(frequencies, sums.reshape(-1, 3)))
    return [(segment, segment.derived["norms"]) for segment in segments]


def _terms(frequencies: np.ndarray) -> np.ndarray:
    logs = np.log(np.maximum(frequencies, 1))
    return np.stack([frequencies > 0, logs, logs**2], axis=1)


def _catch_up(snapshot: Snapshot, segment: Segment, kept: _Sums, frequencies: np.ndarray) -> None:
    words = segment.directory.words
    changed = words[kept.frequencies[words] != frequencies[words]]
    terms = _terms(frequencies[changed]) - _terms(kept.frequencies[changed])
    try:
        for batch in snapshot.lists(segment, changed, keep=8 * len(changed) < len(words)):
            add_squared_frequencies(batch.addresses, terms[batch.part], segment.blocks, kept.sums)
    except BaseException:
        kept.frequencies, kept.sums = np.zeros_like(frequencies), np.zeros_like(kept.sums)
        raise
    kept.frequencies = frequencies
