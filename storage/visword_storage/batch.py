"""What one commit changes."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from visword_storage.catalogue.entries import Entry

if TYPE_CHECKING:
    from visword_storage.postings.records import Encoded

IMAGES_AT_ONCE = 4096  # read or removed in one transaction

type Edit = Callable[[Entry], Entry]  # it must pickle, to reach a shard


@dataclass(frozen=True, eq=False)
class StoredImage:
    """All that an index holds of one picture."""

    entry: Entry
    encoded: Encoded
    columns: Mapping[str, bytes] = field(default_factory=dict)
    keeps_metadata: bool = False  # that of the picture that it replaces, as of the commit


@dataclass(frozen=True, eq=False)
class Fill:
    """Columns for a stored picture. They are set only if it still has this digest."""

    digest: str | None
    columns: Mapping[str, bytes]


@dataclass(frozen=True, eq=False)
class Batch:
    """Changes, made in the order of these fields. Keys that are not there are passed over.

    What is done to a file's key is done to its later pictures too. So all the pictures of one file
    must be stored in one batch.
    """

    forget: Sequence[Entry] = ()  # entries that were dropped earlier
    remember: Sequence[Entry] = ()  # entries to keep as dropped
    drop: Sequence[str] = ()  # keys to remove, whose entries are kept as dropped
    remove: Sequence[str] = ()
    edits: Mapping[str, Edit] = field(default_factory=dict)  # a new key must be or become free
    fills: Mapping[str, Fill] = field(default_factory=dict)
    images: Sequence[StoredImage] = ()  # each replaces any of its key; of two, the later wins
    on_purpose: bool = False  # the files of `remove` are noted, for `sync` to leave them out
    bulk: bool = False  # more batches follow, so merging may wait


@dataclass(frozen=True)
class Changed:
    """Counts of pictures."""

    removed: int = 0  # or dropped
    edited: int = 0
    replaced: int = 0  # files, however many pictures each has


def edited(entries: Mapping[str, Entry], edits: Mapping[str, Edit]) -> dict[str, Entry]:
    """The entries after the edits, by old key. A later picture's key follows its file's."""
    results = {key: edits[key](entry) for key, entry in entries.items() if key in edits}
    for key, entry in entries.items():
        if entry.parent and entry.parent in edits and entry.parent in entries:
            parent = results[entry.parent].key
            own_key = parent + key.removeprefix(entry.parent)
            result = results.get(key) or edits[entry.parent](entry)
            results[key] = replace(result, key=own_key, parent=parent)
    return results


def replaced_files(images: Sequence[StoredImage], present: Container[str]) -> int:
    """How many of the images' files replace one that is present, or an earlier one of them."""
    files = [image.entry.key for image in images if image.entry.parent is None]
    return len(files) - sum(key not in present for key in set(files))


def latest(images: Sequence[StoredImage]) -> dict[str, StoredImage]:
    """By key, the images that stand once all are stored in turn."""
    by_file: dict[str, dict[str, StoredImage]] = {}
    for image in images:
        entry = image.entry
        if entry.parent is None:
            by_file.pop(entry.key, None)
        by_file.setdefault(entry.parent or entry.key, {})[entry.key] = image
    return {key: image for pictures in by_file.values() for key, image in pictures.items()}
