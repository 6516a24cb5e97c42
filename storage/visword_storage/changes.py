"""Adding and removing images within one write transaction."""

import bisect
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from visword_storage import catalogue, cells, inbox, layout, records, schema
from visword_storage.cache import read_frequencies
from visword_storage.catalogue import Entry
from visword_storage.inbox import NewImages
from visword_storage.manifest import Manifest, SegmentState
from visword_storage.records import Encoded, Records
from visword_storage.segment import write_segment


@dataclass(frozen=True, eq=False)
class StoredImage:
    """All that an index holds of one image."""

    entry: Entry
    encoded: Encoded
    thumbnail: bytes | None = None


def insert(connection: Connection, manifest: Manifest, images: Sequence[StoredImage]) -> None:
    """Add images whose keys are free."""
    ids = list(range(manifest.next_image, manifest.next_image + len(images)))
    manifest.next_image += len(images)
    by_id = dict(zip(ids, images, strict=True))
    catalogue.insert_entries(connection, {i: image.entry for i, image in by_id.items()})
    small = {i: image.thumbnail for i, image in by_id.items() if image.thumbnail}
    cells.write_rows(connection, schema.thumbnails, small)

    features = Records.of([image.encoded for image in images])
    signatures = np.concatenate([image.encoded.signatures for image in images], dtype=np.uint64)
    counts = [len(image.encoded.signatures) for image in images]
    if counts != np.diff(features.terms.starts).tolist() or not features.fit(manifest.words):
        raise ValueError("encoded images need sorted words of this vocabulary, each signed once")
    records.write(connection, ids, features)
    _count(connection, manifest, features, +1)

    new = NewImages(ids, features.terms, signatures)
    if len(manifest.inbox) + len(ids) <= inbox.MOST_IMAGES:
        new.write(connection)
        manifest.inbox += ids
    else:
        fold(connection, manifest, new)


def fold(connection: Connection, manifest: Manifest, new: NewImages | None = None) -> None:
    """Write the inbox, and any images that are not in it yet, as a segment."""
    if manifest.inbox:
        waiting = NewImages.read(connection, manifest)
        new = waiting.followed_by(new) if new else waiting
        connection.execute(schema.inbox.delete())
        manifest.inbox = []
    if new:
        segment = manifest.new_segment_id()
        directory, packed = layout.lay_out(new.postings(manifest.words), 0, len(new.ids))
        schema.postings(segment).create(connection)
        layout.write_rows(connection, segment, directory, packed)
        state = write_segment(connection, segment, np.array(new.ids), new.word_counts, directory)
        manifest.segments.append(state)
        manifest.version += 1


def delete(connection: Connection, manifest: Manifest, ids: Sequence[int]) -> None:
    """Remove images that exist. Their postings in segments stay, under tombstones."""
    _count(connection, manifest, records.read(connection, ids, manifest.words), -1)
    catalogue.delete_entries(connection, ids)
    for table in (schema.records, schema.inbox, schema.thumbnails):
        cells.remove_rows(connection, table, ids)

    gone = set(ids)
    folded = sorted(gone.difference(manifest.inbox))
    manifest.inbox = [image for image in manifest.inbox if image not in gone]
    firsts = [segment.first_image for segment in manifest.segments]
    for place, images in itertools.groupby(folded, lambda image: bisect.bisect(firsts, image)):
        bury(connection, manifest.segments[place - 1], np.array(list(images)))


def bury(connection: Connection, segment: SegmentState, ids: np.ndarray) -> None:
    name = f"segment/{segment.id}/dead"
    earlier = cells.read_arrays(connection, name) if segment.dead else []
    cells.write_arrays(connection, name, [np.sort(np.concatenate([*earlier, ids]), kind="stable")])
    segment.dead += len(ids)


def _count(connection: Connection, manifest: Manifest, features: Records, sign: int) -> None:
    frequencies = read_frequencies(connection, manifest)
    frequencies += sign * np.bincount(features.terms.words, minlength=manifest.words)
    cells.write_arrays(connection, "frequencies", [frequencies])
    manifest.images += sign * (len(features.starts) - 1)
    manifest.features += sign * len(features.words)
    manifest.version += 1
