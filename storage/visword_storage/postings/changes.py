"""Adding and removing images' features within one write transaction."""

import bisect
import itertools
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from visword_storage.file import cells, schema
from visword_storage.postings import inbox, layout, records
from visword_storage.postings.cache import read_frequencies
from visword_storage.postings.inbox import NewImages
from visword_storage.postings.inventory import Inventory, SegmentState
from visword_storage.postings.records import Encoded, Records
from visword_storage.postings.segment import write_segment


def insert(
    connection: Connection, inventory: Inventory, ids: list[int], images: Sequence[Encoded]
) -> None:
    """Add images under new ids, which are higher than any before."""
    features = Records.of(images)
    signatures = np.concatenate([image.signatures for image in images], dtype=np.uint64)
    counts = [len(image.signatures) for image in images]
    if counts != np.diff(features.terms.starts).tolist() or not features.fit(inventory.words):
        raise ValueError("encoded images need sorted words of this vocabulary, each signed once")
    records.write(connection, ids, features)
    _count(connection, inventory, features, +1)

    new = NewImages(ids, features.terms, signatures)
    if len(inventory.inbox) + len(ids) <= inbox.MOST_IMAGES:
        new.write(connection)
        inventory.inbox += ids
    else:
        fold(connection, inventory, new)


def fold(connection: Connection, inventory: Inventory, new: NewImages | None = None) -> None:
    """Write the inbox, and any images that are not in it yet, as a segment."""
    if inventory.inbox:
        waiting = NewImages.read(connection, inventory.inbox, inventory.words)
        new = waiting.followed_by(new) if new else waiting
        connection.execute(schema.inbox.delete())
        inventory.inbox = []
    if new:
        segment = inventory.new_segment_id()
        directory, packed = layout.lay_out(new.postings(inventory.words), 0, len(new.ids))
        schema.postings(segment).create(connection)
        layout.write_rows(connection, segment, directory, packed)
        state = write_segment(connection, segment, np.array(new.ids), new.word_counts, directory)
        inventory.segments.append(state)
        inventory.version += 1


def delete(connection: Connection, inventory: Inventory, ids: Sequence[int]) -> None:
    """Remove images that exist. Their postings in segments stay, under tombstones."""
    _count(connection, inventory, records.read(connection, ids, inventory.words), -1)
    for table in (schema.records, schema.inbox):
        cells.remove_rows(connection, table, ids)

    gone = set(ids)
    folded = sorted(gone.difference(inventory.inbox))
    inventory.inbox = [image for image in inventory.inbox if image not in gone]
    firsts = [segment.first_image for segment in inventory.segments]
    for place, images in itertools.groupby(folded, lambda image: bisect.bisect(firsts, image)):
        bury(connection, inventory.segments[place - 1], np.array(list(images)))


def bury(connection: Connection, segment: SegmentState, ids: np.ndarray) -> None:
    name = f"segment/{segment.id}/dead"
    earlier = cells.read_arrays(connection, name) if segment.dead else []
    cells.write_arrays(connection, name, [np.sort(np.concatenate([*earlier, ids]), kind="stable")])
    segment.dead += len(ids)


def _count(connection: Connection, inventory: Inventory, features: Records, sign: int) -> None:
    frequencies = read_frequencies(connection, inventory)
    frequencies += sign * np.bincount(features.terms.words, minlength=inventory.words)
    cells.write_arrays(connection, "frequencies", [frequencies])
    inventory.images += sign * (len(features.starts) - 1)
    inventory.features += sign * len(features.words)
    inventory.version += 1
