"""Reading files and the index, to answer what matching asks."""

from collections.abc import Iterator, Sequence

from visword.backend.protocol import Backend
from visword.errors import ImageError
from visword.features.batch import extract_many
from visword.features.settings import Extraction
from visword.indexing.removal import chunks
from visword.indexing.sync.matching import looks_unchanged
from visword.progress import Progress, progress_bar
from visword.sources.digests import digest_of_file
from visword.sources.files import ImageFile, describe
from visword.threads import streamed
from visword.vocabulary.encode import encode
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.catalogue.dropped import fingerprint
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import Fingerprints


class FileEvidence:
    def __init__(
        self, backend: Backend, vocabulary: Vocabulary, settings: Extraction, progress: Progress
    ) -> None:
        self._backend, self._vocabulary, self._settings = backend, vocabulary, settings
        self._progress = progress

    def digests(self, files: Sequence[ImageFile]) -> Iterator[str | None]:
        if not files:
            return
        with progress_bar("Comparing", len(files), self._progress, transient=True) as advance:
            for digest in streamed(_digest, files):
                advance(1)
                yield digest

    def pictures(self, files: Sequence[ImageFile]) -> Iterator[str | None]:
        with progress_bar("Comparing", len(files), self._progress, transient=True) as advance:
            for _, features in extract_many(self._settings, files):
                advance(1)
                if isinstance(features, ImageError):
                    yield None
                else:
                    encoded = encode(self._vocabulary, features)
                    yield fingerprint(encoded.words, encoded.geometry)

    def stored_pictures(self, entries: Sequence[Entry]) -> Iterator[str | None]:
        for some in chunks(entries):
            found = self._backend.read(Fingerprints(), [entry.key for entry in some])
            yield from (found.get(entry.key) for entry in some)

    def is_at(self, source: str, entry: Entry) -> bool:
        file = describe(source)
        if not isinstance(file, ImageFile):
            return False
        return looks_unchanged(entry, file) or _digest(file) in (None, entry.digest)


def _digest(file: ImageFile) -> str | None:
    try:
        return digest_of_file(file.address)
    except ImageError:
        return None
