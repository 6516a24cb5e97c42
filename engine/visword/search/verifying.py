"""Verifying a query's candidates, where they are stored."""

from dataclasses import dataclass

from visword.matching.probe import Probe
from visword.matching.verification import Verdict, verify
from visword.threads import parallel, shares
from visword_storage.batch import IMAGES_AT_ONCE
from visword_storage.catalogue.entries import Entry
from visword_storage.snapshot import Snapshot

LEAST_A_THREAD = 16  # candidates


@dataclass(frozen=True, eq=False)
class Verdicts:
    """A `Lookup` of each picture's verdict with the probe."""

    probe: Probe

    def read(self, snapshot: Snapshot, ids: list[int], entries: list[Entry]) -> list[Verdict]:
        def check(some: slice) -> list[Verdict]:
            sizes = [entry.size for entry in entries[some]]
            return verify(self.probe, snapshot.records(ids[some]), sizes, snapshot.inventory.words)

        pieces = shares(len(ids), LEAST_A_THREAD, IMAGES_AT_ONCE)
        return [verdict for verdicts in parallel(check, pieces) for verdict in verdicts]
