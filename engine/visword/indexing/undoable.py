"""A removal that keeps all that it takes out, so that undoing it needs no file."""

import functools
import os
import pickle
import tempfile
from collections.abc import Sequence

from visword.backend.protocol import Backend
from visword.errors import OutputError
from visword.indexing import labels
from visword.sources.disk import cause
from visword.sources.names import Skipped
from visword_storage.batch import Batch, StoredImage
from visword_storage.catalogue.dropped import Dropped
from visword_storage.lookups import WholeFiles

HELD_IN_MEMORY = 1 << 18  # bytes; more go to a temporary file that has no name

type Lent = dict[str, labels.Metadata]  # by key, the fields that a picture was given


class Removal:
    """It may grow in many steps, which are undone together. One thread may use it at a time."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._kept = tempfile.SpooledTemporaryFile(HELD_IN_MEMORY)  # noqa: SIM115
        self._steps: list[int] = []  # where each starts in `_kept`

    def remove(self, keys: Sequence[str], heir: str | None = None) -> int:
        """Return how many keys there were. The `heir` gains the metadata fields that it lacks."""
        files = list(self.backend.read(WholeFiles(), keys).values())
        if not files:
            return 0
        entries = [first.entry for first, *_ in files]
        heirs = self.backend.find([heir] if heir else [])
        lacking = {key: labels.lacking(entry, entries) for key, entry in heirs.items()}
        lent = {key: fields for key, fields in lacking.items() if fields}
        self._keep(files, lent)
        edits = {key: functools.partial(labels.with_fields, new) for key, new in lent.items()}
        leaving = [entry.key for entry in entries]
        self.backend.commit(Batch(remove=leaving, on_purpose=True, edits=edits))
        return len(files)

    def undo(self) -> tuple[int, list[Skipped]]:
        """How many keys are back, and which are not. If it fails, it can be called again."""
        restored, skipped = 0, []
        while self._steps:
            self._kept.seek(self._steps[-1])
            files, lent = pickle.load(self._kept)
            left_out = self._restore(files, lent)
            restored += len(files) - len(left_out)
            skipped += left_out
            self._steps.pop()
        return restored, skipped

    def close(self) -> None:
        self._kept.close()

    def _keep(self, files: list[list[StoredImage]], lent: Lent) -> None:
        try:
            start = self._kept.seek(0, os.SEEK_END)
            pickle.dump((files, lent), self._kept)
            self._kept.flush()
        except OSError as error:
            raise OutputError(f"cannot keep a copy for undoing: {cause(error)}") from error
        self._steps.append(start)

    def _restore(self, files: list[list[StoredImage]], lent: Lent) -> list[Skipped]:
        entries = [first.entry for first, *_ in files]
        present = self.backend.find(key for e in entries for key in (e.key, e.parent) if key)
        images, notes, skipped, relabelled = [], [], [], {}
        for entry, pictures in zip(entries, files, strict=True):
            now = present.get(entry.key)
            if now and (now == entry or (entry.digest and now.digest == entry.digest)):
                relabelled[entry.key] = functools.partial(labels.with_fields, entry.metadata)
            elif now:
                skipped.append(Skipped(entry.key, "another picture has taken its key"))
            elif entry.parent and entry.parent not in present:
                skipped.append(Skipped(entry.key, "the rest of its file has been removed"))
            else:
                images += pictures
                if entry.source and not entry.parent:  # so that `sync` follows its file again
                    notes.append(Dropped.of(entry).as_removed())
        self.backend.commit(Batch(forget=notes, edits=relabelled, images=images))
        if lent and not skipped:  # else the heir may have a label's only copy
            edits = {key: functools.partial(labels.without_fields, lent[key]) for key in lent}
            self.backend.commit(Batch(edits=edits))
        return skipped
