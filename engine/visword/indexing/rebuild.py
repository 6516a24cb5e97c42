"""The new file of a rebuild. It remembers its origin, so that only that rebuild resumes into it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from visword.backend.one_file import FileBackend
from visword.backend.protocol import Backend
from visword.backend.unfinished import MARK, Mark
from visword.errors import IndexFileError
from visword.indexing import thumbnails
from visword.indexing.removal import chunks
from visword.indexing.sync.reshuffled import unless_reshuffled
from visword.presets import Settings
from visword.sources.files import ImageFile, Skipped, describe
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.batch import Batch
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.file import cells

if TYPE_CHECKING:
    from visword.indexing.pipeline import Report


def prepare_target(source: Path, target: Path, vocabulary: Vocabulary, settings: Settings) -> None:
    origin = os.fsencode(source)
    if not os.path.lexists(target):
        FileBackend.create(target, vocabulary, settings, origin=origin, **{MARK: origin})
        return
    with closing(FileBackend(target, True, 0, 0)) as found:
        with found.store.reading() as snapshot:
            is_rebuild = cells.size(snapshot.connection, "origin")
        wanted = {
            "origin": origin,
            "settings": settings.to_bytes(),
            "vocabulary": vocabulary.to_bytes(),
        }
        if not is_rebuild or any(found.header(name) != value for name, value in wanted.items()):
            raise IndexFileError(
                f"{target} exists already, and is not a rebuild of this index with these settings"
            )


def fill(
    target: Backend, source: Backend, add: Callable[[Iterator[ImageFile | Skipped]], Report]
) -> Report:
    """Make the target hold the source's images, extracted again from their files."""
    target.run(Mark(os.fsencode(source.path)))
    for keys in chunks(entry.key for entry in target.scan(Filter())):
        target.commit(Batch(remove=list(set(keys).difference(source.find(keys)))))
    files = ((_file_of(entry), entry) for entry in source.scan(Filter()) if not entry.parent)
    report = add(unless_reshuffled(source, files))

    dropped = source.dropped()
    for entries in chunks(source.scan(Filter())):
        keys = [entry.key for entry in entries]
        found = target.find(keys)
        dropped += [Dropped.of(e) for e in entries if e.source and e.key not in found]
        _copy_page_metadata(target, entries, found)
        thumbnails.renew(target, thumbnails.having_one(source, keys))
    target.commit(Batch(forget=target.dropped(), remember=dropped))
    target.run(Mark(b""))
    return report


def _copy_page_metadata(target: Backend, entries: Sequence[Entry], found: dict[str, Entry]) -> None:
    """A file is added with one set of metadata, but a later picture of it may have its own."""
    later = (entry for entry in entries if entry.parent and entry.key in found)
    differing = (entry for entry in later if entry.metadata != found[entry.key].metadata)
    if edits := {entry.key: partial(replace, metadata=entry.metadata) for entry in differing}:
        target.commit(Batch(edits=edits))


def _file_of(entry: Entry) -> ImageFile | Skipped:
    if entry.source is None:
        return Skipped(entry.key, "it was put as pixels or features, and has no file to read again")
    file = describe(entry.source)
    if isinstance(file, Skipped):
        return Skipped(entry.key, f"its source {entry.source} cannot be read: {file.reason}")
    return replace(file, key=entry.key, metadata=entry.metadata)
