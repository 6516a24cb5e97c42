"""Which shard holds a key."""

from collections.abc import Iterable
from dataclasses import dataclass

from xxhash import xxh3_64_intdigest

from visword.errors import ClusterError
from visword_storage.catalogue.entries import LATER_PICTURE, Entry, encode_key

MOST_SHARDS = 1024


@dataclass(frozen=True, order=True)
class Layout:
    """An index's layouts only ever rise: (4, 4), then (5, 4) while images move, then (5, 5)."""

    shards: int
    settled: int  # the shards that there were when every image was last in its place

    @property
    def growing(self) -> bool:
        return self.settled < self.shards


class OutdatedError(ClusterError):
    """A shard has a later layout than its caller, which adopts it and calls again."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        self.layout = layout

    def __str__(self) -> str:
        return "the index gained shards during the call; try again"


def home(key: str, shards: int) -> int:
    """Jump consistent hashing (Lamping and Veach 2014): growth moves keys only to new shards."""
    state, shard, jump = xxh3_64_intdigest(encode_key(key)), 0, 0
    while jump < shards:
        shard, state = jump, (state * 2862933555777941757 + 1) % 2**64
        jump = ((shard + 1) << 31) // ((state >> 33) + 1)
    return shard


def home_of(entry: Entry, shards: int) -> int:
    """All the pictures of a file are in one shard, so that one commit changes them all."""
    return home(entry.parent or entry.key, shards)


def homes(key: str, shards: int) -> set[int]:
    """Where a key may be. One that ends as a later picture's does may also be a user's own."""
    return {home(name, shards) for name in {key, LATER_PICTURE.sub("", key)}}


def by_home(keys: Iterable[str], shards: int) -> dict[int, list[str]]:
    """By shard, the keys that may be there."""
    groups: dict[int, list[str]] = {}
    for key in keys:
        for shard in homes(key, shards):
            groups.setdefault(shard, []).append(key)
    return groups
