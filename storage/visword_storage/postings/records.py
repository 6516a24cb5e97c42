"""An image's features as stored: a word and 32 bits of geometry each, in about 5.2 bytes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from visword_storage.compiled import kernel
from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.file.schema import records

MOST_FEATURES = 65_535  # a term frequency has 16 bits


@dataclass(frozen=True, eq=False)
class Encoded:
    """One image's features, in the order of their words."""

    words: np.ndarray  # (n,) int32, ascending
    geometry: np.ndarray  # (n,) uint32
    signatures: np.ndarray  # uint64, one for each distinct word

    @classmethod
    def empty(cls) -> Encoded:
        """Of a picture with no features."""
        return cls(np.empty(0, np.int32), np.empty(0, np.uint32), np.empty(0, np.uint64))


@dataclass(frozen=True, eq=False)
class Records:
    """Several images' features. Image i has those from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray  # int64
    words: np.ndarray  # int32, ascending within an image
    geometry: np.ndarray  # uint32

    @classmethod
    def of(cls, images: Sequence[Encoded]) -> Records:
        return cls(
            np.cumsum([0, *(len(image.words) for image in images)]),
            np.concatenate([image.words for image in images], dtype=np.int32),
            np.concatenate([image.geometry for image in images], dtype=np.uint32),
        )

    def fit(self, vocabulary_size: int) -> bool:
        """Whether each image has an allowed number of features, with sorted words in range."""
        sizes, falls = np.diff(self.starts), np.flatnonzero(self.words[1:] < self.words[:-1]) + 1
        return bool(
            sizes.max() <= MOST_FEATURES
            and 0 <= self.words.min(initial=0) <= self.words.max(initial=0) < vocabulary_size
            and np.isin(falls, self.starts).all()
            and len(self.words) == len(self.geometry)
        )

    @functools.cached_property
    def terms(self) -> Terms:
        first = np.ones(len(self.words) + 1, bool)
        np.not_equal(self.words[1:], self.words[:-1], out=first[1:-1])
        first[self.starts] = True
        places = np.flatnonzero(first)
        counts = np.diff(places).astype(np.uint16)
        return Terms(np.searchsorted(places, self.starts), self.words[places[:-1]], counts)


@dataclass(frozen=True, eq=False)
class Terms:
    """Each image's distinct words and their frequencies: the rows of a CSR matrix."""

    starts: np.ndarray  # int64
    words: np.ndarray  # int32
    counts: np.ndarray  # uint16


def write(connection: Connection, ids: Sequence[int], features: Records) -> None:
    """A record is n as a uint32, n geometries, and the gaps between words as LEB128."""
    rows, bounds = {}, features.starts.tolist()
    for image, start, end in zip(ids, bounds, bounds[1:], strict=False):
        count, geometry = (end - start).to_bytes(4, "little"), features.geometry[start:end]
        rows[image] = b"".join((count, geometry.data, _encode_gaps(features.words[start:end]).data))
    cells.write_rows(connection, records, rows)


def read(connection: Connection, ids: Sequence[int], vocabulary_size: int) -> Records:
    return decode(cells.read_rows(connection, records, ids), vocabulary_size)


def decode(rows: Sequence[memoryview], vocabulary_size: int) -> Records:
    counts = [int.from_bytes(row[:4], "little") for row in rows]
    pairs = list(zip(rows, counts, strict=True))
    ensure(all(n <= MOST_FEATURES and 4 + 5 * n <= len(row) for row, n in pairs), "bad record")
    geometry = np.frombuffer(bytearray().join(row[4 : 4 + 4 * n] for row, n in pairs), np.uint32)
    gaps = np.frombuffer(bytearray().join(row[4 + 4 * n :] for row, n in pairs), np.uint8)
    starts, words = np.cumsum([0, *counts]), np.empty(len(geometry), np.int32)
    ensure(_decode_gaps(gaps, starts, vocabulary_size, words), "a record holds impossible words")
    return Records(starts, words, geometry)


@kernel
def _encode_gaps(words: np.ndarray) -> np.ndarray:
    gaps = np.empty(5 * len(words), np.uint8)
    size = previous = 0
    for word in words:
        gap, previous = word - previous, word
        while gap >= 128:
            gaps[size] = gap & 127 | 128
            size, gap = size + 1, gap >> 7
        gaps[size] = gap
        size += 1
    return gaps[:size]


@kernel
def _decode_gaps(gaps: np.ndarray, starts: np.ndarray, limit: int, words: np.ndarray) -> bool:
    """False unless the bytes hold exactly the words expected, all below `limit`."""
    at = 0
    for image in range(len(starts) - 1):
        feature, end, word, shift = starts[image], starts[image + 1], 0, 0
        while feature < end:  # without a branch on the byte, which would be mispredicted
            if at == len(gaps) or shift > 21:
                return False
            more = gaps[at] >> 7
            word += (gaps[at] & 127) << shift
            words[feature] = word
            at, feature, shift = at + 1, feature + 1 - more, (shift + 7) * more
        if word >= limit:
            return False
    return at == len(gaps)
