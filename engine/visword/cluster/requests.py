"""What a shard is asked outside a search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visword.backend.protocol import Job, unwatched
from visword.cluster.folder import Manifest
from visword.cluster.messages import Site
from visword.cluster.shard import header_of
from visword_storage.batch import Batch
from visword_storage.file import cells
from visword_storage.file.backup import backup
from visword_storage.lookups import Lookup
from visword_storage.store import Store


@dataclass(frozen=True, eq=False)
class Read[Value]:
    lookup: Lookup[Value]
    keys: Sequence[str]

    def answer(self, site: Site) -> dict[str, Value]:
        return site.open().read(self.lookup, self.keys)


@dataclass(frozen=True, eq=False)
class Run[Result]:
    job: Job[Result]

    def answer(self, site: Site) -> Result:
        return self.job.run(site.open(), unwatched)


@dataclass(frozen=True, eq=False)
class Commit:
    batch: Batch

    def answer(self, site: Site) -> None:
        site.open().commit(self.batch)


@dataclass(frozen=True)
class Count:
    def answer(self, site: Site) -> tuple[int, list[str]]:
        """How many images there are, and those of them that may be in another shard too."""
        with site.open().reading() as snapshot:
            leaving = cells.read_json(snapshot.connection, "leaving")
            return snapshot.inventory.images, list(snapshot.find(leaving))


@dataclass(frozen=True, eq=False)
class Create:
    words: int
    vocabulary: bytes

    def answer(self, site: Site) -> None:
        if _is_vacant(site.path):
            header = {"settings": site.manifest.settings.to_bytes(), "vocabulary": self.vocabulary}
            Store.create(site.path, self.words, header | header_of(site.manifest.layout))


@dataclass(frozen=True)
class Copy:
    """Back the shard up where it is, as a shard of another index."""

    target: Manifest

    def answer(self, site: Site) -> None:
        shard, path = site.open(), site.path_in(self.target)
        if _is_vacant(path):
            backup(shard.database, path)


@dataclass(frozen=True)
class CloseIdle:
    """Fold the log into the file if nobody is using it, and keep the cache."""

    def answer(self, site: Site) -> None:
        site.open().database.close_idle()


def _is_vacant(path: Path) -> bool:
    """A shard appears whole or not at all, so one that exists is an earlier attempt's."""
    with suppress(OSError):  # making the file names the cause
        path.parent.mkdir(parents=True, exist_ok=True)
    return not path.exists()
