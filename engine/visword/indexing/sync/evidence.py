"""Reading files and the index, to answer what matching asks."""

import functools
from collections.abc import Iterator, Sequence
from typing import cast

from visword.backend.protocol import Backend
from visword.errors import ImageError
from visword.features.batch import image_of
from visword.features.extract import decode_for
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.images.given import File
from visword.indexing.columns import pixel_digest
from visword.indexing.removal import chunks
from visword.indexing.sync.matching import looks_unchanged
from visword.progress import Progress, progress_bar
from visword.sources.digests import digest_of_file
from visword.sources.files import ImageFile, describe
from visword.threads import streamed
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.pixel_digest import PIXEL_DIGEST
from visword_storage.lookups import Column


class FileEvidence:
    def __init__(self, backend: Backend, settings: Extraction, progress: Progress) -> None:
        self._backend, self._settings = backend, settings
        self._progress = progress

    def digests(self, files: Sequence[ImageFile]) -> Iterator[str | None]:
        if not files:
            return
        with progress_bar("Comparing", len(files), self._progress, transient=True) as advance:
            for digest in streamed(digest_or_none, files):
                advance(1)
                yield digest

    def pictures(self, files: Sequence[ImageFile]) -> Iterator[str | None]:
        with progress_bar("Comparing", len(files), self._progress, transient=True) as advance:
            for _, digest in in_workers(functools.partial(_pixel_digest, self._settings), files):
                advance(1)
                yield None if isinstance(digest, ImageError) else digest

    def stored_pictures(self, entries: Sequence[Entry]) -> Iterator[str | None]:
        for some in chunks(entries):
            found = self._backend.read(Column(PIXEL_DIGEST), [entry.key for entry in some])
            digests = (found.get(entry.key) for entry in some)
            yield from (digest.hex() if digest else None for digest in digests)

    def is_at(self, source: str, entry: Entry) -> bool:
        return is_at(source, entry)


def is_at(source: str, entry: Entry) -> bool:
    """Whether a file still has the entry's content, as far as can be told."""
    file = describe(source)
    if not isinstance(file, ImageFile):
        return False
    return looks_unchanged(entry, file) or digest_or_none(file) in (None, entry.digest)


def _pixel_digest(settings: Extraction, file: ImageFile) -> str:
    return pixel_digest(decode_for(settings, cast(File, image_of(file)), None)).hex()


def digest_or_none(file: ImageFile) -> str | None:
    try:
        return digest_of_file(file.address)
    except ImageError:
        return None
