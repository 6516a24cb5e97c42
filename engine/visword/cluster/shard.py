"""One shard: an ordinary index file that also remembers the layout of the index that it is in."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import astuple
from typing import TYPE_CHECKING

from visword.cluster.layout import Layout, OutdatedError
from visword_storage.file import cells
from visword_storage.snapshot import Snapshot
from visword_storage.store import Store

if TYPE_CHECKING:
    from visword.search.weighting import Statistics


callers_layout: ContextVar[Layout | None] = ContextVar("callers_layout", default=None)


class Shard(Store):
    """Refuses a caller whose layout is out of date, inside the transaction that would serve it.

    Such a caller would miss images that have moved, or store one where nobody looks for it.
    """

    whole: tuple[int, Statistics] | None = None  # the collection's statistics, by their digest

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        with super().reading() as snapshot:
            _fence(snapshot)
            yield snapshot

    @contextmanager
    def writing(self) -> Iterator[Snapshot]:
        with super().writing() as snapshot:
            _fence(snapshot)
            yield snapshot
        callers_layout.set(None)  # the change stands, and merging after it suits any layout


def header_of(layout: Layout) -> dict[str, bytes]:
    """The blobs that make an index file a shard. "leaving" lists keys that are on the move."""
    return {"layout": json.dumps(astuple(layout)).encode(), "leaving": b"[]"}


def _fence(snapshot: Snapshot) -> None:
    if assumed := callers_layout.get():
        stored = Layout(*cells.read_json(snapshot.connection, "layout"))
        if stored > assumed:
            raise OutdatedError(stored)
