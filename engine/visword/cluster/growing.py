"""Adding shards to an index that is being searched.

New shards are made empty, and every shard is told the new layout, which stops writers. Each batch
of images is then stored in its new shard and removed from its old one. Every step can be repeated.
"""

import functools
from dataclasses import dataclass

from visword.backend.upkeep import settle
from visword.cluster.backend import ShardedBackend
from visword.cluster.layout import MOST_SHARDS, Layout, home_of
from visword.cluster.messages import Request, Site
from visword.cluster.requests import Commit
from visword.cluster.shard import header_of
from visword.cluster.shards import Shards
from visword.errors import IndexBusyError, IndexDamagedError, OptionError
from visword.options import check_count
from visword.progress import Advance, Progress, progress_bar
from visword_storage.batch import IMAGES_AT_ONCE, Batch, StoredImage
from visword_storage.catalogue.filters import Filter
from visword_storage.file import cells
from visword_storage.lookups import WholeFiles


def grow(backend: ShardedBackend, words: int, wanted: int | None, progress: Progress) -> int:
    """Return how many images moved. None finishes an interrupted growth, or else adds one shard."""
    backend.require_writable()
    shards, recorded = backend.shards, backend.shards.layout
    images = backend.count()  # learns the latest layout, and that no shard is lost
    layout = shards.layout
    if wanted is None:
        wanted = layout.shards if layout.growing or recorded.growing else layout.shards + 1
    check_count("shards", wanted, most=MOST_SHARDS)
    if wanted < layout.shards:
        raise OptionError(
            f"{backend.path} has {layout.shards} shards already; for fewer, split it into a new one"
        )
    if layout.growing and wanted != layout.shards:
        raise IndexBusyError(f"{backend.path} must first finish growing to {layout.shards} shards")
    if wanted > layout.shards:
        shards.create(range(layout.shards, wanted), words)
        # The first shard decides between callers that start at once.
        shards.call(layout, {0: AdoptLayout(Layout(int(wanted), layout.shards))})
        layout = Layout(int(wanted), layout.shards)
    moved = 0
    if layout.growing:
        _announce(shards, layout)
        expected = images - images * layout.settled // layout.shards
        with progress_bar("Moving", expected, progress) as advance:
            moved = sum(
                map(functools.partial(_drain, backend, layout, advance), range(layout.settled))
            )
    _announce(shards, Layout(layout.shards, layout.shards))
    settle(backend, moved, progress)
    return moved


def _announce(shards: Shards, layout: Layout) -> None:
    shards.call_all(layout, AdoptLayout(layout))
    shards.adopt(layout)
    shards.manifest.write()


def _drain(backend: ShardedBackend, layout: Layout, advance: Advance, shard: int) -> int:
    def ask[Answer](request: Request[Answer]) -> Answer:
        return backend.shards.call(layout, {shard: request})[shard]

    moved, after = 0, None
    while keys := ask(ListLeaving(after, IMAGES_AT_ONCE)):
        images = ask(HandOver(keys))
        backend.commit_under(layout, Batch(images=images, bulk=True))
        ask(Commit(Batch(remove=keys)))
        moved, after = moved + len(images), keys[-1]
        advance(len(images))
    return moved


@dataclass(frozen=True)
class AdoptLayout:
    layout: Layout

    def answer(self, site: Site) -> None:
        with site.open().writing() as snapshot:
            for name, content in header_of(self.layout).items():
                cells.write(snapshot.connection, name, content)


@dataclass(frozen=True)
class ListLeaving:
    """The keys of the next files whose home is another shard."""

    after: str | None
    limit: int

    def answer(self, site: Site) -> list[str]:
        shard, after, shards = site.open(), self.after, site.manifest.layout.shards
        while page := shard.page(Filter(), after, self.limit):
            if keys := [e.key for e in page if not e.parent and home_of(e, shards) != site.number]:
                return keys
            after = page[-1].key
        return []


@dataclass(frozen=True)
class HandOver:
    """Files about to be copied to their new homes, which may hold them twice for a while."""

    keys: list[str]

    def answer(self, site: Site) -> list[StoredImage]:
        shard = site.open()
        images = [image for file in shard.read(WholeFiles(), self.keys).values() for image in file]
        with shard.writing() as snapshot:
            cells.write_json(snapshot.connection, "leaving", [image.entry.key for image in images])
        return images


@dataclass(frozen=True)
class CheckHomes:
    def answer(self, site: Site) -> None:
        shard, layout, after = site.open(), site.manifest.layout, None
        while page := shard.page(Filter(), after, IMAGES_AT_ONCE):
            for entry in page:
                if site.number not in {home_of(entry, n) for n in (layout.shards, layout.settled)}:
                    raise IndexDamagedError(
                        f"it holds {entry.key!r}, which belongs in another shard; "
                        "was the file renamed, or added to on its own?"
                    )
            after = page[-1].key
