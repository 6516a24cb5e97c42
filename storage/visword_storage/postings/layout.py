"""Laying posting lists out in rows, and the directory that finds them again."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from visword_storage.file import cells
from visword_storage.file.checksum import SEAL_BYTES, ensure
from visword_storage.file.schema import PAGE_BYTES, postings, row_salt
from visword_storage.postings import lists
from visword_storage.postings.lists import Postings

ROW_BYTES = PAGE_BYTES - 64  # short lists share a row, up to what fits in one page


@dataclass(frozen=True, eq=False)
class Directory:
    """Row r has the id `row_ids[r]`, and holds the next `row_lists[r]` lists end to end."""

    words: np.ndarray  # (lists,) int32, ascending
    sizes: np.ndarray  # (lists,) int32 bytes
    row_lists: np.ndarray  # (rows,) int32
    row_ids: np.ndarray  # (rows,) int32

    @classmethod
    def read(cls, connection: Connection, name: str) -> Directory:
        found = cls(*cells.read_arrays(connection, name))
        ensure(
            len(found.words) == len(found.sizes) == found.row_lists.sum()
            and len(found.row_lists) == len(found.row_ids)
            and (np.diff(found.words, prepend=-1) > 0).all()
            and (found.sizes > 0).all()
            and (found.row_lists > 0).all(),
            f"the {name} contradicts itself",
        )
        return found

    def write(self, connection: Connection, name: str) -> None:
        cells.write_arrays(connection, name, list(vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Directory]) -> Directory:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def row_starts(self) -> np.ndarray:
        """(rows + 1,): the first list of each row."""
        return np.cumsum(np.r_[0, self.row_lists], dtype=np.int64)

    @property
    def offsets(self) -> np.ndarray:
        """(lists + 1,): where each list starts, with all rows laid end to end."""
        return np.cumsum(np.r_[0, self.sizes], dtype=np.int64)


def lay_out(
    flat: Postings, first_word: int, images: int, first_row: int = 0
) -> tuple[Directory, np.ndarray]:
    """Pack the lists of consecutive words, for a segment of this many images, as uint8."""
    blocks, sizes = lists.blocks_of(images), np.empty(len(flat.starts) - 1, np.int32)
    lists.measure(flat, blocks, sizes)
    used = np.flatnonzero(sizes)
    offsets = np.cumsum(np.r_[0, sizes[used]], dtype=np.int64)
    packed = np.zeros(offsets[-1], np.uint8)
    lists.pack(flat, blocks, packed.ctypes.data)

    starts = [0]
    while (start := starts[-1]) < len(used):
        fitting = int(offsets.searchsorted(offsets[start] + ROW_BYTES, "right")) - 1
        starts.append(max(fitting, start + 1))
    row_ids = first_row + _page_order(np.diff(offsets[starts]))
    arrays = (first_word + used, sizes[used], np.diff(starts), row_ids)
    return Directory(*(array.astype(np.int32) for array in arrays)), packed


def write_rows(
    connection: Connection, segment: int, directory: Directory, packed: np.ndarray
) -> None:
    bounds = directory.offsets[directory.row_starts]
    rows = {
        int(directory.row_ids[row]): packed[bounds[row] : bounds[row + 1]].data
        for row in np.argsort(directory.row_ids)
    }
    cells.write_rows(connection, postings(segment), rows, row_salt(segment))


def _page_order(row_bytes: np.ndarray) -> np.ndarray:
    """Number rows so that they fill pages: the largest left, then the smallest while they fit.

    SQLite fills leaf pages in the order of ids, with what is left of each row after whole overflow
    pages ("B-tree Pages" in its file format). In word order, a fifth of the file would be empty.
    """
    least, overflow = (PAGE_BYTES - 12) * 32 // 255 - 23, PAGE_BYTES - 4
    payload = row_bytes + SEAL_BYTES + 5
    rest = np.where(payload < least, payload, least + (payload - least) % overflow)
    on_leaf = np.where(rest <= PAGE_BYTES - 35, rest, least) + 16
    rising = np.argsort(on_leaf, kind="stable")
    sizes, order, low, high = on_leaf[rising].tolist(), [], 0, len(rising) - 1
    while low <= high:
        order.append(high)
        room, high = PAGE_BYTES - 8 - sizes[high], high - 1
        while low <= high and sizes[low] <= room:
            order.append(low)
            room, low = room - sizes[low], low + 1
    return np.argsort(rising[order])
