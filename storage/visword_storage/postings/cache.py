"""What a process keeps of an index between calls, within a budget for posting lists."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sqlalchemy import Connection

from visword_storage.file import cells
from visword_storage.file.checksum import ensure
from visword_storage.postings import layout
from visword_storage.postings.budget import Budget
from visword_storage.postings.inbox import NewImages
from visword_storage.postings.inventory import Inventory, SegmentState
from visword_storage.postings.segment import Segment

INBOX = -1  # the id of the segments that stand for the inbox in memory


@dataclass(frozen=True, eq=False)
class View:
    """A segment, and which of its images are still there."""

    segment: Segment
    live: np.ndarray  # bool
    dead: int = 0


@dataclass(frozen=True, eq=False)
class Contents:
    """The postings of one version of the index."""

    version: int
    frequencies: np.ndarray  # (words,) int32: the live images that have each word
    views: tuple[View, ...]  # by rising image id
    derived: dict[str, Any] = field(default_factory=dict)  # what callers compute from it


class Cache:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._lock = threading.Lock()
        self._latest = Contents(-1, np.empty(0, np.int32), ())

    def contents(self, connection: Connection, inventory: Inventory) -> Contents:
        """What the connection's commit holds. Only what has changed is read."""
        if (latest := self._latest).version == inventory.version:
            return latest
        with self._lock:
            if self._latest.version == inventory.version:
                return self._latest
            contents = _read(connection, inventory, self._latest)
            if contents.version > self._latest.version:
                self._latest = contents
                stored = [view.segment for view in contents.views if view.segment.id != INBOX]
                self._budget.share(self, stored)
            return contents

    def close(self) -> None:
        self._budget.share(self, [])


def read_frequencies(connection: Connection, inventory: Inventory) -> np.ndarray:
    (frequencies,) = cells.read_arrays(connection, "frequencies")
    ensure(len(frequencies) == inventory.words, "the frequencies do not fit the vocabulary")
    return frequencies


def read_view(connection: Connection, state: SegmentState, earlier: View | None = None) -> View:
    if earlier and earlier.dead == state.dead:
        return earlier
    segment = earlier.segment if earlier else Segment.read(connection, state.id)
    live = np.ones(len(segment.image_ids), bool)
    if state.dead:
        (dead,) = cells.read_arrays(connection, f"segment/{state.id}/dead")
        numbers = np.searchsorted(segment.image_ids, dead).clip(max=len(live) - 1)
        ensure((segment.image_ids[numbers] == dead).all(), "a tombstone is in the wrong segment")
        live[numbers] = False
    ensure(np.count_nonzero(live) == state.live, f"segment {state.id} miscounts its images")
    return View(segment, live, state.dead)


def _read(connection: Connection, inventory: Inventory, earlier: Contents) -> Contents:
    known = {view.segment.id: view for view in earlier.views}
    views = [read_view(connection, state, known.get(state.id)) for state in inventory.segments]
    views += _inbox_views(
        connection, inventory, [v for v in earlier.views if v.segment.id == INBOX]
    )
    return Contents(inventory.version, read_frequencies(connection, inventory), tuple(views))


def _inbox_views(connection: Connection, inventory: Inventory, earlier: list[View]) -> list[View]:
    """The inbox in runs, so that a commit costs a reader little more than its new images.

    A run is inverted again only to join a later one of its own size, as in a binary counter.
    """
    runs, done = [], 0
    for view in earlier:
        ids = view.segment.image_ids.tolist()
        if inventory.inbox[done : done + len(ids)] != ids:
            break
        runs.append(view)
        done += len(ids)
    while runs and len(runs[-1].live) <= len(inventory.inbox) - done:
        done -= len(runs.pop().live)
    if ids := inventory.inbox[done:]:
        new = NewImages.read(connection, ids, inventory.words)
        directory, packed = layout.lay_out(new.postings(inventory.words), 0, len(ids))
        segment = Segment(INBOX, np.array(ids), new.word_counts, directory)
        segment.hold(packed)
        runs.append(View(segment, np.ones(len(ids), bool)))
    return runs
