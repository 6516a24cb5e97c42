"""Finding the pictures that lack a computed column, as those of an earlier release do."""

from dataclasses import dataclass

from visword.backend.protocol import Backend
from visword.indexing.columns import COMPUTED
from visword.indexing.removal import chunks
from visword.progress import Advance
from visword_storage.store import Store


def keys_lacking_columns(backend: Backend) -> set[str]:
    """A later picture is named by its file's key."""
    return set().union(*backend.run(_ListLacking(tuple(COMPUTED))))


@dataclass(frozen=True)
class _ListLacking:
    columns: tuple[str, ...]

    def run(self, store: Store, advance: Advance) -> set[str]:
        with store.reading() as snapshot:
            ids = {image for name in self.columns for image in snapshot.columns.lacking(name)}
            return {e.parent or e.key for some in chunks(ids) for e in snapshot.entries(some)}
