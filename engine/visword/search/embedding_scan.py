"""Scoring every picture of one index file by the signs of its embedding.

Signs take 48 bytes a picture, so a million are scanned in a few milliseconds. Unlike a trained
structure, a scan gives the same answer however the pictures are divided among files.
"""

import threading
from itertools import batched

import numpy as np

from visword.features.embedding import vectors
from visword.search.scores import Scores, layout
from visword_storage.batch import IMAGES_AT_ONCE
from visword_storage.compiled import kernel, popcount
from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.postings.cache import INBOX
from visword_storage.postings.segment import Segment
from visword_storage.snapshot import Snapshot

ROWS = vectors.WIDTH // 64  # of uint64, with a column for each picture

_reading = threading.Lock()


def scan(snapshot: Snapshot, embedding: np.ndarray) -> Scores:
    """A picture scores for each sign that it shares, from 0 to 3 by the query's value there."""
    ids, starts = layout(snapshot)
    ranks = np.abs(embedding).argsort(kind="stable").argsort()
    weights = ranks * 4 // vectors.WIDTH
    query = _packed(np.stack([embedding > 0, weights & 1, weights >> 1]))
    values = np.zeros(len(ids), np.float32)
    for view, start in zip(snapshot.contents.views, starts, strict=False):
        _agreements(query, _signs(snapshot, view.segment), view.live, values[start:])
    return Scores(values, ids, 0)


def current_signs(snapshot: Snapshot) -> list[tuple[int, str, list[np.ndarray]]]:
    """For each segment that has not saved its signs: its id, and the name and arrays to save."""
    if vectors.COLUMN not in snapshot.inventory.columns:
        return []
    segments = [view.segment for view in snapshot.contents.views if view.segment.id != INBOX]
    unsaved = [each for each in segments if not cells.size(snapshot.connection, _name(each))]
    return [(each.id, _name(each), [_signs(snapshot, each).ravel()]) for each in unsaved]


@kernel
def _agreements(query: np.ndarray, signs: np.ndarray, live: np.ndarray, scores: np.ndarray) -> None:
    """`query` has three columns: its signs, and the low and the high bits of their weights."""
    for picture in range(len(live)):
        total, any_sign = 0, np.uint64(0)
        for row in range(ROWS):
            shared = ~(signs[row, picture] ^ query[row, 0])
            total += popcount(shared & query[row, 1]) + 2 * popcount(shared & query[row, 2])
            any_sign |= signs[row, picture]
        scores[picture] = total * (live[picture] & (any_sign != 0))


def _packed(bits: np.ndarray) -> np.ndarray:
    """(n, WIDTH) truths as (ROWS, n) uint64."""
    return np.packbits(bits, axis=1).view("<u8").T.copy()


def _name(segment: Segment) -> str:
    return f"segment/{segment.id}/signs"


def _signs(snapshot: Snapshot, segment: Segment) -> np.ndarray:
    """(ROWS, pictures). No bit is set for a picture without an embedding."""
    if "signs" not in segment.derived:
        with _reading:
            if "signs" not in segment.derived:
                segment.derived["signs"] = _read_signs(snapshot, segment)
    return segment.derived["signs"]


def _read_signs(snapshot: Snapshot, segment: Segment) -> np.ndarray:
    if segment.id != INBOX and cells.size(snapshot.connection, _name(segment)):
        (saved,) = cells.read_arrays(snapshot.connection, _name(segment))
        ensure(saved.dtype == "<u8" and len(saved) == ROWS * len(segment.image_ids), "bad signs")
        return saved.reshape(ROWS, -1)
    pieces = batched(segment.image_ids.tolist(), IMAGES_AT_ONCE, strict=False)
    embeddings = (vectors.of_cells(snapshot.column(vectors.COLUMN, ids)) for ids in pieces)
    return np.hstack([_packed(some > 0) for some in embeddings])
