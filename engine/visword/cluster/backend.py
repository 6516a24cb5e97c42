"""Many shards as one `Backend`. A call commits shard by shard, and can safely be made again."""

import functools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from visword.backend.one_file import NORMS_SHARE
from visword.backend.protocol import Info
from visword.cluster.folder import Manifest
from visword.cluster.host import Patience
from visword.cluster.layout import Layout, by_home, home
from visword.cluster.shards import Shards, oldest_first
from visword.errors import IndexBusyError, IndexFileError, UnknownKeyError
from visword.progress import progress_bar
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter

if TYPE_CHECKING:
    from visword.cluster.searching import Gatherer, Scattered
    from visword.search.weighting import Statistics
    from visword_storage.changes import StoredImage
    from visword_storage.postings.records import Terms


FIRST_PAGE = 64  # entries from each shard
LARGEST_PAGE = 16_384  # from all together
POLL_SECONDS = 0.25
_SUMMED = ("features", "segments", "removed", "file_bytes", "free_bytes", "cache_bytes")


@dataclass(frozen=True)
class ShardInfo(Info):
    worker: str | None  # None if it is open in this process


@dataclass(frozen=True)
class ShardedInfo(Info):
    shards: int
    growing: bool  # images are still to be moved to new shards


class ShardedBackend:
    def __init__(self, shards: Shards) -> None:
        self.shards, self.path = shards, shards.manifest.folder

    def header(self, name: str) -> bytes:
        manifest = self.shards.manifest
        return manifest.vocabulary() if name == "vocabulary" else manifest.settings.to_bytes()

    # Reading

    def count(self) -> int:
        def under(layout: Layout) -> int:
            counts, leaving = zip(*self.shards.call_all(layout, "census"), strict=True)
            doubtful = [key for keys in leaving for key in keys]
            return sum(counts) - len(self._at_home(layout, "find", doubtful, layout.shards))

        return self.shards.following(under)

    def find(self, keys: Sequence[str]) -> dict[str, Entry]:
        return self._by_key("find", keys)

    def images(self, keys: Sequence[str]) -> dict[str, StoredImage]:
        """Those of these images that exist, as they were stored."""
        return self._by_key("images", keys)

    def thumbnail(self, key: str) -> bytes | None:
        return self._of_all("thumbnails", [key])[0]

    def terms(self, keys: Sequence[str]) -> Terms:
        from visword_storage.postings.records import Terms

        words, counts = zip(*self._of_all("bags", keys), strict=True)
        starts = np.cumsum([0, *map(len, words)])
        return Terms(starts, np.concatenate(words), np.concatenate(counts))

    def scan(self, matching: Filter, after: str | None = None) -> Iterator[Entry]:
        limit = FIRST_PAGE
        while True:
            pages = self.shards.following(functools.partial(self._pages, matching, after, limit))
            entries = {entry.key: entry for page in pages for entry in page}
            # Past the end of the shortest full page, that shard may have keys not seen yet.
            after = min((page[-1].key for page in pages if len(page) == limit), default=None)
            yield from (entries[key] for key in sorted(entries) if after is None or key <= after)
            if after is None:
                return
            limit = min(4 * limit, max(FIRST_PAGE, LARGEST_PAGE // len(pages)))

    def open_part(self, patience: Patience = Patience.LOOK) -> AbstractContextManager[Scattered]:
        return self._gatherer.open_part(patience)

    # Writing

    def require_writable(self) -> None:
        self.shards.require_open()
        if self.shards.access.readonly:
            raise IndexFileError(f"{self.path} was opened read-only")

    def put(self, image: StoredImage) -> None:
        def under(layout: Layout) -> None:
            self.shards.call(layout, "put", {home(image.entry.key, layout.shards): (image,)})

        self._writing(under)

    def load(self, images: Sequence[StoredImage]) -> int:
        """Counted beforehand: a shard that is asked twice would count its own first attempt."""
        latest = {image.entry.key: image for image in images}
        present = len(self.find(list(latest)))
        self._writing(lambda layout: self.load_under(layout, latest))
        return present + len(images) - len(latest)

    def load_under(self, layout: Layout, images: Mapping[str, StoredImage]) -> None:
        groups = by_home(images, layout.shards).items()
        self.shards.call(layout, "load", {s: ([images[k] for k in keys],) for s, keys in groups})

    def remove(self, keys: Sequence[str]) -> int:
        def under(layout: Layout) -> None:
            groups = by_home(present, layout.shards).items()
            self.shards.call(layout, "remove", {shard: (some,) for shard, some in groups})

        present = self.find(keys)
        self._writing(under)
        return len(present)

    def edit(self, edits: Mapping[str, Callable[[Entry], Entry]]) -> int:
        """An image whose key changes is stored under the new one before the old one goes."""
        found = self.find(list(edits))
        renamed = {key: new for key, old in found.items() if (new := edits[key](old).key) != key}
        if taken := self.find(list(set(renamed.values()) - renamed.keys())):
            raise IndexBusyError(f"another writer has just taken the key {min(taken)!r}")

        def in_place(layout: Layout) -> None:
            groups = by_home(found.keys() - renamed.keys(), layout.shards).items()
            calls = {shard: ({key: edits[key] for key in keys},) for shard, keys in groups}
            self.shards.call(layout, "edit", calls)

        self._writing(in_place)
        if renamed:
            images = self.images(list(renamed)).items()
            self.load([replace(image, entry=edits[key](image.entry)) for key, image in images])
            self.remove(list(renamed.keys() - renamed.values()))
        return len(found)

    # Upkeep

    def settle(self, changed: int, progress: bool | None) -> None:
        if changed and changed >= NORMS_SHARE * self.count():
            with progress_bar("Merging", None, progress, transient=True):
                self._on_all("settle_under", self._statistics())
        elif changed:
            self._on_all("tidy", changed)

    def compact(self, progress: bool | None) -> None:
        self.require_writable()
        with progress_bar("Compacting", None, progress):
            self._on_all("compact_under", self._statistics())

    def check(self, progress: bool | None) -> None:
        def under(layout: Layout) -> None:
            calls = {shard: (shard, layout) for shard in range(layout.shards)}
            self.shards.call(layout, "check_all", calls)

        self.shards.manifest.vocabulary()
        with progress_bar("Checking", None, progress):
            self.shards.following(under)

    def warm(self, patience: Patience = Patience.WAIT) -> None:
        def under(layout: Layout) -> None:
            self.shards.call(
                layout, "warm", dict.fromkeys(range(layout.shards), ()), None, patience
            )

        self.shards.following(under)

    def shard_infos(self) -> list[ShardInfo]:
        infos = enumerate(self._on_all("info"))
        return [ShardInfo(**vars(info), worker=self.shards.carrier.worker(s)) for s, info in infos]

    def info(self) -> ShardedInfo:
        images, infos = self.count(), self._on_all("info")
        sums = {name: sum(getattr(info, name) for info in infos) for name in _SUMMED}
        used = sum(info.bytes_per_image * info.images for info in infos)
        whole = replace(
            infos[0],
            path=str(self.path),
            images=images,
            bytes_per_image=used // max(images, 1),
            memory_budget=sum(info.memory_budget for info in infos),
            **sums,
        )
        return ShardedInfo(**vars(whole), shards=len(infos), growing=self.shards.layout.growing)

    def backup(self, target: Path) -> None:
        """Each shard is copied where it is, into an index with a new id."""
        self.count()
        layout, manifest = self._settled(), self.shards.manifest
        job = f"a backup of {self.path}"
        copy = Manifest.begin(target, layout.shards, manifest.settings, manifest.vocabulary(), job)
        self.shards.call(layout, "copy", dict.fromkeys(range(layout.shards), (copy,)))
        copy.finish()

    def close(self) -> None:
        self.shards.close()

    @functools.cached_property
    def _gatherer(self) -> Gatherer:
        from visword.cluster.searching import Gatherer

        return Gatherer(self.shards)

    def _statistics(self) -> Statistics:
        with self.open_part(Patience.WAIT) as part:
            return part.statistics()

    def _on_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.shards.following(lambda now: self.shards.call_all(now, method, *arguments))

    def _pages(
        self, matching: Filter, after: str | None, limit: int, layout: Layout
    ) -> list[list[Entry]]:
        calls = (dict.fromkeys(group, (matching, after, limit)) for group in oldest_first(layout))
        return [page for some in calls for page in self.shards.call(layout, "page", some).values()]

    def _at_home(self, layout: Layout, method: str, keys: Sequence[str], shards: int) -> dict:
        calls = {shard: (some,) for shard, some in by_home(keys, shards).items()}
        answers = self.shards.call(layout, method, calls).values() if calls else ()
        return {key: value for answer in answers for key, value in answer.items()}

    def _by_key(self, method: str, keys: Sequence[str]) -> dict[str, Any]:
        def under(layout: Layout) -> dict[str, Any]:
            found = self._at_home(layout, method, keys, layout.settled)
            moved = [key for key in keys if key not in found] if layout.growing else []
            return found | self._at_home(layout, method, moved, layout.shards)

        return self.shards.following(under)

    def _of_all(self, method: str, keys: Sequence[str]) -> list[Any]:
        found = self._by_key(method, keys)
        try:
            return [found[key] for key in keys]
        except KeyError as error:
            raise UnknownKeyError(*error.args) from None

    def _writing[Result](self, work: Callable[[Layout], Result]) -> Result:
        self.require_writable()
        return self.shards.following(lambda _: work(self._settled()))

    def _settled(self) -> Layout:
        """Nothing is written while images move, so a moved copy is never a stale one."""
        until = time.monotonic() + self.shards.access.timeout
        while (layout := self.shards.layout).growing:
            self._on_all("count")  # a shard that knows a later layout says so
            if self.shards.layout != layout:
                continue
            if time.monotonic() >= until:
                raise IndexBusyError(
                    f"{self.path} is growing to {layout.shards} shards; wait for that to end, "
                    "or finish it with `visword add-shard` if it was interrupted"
                )
            time.sleep(POLL_SECONDS)
        return layout
