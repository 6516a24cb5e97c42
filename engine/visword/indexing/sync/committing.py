"""Committing a plan, in an order in which an interruption anywhere loses no label."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from visword.backend.protocol import Backend
from visword.indexing import thumbnails
from visword.indexing.incomplete import keys_lacking_columns
from visword.indexing.pipeline import Report
from visword.indexing.removal import chunks
from visword.indexing.sync.plan import Move, Plan
from visword.sources.names import ImageFile
from visword_storage.batch import Batch
from visword_storage.catalogue.dropped import Dropped, identity
from visword_storage.catalogue.entries import Entry


def commit(backend: Backend, plan: Plan, add: Callable[[list[ImageFile]], Report]) -> Report:
    """Return what `add` did with the files that are new, changed or back."""
    _reunite(backend, plan.reunite)
    for entries in chunks(plan.remember):
        backend.commit(Batch(remember=entries))
    kept = set(map(identity, plan.remember))
    for entries in chunks(old for old in plan.forget if identity(old) not in kept):
        backend.commit(Batch(forget=entries))
    for keys in chunks(plan.drop):
        backend.commit(Batch(drop=keys))
    for keys in chunks(plan.remove):
        backend.commit(Batch(remove=keys))
    for moves in _in_batches(plan.moves):
        backend.commit(Batch(edits=moves))
    lacking = keys_lacking_columns(backend)
    report = add(plan.read + [file for key, file in plan.unchanged.items() if key in lacking])
    _reunite(backend, plan.restore)
    return report


def _in_batches(moves: Mapping[str, Move]) -> list[dict[str, Move]]:
    """Moves that hand a key from one to another, as a swap does, must be committed together."""
    handed_on = {move.key for key, move in moves.items() if move.key != key} & moves.keys()
    linked = {key: move for key, move in moves.items() if {key, move.key} & handed_on}
    others = chunks(item for item in moves.items() if item[0] not in linked)
    return [batch for batch in (linked, *map(dict, others)) if batch]


def _reunite(backend: Backend, dropped: Sequence[Dropped]) -> None:
    """Give what was kept to the pictures that are back in the index, and then forget it."""
    for some in chunks(dropped):
        live = backend.find([old.key for old in some])
        back = [old for old in some if old.key in live and live[old.key].digest == old.digest]
        differing = (old for old in back if old.metadata != live[old.key].metadata)
        if edits := {
            old.key: functools.partial(_labelled, old.key, old.metadata) for old in differing
        }:
            backend.commit(Batch(edits=edits))
        thumbnails.renew(backend, [old.key for old in back if old.had_thumbnail])
        if back:
            backend.commit(Batch(forget=back))


def _labelled(key: str, metadata: dict[str, Any], entry: Entry) -> Entry:
    return replace(entry, metadata=metadata) if entry.key == key else entry
