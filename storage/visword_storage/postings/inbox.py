"""New images, committed as a row each until there are enough for a segment."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.file.schema import inbox
from visword_storage.postings import lists, records
from visword_storage.postings.lists import Postings
from visword_storage.postings.records import Terms

MOST_IMAGES = 128  # a process that opens the index inverts them all


@dataclass(frozen=True, eq=False)
class NewImages:
    ids: list[int]
    terms: Terms
    signatures: np.ndarray  # one for each term

    @classmethod
    def read(cls, connection: Connection, ids: list[int], vocabulary_size: int) -> NewImages:
        """Some of the inbox, and at least one."""
        terms = records.read(connection, ids, vocabulary_size).terms
        rows = cells.read_rows(connection, inbox, ids)
        ensure(
            list(map(len, rows)) == list(8 * np.diff(terms.starts)), "the inbox lacks signatures"
        )
        return cls(ids, terms, np.frombuffer(bytearray().join(rows), np.uint64))

    def write(self, connection: Connection) -> None:
        pieces = np.split(self.signatures, self.terms.starts[1:-1])
        rows = {image: piece.tobytes() for image, piece in zip(self.ids, pieces, strict=True)}
        cells.write_rows(connection, inbox, rows)

    def followed_by(self, later: NewImages) -> NewImages:
        terms = Terms(
            np.r_[self.terms.starts[:-1], self.terms.starts[-1] + later.terms.starts],
            np.r_[self.terms.words, later.terms.words],
            np.r_[self.terms.counts, later.terms.counts],
        )
        return NewImages(self.ids + later.ids, terms, np.r_[self.signatures, later.signatures])

    @property
    def word_counts(self) -> np.ndarray:
        return np.diff(self.terms.starts).astype(np.uint16)

    def postings(self, vocabulary_size: int) -> Postings:
        terms, out = self.terms, Postings.empty(vocabulary_size, len(self.signatures))
        lists.invert(terms.starts, terms.words, terms.counts, self.signatures, out)
        return out
