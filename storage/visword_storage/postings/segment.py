"""An immutable segment in memory: where its lists are, and a cache of their rows."""

import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Connection

from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.postings import lists
from visword_storage.postings.inventory import SegmentState
from visword_storage.postings.layout import Directory

SLAB_BYTES = 64 << 20  # cached rows lie in a few large arrays, which get huge pages
BATCH_BYTES = 4 << 20  # rows read at once, few enough to stay in the processor's cache

type ReadRows = Callable[[int, list[int]], list[memoryview]]  # a segment's id, and ids of its rows


class Lists(NamedTuple):
    """The lists of `words[part]`. The addresses hold while this object lives; 0 is no list."""

    part: slice
    addresses: np.ndarray
    owners: object


class Segment:
    def __init__(
        self, id: int, image_ids: np.ndarray, word_counts: np.ndarray, directory: Directory
    ) -> None:
        self.id = id
        self.image_ids = image_ids  # int64, ascending; an image's place here is its number
        self.word_counts = word_counts  # distinct words of each image
        self.blocks = lists.blocks_of(len(image_ids))
        self.directory = directory
        self.derived: dict[str, Any] = {}  # what callers compute from it, kept as long as it is
        self.offsets, self._row_starts = directory.offsets, directory.row_starts
        self._row_offsets = self.offsets[self._row_starts]
        self.bytes = int(self.offsets[-1])

        # By word, with one more entry that stands for all later words. Row -1 is no row.
        rows = np.repeat(np.arange(len(directory.row_ids)), directory.row_lists)
        self._word_rows = np.full(directory.words.max(initial=-1) + 2, -1, np.int32)
        self._word_rows[directory.words] = rows
        self._word_offsets = np.zeros(len(self._word_rows), np.int32)
        self._word_offsets[directory.words] = self.offsets[:-1] - self._row_offsets[rows]

        self._lock = threading.Lock()
        self._row_addresses = np.zeros(len(directory.row_ids) + 1, np.int64)  # 0 if not cached
        self._arriving: set[int] = set()  # rows that have room, and that a thread is copying in
        self._slabs: list[np.ndarray] = []
        self._slab_used = self._reserved = self._allowance = 0

    @classmethod
    def read(cls, connection: Connection, id: int) -> Segment:
        image_ids, word_counts = cells.read_arrays(connection, f"segment/{id}/images")
        ensure(len(image_ids) == len(word_counts) > 0, f"segment {id} miscounts its images")
        return cls(
            id, image_ids, word_counts, Directory.read(connection, f"segment/{id}/directory")
        )

    def hold(self, packed: np.ndarray) -> None:
        """Take all rows from memory, for a segment that is not stored."""
        self._slabs, self._row_addresses[:-1] = (
            [packed],
            packed.ctypes.data + self._row_offsets[:-1],
        )

    def allow(self, cache_bytes: int) -> None:
        """Set the most that the cache may hold, and drop rows to keep within it."""
        with self._lock:
            self._allowance = cache_bytes
            while self._reserved > cache_bytes:
                slab = self._slabs.pop()
                offsets = self._row_addresses - slab.ctypes.data
                self._row_addresses[(offsets >= 0) & (offsets < len(slab))] = 0
                self._reserved -= len(slab)
                self._slab_used = len(self._slabs[-1]) if self._slabs else 0

    def words_within_allowance(self) -> np.ndarray:
        """The first words, as many as have room for their lists in the cache."""
        return self.directory.words[self.offsets[1:] <= self._allowance]

    def lists(self, words: np.ndarray, read: ReadRows, keep: bool) -> Iterator[Lists]:
        """The lists of ascending words, in order, reading missing rows a batch at a time.

        With `keep`, those rows are cached while there is room. No row is evicted for another:
        queries spread so evenly over words that any rows serve as well as any others.
        """
        rows, offsets = self._word_rows.take(words, mode="clip"), self._word_offsets
        offsets = offsets.take(words, mode="clip")
        with self._lock:
            addresses, slabs = self._row_addresses[rows], tuple(self._slabs)
        absent = np.flatnonzero((addresses == 0) & (rows >= 0))
        done = 0
        if len(absent):
            missing, firsts, which = np.unique(rows[absent], return_index=True, return_inverse=True)
            sizes = self._row_offsets[missing + 1] - self._row_offsets[missing]
            cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // BATCH_BYTES)) + 1
            bounds, firsts = [0, *cuts, len(missing)], np.r_[firsts, len(absent)]
            for low, high in itertools.pairwise(bounds):
                loaded, owners = self._load(missing[low:high], read, keep)
                these = slice(firsts[low], firsts[high])
                addresses[absent[these]] = loaded[which[these] - low]
                part = slice(done, absent[these][-1] + 1 if high < len(missing) else len(words))
                yield Lists(part, addresses[part] + offsets[part], (slabs, owners))
                done = part.stop
        else:
            yield Lists(slice(0, len(words)), addresses + offsets, slabs)

    def _load(self, rows: np.ndarray, read: ReadRows, keep: bool) -> tuple[np.ndarray, list]:
        contents = read(self.id, self.directory.row_ids[rows].tolist())
        arrays = [np.frombuffer(content, np.uint8) for content in contents]
        addresses = np.array([array.__array_interface__["data"][0] for array in arrays], np.int64)
        expected = self._row_offsets[rows + 1] - self._row_offsets[rows]
        bounds = self._row_starts[rows], self._row_starts[rows + 1]
        ensure(
            list(map(len, arrays)) == expected.tolist()
            and lists.rows_are_sound(addresses, *bounds, self.directory.sizes, self.blocks),
            f"a row of segment {self.id} disagrees with its directory",
        )
        if keep and self._has_room():
            self._keep(rows.tolist(), arrays)
        return addresses, arrays

    def _keep(self, rows: list[int], arrays: list[np.ndarray]) -> None:
        places = []
        with self._lock:
            for row, array in zip(rows, arrays, strict=True):
                is_new = not self._row_addresses[row] and row not in self._arriving
                if is_new and self._make_room(len(array)):
                    self._arriving.add(row)
                    start, self._slab_used = self._slab_used, self._slab_used + len(array)
                    places.append((row, array, self._slabs[-1], start))
        for _, array, slab, start in places:  # outside the lock, so that threads copy at once
            slab[start : start + len(array)] = array
        with self._lock:
            current = {id(slab): slab.ctypes.data for slab in self._slabs}
            for row, _, slab, start in places:
                self._arriving.remove(row)
                if id(slab) in current:
                    self._row_addresses[row] = current[id(slab)] + start

    def _has_room(self) -> bool:
        return self._reserved < self._allowance or self._slab_used < sum(map(len, self._slabs[-1:]))

    def _make_room(self, needed: int) -> bool:
        if self._slabs and self._slab_used + needed <= len(self._slabs[-1]):
            return True
        size = min(max(min(SLAB_BYTES, self.bytes), needed), self._allowance - self._reserved)
        if size < needed:
            return False
        self._slabs.append(np.empty(size, np.uint8))
        self._slab_used, self._reserved = 0, self._reserved + size
        return True


def write_segment(
    connection: Connection,
    id: int,
    image_ids: np.ndarray,
    word_counts: np.ndarray,
    directory: Directory,
) -> SegmentState:
    """Store what `Segment.read` reads."""
    arrays = (image_ids.astype(np.int64), word_counts.astype(np.uint16))
    cells.write_arrays(connection, f"segment/{id}/images", arrays)
    directory.write(connection, f"segment/{id}/directory")
    return SegmentState(id, len(image_ids), int(image_ids[0]), int(directory.offsets[-1]))
