"""Verifying a query's candidates, where they are stored."""

import functools
from dataclasses import dataclass

from visword.features import sketch
from visword.features.sketch import Sketch
from visword.matching.probe import Probe
from visword.matching.verification import Verdict, verify
from visword.threads import parallel, shares
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.batch import IMAGES_AT_ONCE
from visword_storage.catalogue.entries import Entry
from visword_storage.file import cells
from visword_storage.snapshot import Snapshot

LEAST_A_THREAD = 16  # candidates


@dataclass(frozen=True)
class Sketches:
    """A `Lookup` of each picture's sketch, if it has one."""

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Sketch | None]:
        return [Sketch(data) if data else None for data in snapshot.column(sketch.COLUMN, ids)]


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A `Lookup` of each picture's verdict with the probe.

    It travels with only the vocabulary's fingerprint, since each shard holds the vocabulary.
    """

    probe: Probe
    vocabulary: Vocabulary | str

    def __reduce__(self) -> tuple:
        given = self.vocabulary
        return Verdicts, (self.probe, given if isinstance(given, str) else given.fingerprint)

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Verdict]:
        given = self.vocabulary
        vocabulary = _stored_vocabulary(snapshot, given) if isinstance(given, str) else given
        sketches = Sketches().read(snapshot, ids, entries) if self.probe.sketch else None

        def check(some: slice) -> list[Verdict]:
            images, sizes = snapshot.records(ids[some]), [entry.size for entry in entries[some]]
            return verify(self.probe, images, sizes, vocabulary, sketches and sketches[some])

        pieces = shares(len(ids), LEAST_A_THREAD, IMAGES_AT_ONCE)
        return [verdict for verdicts in parallel(check, pieces) for verdict in verdicts]


def _stored_vocabulary(snapshot: Snapshot, fingerprint: str) -> Vocabulary:
    """All shards in a process share one."""
    loaded = _slot_for(fingerprint)
    if not loaded:
        loaded[:] = [Vocabulary.from_bytes(bytes(cells.read(snapshot.connection, "vocabulary")))]
    return loaded[0]


@functools.lru_cache(maxsize=4)
def _slot_for(fingerprint: str) -> list[Vocabulary]:
    return []
