"""Adding shards to an index that is being searched.

New shards are made empty, and every shard is told the new layout, which stops writers. Each batch
of images is then stored in its new shard and removed from its old one. Every step can be repeated.
"""

import functools

from visword.cluster.backend import ShardedBackend
from visword.cluster.layout import MOST_SHARDS, Layout
from visword.cluster.shards import Shards
from visword.errors import IndexBusyError, OptionError
from visword.options import check_count
from visword.progress import Advance, progress_bar
from visword_storage.store import IMAGES_AT_ONCE


def grow(backend: ShardedBackend, words: int, wanted: int | None, progress: bool | None) -> int:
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
        shards.call(layout, "adopt", {0: (Layout(int(wanted), layout.shards),)})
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
    backend.settle(moved, progress)
    return moved


def _announce(shards: Shards, layout: Layout) -> None:
    shards.call_all(layout, "adopt", layout)
    shards.adopt(layout)
    shards.manifest.write()


def _drain(backend: ShardedBackend, layout: Layout, advance: Advance, shard: int) -> int:
    def call(method: str, *arguments: object) -> list:
        return backend.shards.call(layout, method, {shard: arguments})[shard]

    moved, after = 0, None
    while keys := call("strays", shard, layout.shards, after, IMAGES_AT_ONCE):
        backend.load_under(layout, dict(call("send_off", keys)))
        call("remove", keys)
        moved, after = moved + len(keys), keys[-1]
        advance(len(keys))
    return moved
