"""The mark on the file of a rebuild, which stays until that has run to its end."""

import os
from dataclasses import dataclass

from visword.progress import Advance
from visword_storage.file import cells
from visword_storage.file.checksum import SEAL_BYTES
from visword_storage.store import Store

MARK = "unfinished"  # a blob with the path of the index that is being rebuilt; else empty


@dataclass(frozen=True)
class Mark:
    origin: bytes

    def run(self, store: Store, advance: Advance) -> None:
        with store.writing() as snapshot:
            cells.write(snapshot.connection, MARK, self.origin)


def what_is_unfinished(store: Store) -> str | None:
    with store.reading() as snapshot:
        is_marked = cells.size(snapshot.connection, MARK) > SEAL_BYTES
        if not is_marked:
            return None
        origin = os.fsdecode(bytes(cells.read(snapshot.connection, MARK)))
    return (
        f"{store.path} is unfinished: its rebuild from {origin} is under way or was interrupted; "
        "run that again to finish it"
    )
