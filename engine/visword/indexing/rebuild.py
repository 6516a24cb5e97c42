"""The new file of a rebuild. It remembers its origin, so that only that rebuild resumes into it."""

import os
from contextlib import closing
from pathlib import Path

from visword.backend.one_file import FileBackend
from visword.errors import IndexFileError
from visword.presets import Settings
from visword.vocabulary.vocabulary import Vocabulary
from visword_storage.file import cells


def prepare_target(source: Path, target: Path, vocabulary: Vocabulary, settings: Settings) -> None:
    origin = os.fsencode(source)
    if not os.path.lexists(target):
        FileBackend.create(target, vocabulary, settings, origin=origin)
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
