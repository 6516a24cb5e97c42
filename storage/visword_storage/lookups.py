"""Questions about stored pictures, which are answered wherever those are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from visword_storage.batch import StoredImage
from visword_storage.catalogue.entries import Entry, Found
from visword_storage.snapshot import Snapshot

if TYPE_CHECKING:
    from visword_storage.postings.records import Encoded


class Lookup[Value](Protocol):
    """It and its values must pickle, to reach a shard and come back."""

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> Sequence[Value]:
        """A value for each of these pictures. There is at least one, and all exist."""


@dataclass(frozen=True)
class Entries:
    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Entry]:
        return entries


@dataclass(frozen=True)
class WithLaterPictures:
    """Each entry, followed by those of its file's later pictures."""

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[list[Entry]]:
        return _files(entries, snapshot.find_with_later(entry.key for entry in entries))


@dataclass(frozen=True)
class Column:
    name: str

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[bytes | None]:
        return snapshot.column(self.name, ids)


@dataclass(frozen=True)
class EntriesAndColumnNames:
    """Each entry, with the names of the columns that its picture has."""

    def read(
        self, snapshot: Snapshot, ids: list[int], entries: list[Entry]
    ) -> list[tuple[Entry, set[str]]]:
        return list(zip(entries, snapshot.columns.held(ids), strict=True))


@dataclass(frozen=True)
class WordCounts:
    """Each picture's distinct words, ascending, and how often it has each."""

    def read(
        self, snapshot: Snapshot, ids: list[int], entries: list[Entry]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        terms = snapshot.records(ids).terms
        cuts = terms.starts[1:-1]
        return list(zip(np.split(terms.words, cuts), np.split(terms.counts, cuts), strict=True))


@dataclass(frozen=True)
class EncodedFeatures:
    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Encoded]:
        return snapshot.encoded(ids)


@dataclass(frozen=True)
class WholeFiles:
    """Each picture and its file's later ones, as they were stored, to store them elsewhere."""

    def read(
        self, snapshot: Snapshot, ids: list[int], entries: list[Entry]
    ) -> list[list[StoredImage]]:
        found = snapshot.find_with_later(entry.key for entry in entries)
        every_id = [image for image, _ in found.values()]
        columns: list[dict[str, bytes]] = [{} for _ in every_id]
        for name in snapshot.inventory.columns:
            for own, value in zip(columns, snapshot.column(name, every_id), strict=True):
                if value is not None:
                    own[name] = value
        every_entry = [entry for _, entry in found.values()]
        stored = map(StoredImage, every_entry, snapshot.encoded(every_id), columns, strict=True)
        images = dict(zip(found, stored, strict=True))
        return [[images[entry.key] for entry in file] for file in _files(entries, found)]


def _files(entries: list[Entry], found: Found) -> list[list[Entry]]:
    files = {entry.key: [entry] for entry in entries}
    for _, entry in sorted(found.values(), key=lambda pair: pair[0]):
        if entry.parent in files:
            files[entry.parent].append(entry)
    return [files[entry.key] for entry in entries]
