"""The files of one picture: which are still as they were indexed, and what space they take."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from visword.errors import ImageError
from visword.sources.disk import cause
from visword.sources.files import is_url
from visword_storage.catalogue.entries import Entry


@dataclass(frozen=True, eq=False)
class File:
    entry: Entry
    identity: Hashable  # shared by all names of one file
    names: int = 1  # hard links to it

    @classmethod
    def unseen(cls, entry: Entry) -> File:
        return cls(entry, entry.source or (entry.key,))

    @classmethod
    def on_disk(cls, entry: Entry) -> File:
        """Raises ImageError for a symbolic link, which would lead nowhere once its target went."""
        if entry.source is None or is_url(entry.source):
            return cls.unseen(entry)
        if os.path.islink(entry.source):
            raise ImageError("it has become a link to another file")
        try:
            status = os.stat(entry.source)
        except OSError as error:
            raise ImageError(cause(error)) from error
        # Some network disks number no files.
        identity = (status.st_dev, status.st_ino or os.path.realpath(entry.source))
        return cls(entry, identity, status.st_nlink)

    def preference(self, keep: Sequence[str]) -> int:
        """The place of the first of these folders that holds the file; lower is preferred."""
        name = self.entry.source or self.entry.key
        return next(
            (place for place, folder in enumerate(keep) if name.startswith(folder)), len(keep)
        )

    def seniority(self) -> tuple:
        """Of files that show the same, the lowest is likeliest to be the original."""
        entry = self.entry
        is_local = entry.source is not None and not is_url(entry.source)
        return not is_local, entry.mtime or 0, len(entry.key), entry.key


def freed_bytes(spares: Iterable[File]) -> int:
    """A file's space is freed once, and only if no other hard link to it remains."""
    names: dict[Hashable, list[File]] = defaultdict(list)
    for file in spares:
        names[file.identity].append(file)
    return sum(
        same[0].entry.file_bytes or 0
        for same in names.values()
        if len({file.entry.source for file in same}) >= same[0].names
    )
