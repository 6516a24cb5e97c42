"""Verifying every checksum of an index, and that its parts agree."""

from collections.abc import Callable, Iterator

import numpy as np
from sqlalchemy import Connection, Table, func, select

from visword_storage.batch import IMAGES_AT_ONCE
from visword_storage.catalogue import entries, fields
from visword_storage.file import cells, schema
from visword_storage.file.checksum import ensure
from visword_storage.file.database import driver
from visword_storage.postings.budget import Budget
from visword_storage.postings.cache import Cache, View
from visword_storage.postings.layout import Directory
from visword_storage.postings.merge import Plan
from visword_storage.snapshot import Snapshot
from visword_storage.store import BULK_STEP_BYTES


def check(snapshot: Snapshot, advance: Callable[[int], None]) -> None:
    """Raise IndexDamagedError at the first fault. `advance` counts the images checked."""
    connection, inventory = snapshot.connection, snapshot.inventory
    (verdict,) = driver(connection).execute("PRAGMA integrity_check(1)").fetchone()
    ensure(verdict == "ok", f"SQLite reports {' '.join(verdict.split())}")
    for name in connection.scalars(select(schema.blobs.c.name)).all():
        cells.read(connection, name)
    snapshot.dropped()
    _check_merge(snapshot)

    contents = Cache(Budget(0)).contents(connection, inventory)  # from the file, not from memory
    live = [view.segment.image_ids[view.live] for view in contents.views]
    everyone = np.concatenate([np.empty(0, np.int64), *live])
    ensure(len(everyone) == inventory.images, "the inventory miscounts the images")
    for table in (schema.images, schema.records):
        ensure(np.array_equal(_ids(connection, table), everyone), f"wrong rows in {table.name}")
    ensure(_ids(connection, schema.inbox).tolist() == inventory.inbox, "wrong rows in the inbox")
    _check_columns(snapshot, everyone)

    frequencies, features, field_rows = np.zeros(inventory.words, np.int64), 0, 0
    parent_rows = []
    for view, images in zip(contents.views, live, strict=True):
        expected = []
        for ids in _batches(images):
            by_id = dict(zip(ids, snapshot.entries(ids), strict=True))
            metadata = {image: entry.metadata for image, entry in by_id.items()}
            field_rows += fields.verify(connection, metadata)
            parent_rows += entries.parent_rows(by_id)
            record = snapshot.records(ids)
            terms, features = record.terms, features + len(record.words)
            frequencies += np.bincount(terms.words, minlength=inventory.words)
            owners = np.repeat(np.arange(len(ids)), np.diff(terms.starts))
            expected.append(np.bincount(owners, _marks(terms.words, terms.counts), len(ids)))
            counts = view.segment.word_counts[np.searchsorted(view.segment.image_ids, ids)]
            ensure((counts == np.diff(terms.starts)).all(), "an image's words are miscounted")
            advance(len(ids))
        found = _marks_by_image(snapshot, view, images)
        ensure((found == np.concatenate([[], *expected])).all(), "postings disagree with records")
    ensure(features == inventory.features, "the inventory miscounts the features")
    ensure((frequencies == contents.frequencies).all(), "document frequencies are wrong")
    stored_rows = connection.scalar(select(func.count()).select_from(schema.fields))
    ensure(stored_rows == field_rows, "fields belong to no image")
    if snapshot.format > 1:
        query = select(schema.later_pictures).order_by(schema.later_pictures.c.id)
        stored = connection.execute(query).mappings().all()
        ensure(list(map(dict, stored)) == parent_rows, "pictures are listed under the wrong files")


def _check_columns(snapshot: Snapshot, everyone: np.ndarray) -> None:
    for name in snapshot.inventory.columns:
        holders = _ids(snapshot.connection, schema.picture_column(name))
        ensure(np.isin(holders, everyone).all(), f"rows of {name} belong to no image")
        for ids in _batches(holders):
            snapshot.column(name, ids)


def _ids(connection: Connection, table: Table) -> np.ndarray:
    return np.array(connection.scalars(select(table.c.id).order_by(table.c.id)).all(), np.int64)


def _batches(ids: np.ndarray) -> Iterator[list[int]]:
    for first in range(0, len(ids), IMAGES_AT_ONCE):
        yield ids[first : first + IMAGES_AT_ONCE].tolist()


def _check_merge(snapshot: Snapshot) -> None:
    if merge := snapshot.inventory.merge:
        table, salt = schema.postings(merge.target), schema.row_salt(merge.target)
        for step in range(merge.steps):
            rows = Directory.read(snapshot.connection, f"merge/directory/{step}").row_ids
            cells.read_rows(snapshot.connection, table, rows.tolist(), salt)


def _marks(words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A number for each term, whose sum over an image is exact and the same in any order."""
    return (words + 1.0) * counts


def _marks_by_image(snapshot: Snapshot, view: View, images: np.ndarray) -> np.ndarray:
    plan = Plan(view.segment.id, [view.segment], images, snapshot.inventory.words)
    marks, word = np.zeros(len(images)), 0
    while word < snapshot.inventory.words:
        end = plan.range_end(word, BULK_STEP_BYTES)
        flat = plan.read(snapshot, word, end)
        words = np.repeat(np.arange(word, end), np.diff(flat.starts))
        weights = _marks(words, flat.counts[: len(words)])
        marks += np.bincount(flat.images[: len(words)], weights, len(images))
        word = end
    return marks
