"""Giving thumbnails again to pictures that had one, and have since been read anew."""

from collections.abc import Iterable
from itertools import batched

from visword.backend.protocol import Backend
from visword.errors import ImageError
from visword.features.workers import in_workers
from visword.images.given import PictureIn
from visword.images.thumbnail import thumbnail
from visword.sources.files import is_url, read_file
from visword_storage.batch import Batch, Fill
from visword_storage.catalogue.columns import THUMBNAILS
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import EntriesAndColumnNames

KEYS_AT_ONCE = 512


def renew(backend: Backend, keys: Iterable[str]) -> None:
    """Make a thumbnail from its file for each of these pictures that lacks one."""
    for some in batched(keys, KEYS_AT_ONCE, strict=False):
        found = backend.read(EntriesAndColumnNames(), some).values()
        lacking = [entry for entry, names in found if THUMBNAILS not in names and entry.source]
        fills = {
            entry.key: Fill(entry.digest, {THUMBNAILS: small})
            for entry, small in in_workers(_thumbnail_of, lacking)
            if not isinstance(small, ImageError)
        }
        if fills:
            backend.commit(Batch(fills=fills))


def having_one(backend: Backend, keys: Iterable[str]) -> list[str]:
    found = backend.read(EntriesAndColumnNames(), keys)
    return [key for key, (_, names) in found.items() if THUMBNAILS in names]


def _thumbnail_of(entry: Entry) -> bytes:
    source = entry.source or ""
    file = read_file(source) if is_url(source) else source
    return thumbnail(PictureIn(file, entry.page, entry.time))
