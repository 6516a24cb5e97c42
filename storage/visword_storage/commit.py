"""Applying a batch inside one write transaction. Kernels load only if pictures come or go."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched

from visword_storage.batch import (
    IMAGES_AT_ONCE,
    Batch,
    Changed,
    Edit,
    Fill,
    StoredImage,
    edited,
    latest,
    replaced_files,
)
from visword_storage.catalogue import dropped, entries
from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.entries import Entry, Found
from visword_storage.catalogue.pixel_digest import PIXEL_DIGEST
from visword_storage.errors import IndexBusyError
from visword_storage.snapshot import Snapshot


def apply(snapshot: Snapshot, batch: Batch) -> Changed:
    dropping = snapshot.find_with_later(batch.drop)
    dropped.forget(snapshot.connection, batch.forget)
    dropped.remember(snapshot.connection, [*batch.remember, *_as_dropped(snapshot, dropping)])
    removing = snapshot.find_with_later(batch.remove)
    if batch.on_purpose:
        _note_removals(snapshot, batch.remove, removing)
    leaving = dropping | removing
    _delete(snapshot, leaving)
    edit_count = _edit(snapshot, batch.edits)
    _fill(snapshot, batch.fills)
    return Changed(len(leaving), edit_count, _store(snapshot, batch.images))


def _as_dropped(snapshot: Snapshot, found: Found) -> Iterator[Dropped]:
    for some in batched(found.values(), IMAGES_AT_ONCE, strict=False):
        ids, pictures = [image for image, _ in some], [entry for _, entry in some]
        marks, columns = snapshot.column(PIXEL_DIGEST, ids), snapshot.columns.held(ids)
        for entry, mark, names in zip(pictures, marks, columns, strict=True):
            yield Dropped.of(
                entry, pixel_digest=mark.hex() if mark else None, had_thumbnail=THUMBNAILS in names
            )


def _note_removals(snapshot: Snapshot, keys: Sequence[str], found: Found) -> None:
    """A key that is removed while its file is away must not come back with it."""
    away = dropped.read(snapshot.connection, set(keys).difference(found))
    dropped.forget(snapshot.connection, away)
    with_files = {key: each for key, each in found.items() if each[1].source}
    files = (old for old in (*away, *_as_dropped(snapshot, with_files)) if not old.parent)
    dropped.remember(snapshot.connection, [old.as_removed() for old in files if old.source])


def _delete(snapshot: Snapshot, found: Found) -> None:
    for ids in batched((image for image, _ in found.values()), IMAGES_AT_ONCE, strict=False):
        from visword_storage.postings import changes

        changes.delete(snapshot.connection, snapshot.inventory, ids)
        entries.delete_entries(snapshot.connection, ids)
        snapshot.columns.remove(ids)


def _edit(snapshot: Snapshot, edits: Mapping[str, Edit]) -> int:
    found = snapshot.find_with_later(edits)
    results = edited({key: entry for key, (_, entry) in found.items()}, edits)
    new_keys = {entry.key for entry in results.values()}
    if taken := snapshot.find(new_keys.difference(found)):
        raise IndexBusyError(f"another writer has just taken the key {min(taken)!r}")
    if by_id := {found[key][0]: entry for key, entry in results.items()}:
        entries.delete_entries(snapshot.connection, list(by_id))
        entries.insert_entries(snapshot.connection, by_id)
    return len(by_id)


def _fill(snapshot: Snapshot, fills: Mapping[str, Fill]) -> None:
    found = snapshot.find(fills).items()
    current = {key: image for key, (image, entry) in found if entry.digest == fills[key].digest}
    snapshot.columns.write({image: fills[key].columns for key, image in current.items()})


def _store(snapshot: Snapshot, images: Sequence[StoredImage]) -> int:
    """Return how many of the files replaced another."""
    if not images:
        return 0
    from visword_storage.postings import changes

    standing = latest(images)
    old = snapshot.find_with_later(standing)
    _delete(snapshot, old)

    inventory = snapshot.inventory
    by_id = dict(enumerate(standing.values(), inventory.next_image))
    inventory.next_image += len(by_id)
    new_entries = {i: _entry_of(image, old) for i, image in by_id.items()}
    entries.insert_entries(snapshot.connection, new_entries)
    snapshot.columns.write({i: image.columns for i, image in by_id.items()})
    encoded = [image.encoded for image in by_id.values()]
    changes.insert(snapshot.connection, inventory, list(by_id), encoded)
    return replaced_files(images, old)


def _entry_of(image: StoredImage, old: Found) -> Entry:
    """A page that the file did not have before takes the file's metadata."""
    entry = image.entry
    earlier = old.get(entry.key) or old.get(entry.parent or entry.key)
    if earlier and image.keeps_metadata:
        return replace(entry, metadata=earlier[1].metadata)
    return entry
