"""Copying a live index."""

from contextlib import closing
from pathlib import Path

from visword_storage.file import files
from visword_storage.file.database import driver
from visword_storage.store import Store


def backup(store: Store, target: Path) -> None:
    """Copy one commit to a new file, which may be on a network file system. Writers carry on."""
    with (
        files.new_file(target) as partial,
        closing(files.connect(partial, "mode=rwc")) as copy,
        store.reading() as snapshot,
    ):
        # Nobody else sees the copy yet, so it needs no journal and no shared memory.
        copy.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF;")
        driver(snapshot.connection).backup(copy, pages=256)
