"""One batch as commits on many shards, in an order in which a crash between them loses no label."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from visword.backend.protocol import Backend
from visword.cluster.layout import by_home, home_of, homes
from visword.errors import IndexBusyError
from visword_storage.batch import Batch, Changed, edited, latest, replaced_files
from visword_storage.catalogue.dropped import identity
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import WholeFiles, WithLaterPictures


class Plan:
    """Counts are taken beforehand: a shard that is asked twice would count its first attempt."""

    def __init__(self, backend: Backend, batch: Batch) -> None:
        self._backend, self._batch = backend, batch
        self._dropping = self._pictures(list(batch.drop))
        leaving = self._dropping | self._pictures(list(batch.remove))
        pictures = self._pictures(list(batch.edits))
        self._before = {key: entry for key, entry in pictures.items() if key not in leaving}
        after = edited(self._before, batch.edits)
        self._renamed = {key: entry for key, entry in after.items() if entry.key != key}
        self._new_keys = {entry.key for entry in self._renamed.values()}
        vacated = leaving.keys() | self._renamed.keys()
        if taken := backend.find(self._new_keys - vacated):
            raise IndexBusyError(f"another writer has just taken the key {min(taken)!r}")

        storing = latest(batch.images).keys()
        present = backend.find(storing).keys() - vacated | self._new_keys
        replaced = replaced_files(batch.images, present)
        self.changed = Changed(len(leaving), len(after), replaced)

    def steps(self) -> Iterator[Batch]:
        """Commit each before asking for the next."""
        batch = replace(self._batch, forget=())
        if self._renamed:
            in_place = {key: edit for key, edit in batch.edits.items() if key not in self._renamed}
            yield replace(batch, edits=in_place, fills={}, images=())
            yield from self._renaming()
            yield Batch(fills=batch.fills, images=batch.images, bulk=batch.bulk)
        else:
            yield batch
        kept = {identity(entry) for entry in (*batch.remember, *self._dropping.values())}
        yield Batch(forget=[e for e in self._batch.forget if identity(e) not in kept])

    def _renaming(self) -> Iterator[Batch]:
        """A picture is dropped before it is stored under its new key, and only then forgotten.

        If it stood under both keys after a crash, its label could pass to the next file at its
        old path. As it is, `sync` restores it.
        """
        keys = [key for key in self._renamed if key in self._batch.edits]
        files = self._backend.read(WholeFiles(), keys)
        images = {image.entry.key: image for file in files.values() for image in file}
        before = {key: image.entry for key, image in images.items()}
        yield Batch(drop=keys)
        after = edited(before, self._batch.edits)
        yield Batch(images=[replace(images[key], entry=after[key]) for key in sorted(after)])
        yield Batch(forget=list(before.values()))

    def _pictures(self, keys: list[str]) -> dict[str, Entry]:
        files = self._backend.read(WithLaterPictures(), keys)
        return {entry.key: entry for pictures in files.values() for entry in pictures}


def by_shard(batch: Batch, shards: int) -> dict[int, Batch]:
    """Each shard's share, if it has one. Dropped entries never move, so every shard forgets."""
    drop, remove = by_home(batch.drop, shards), by_home(batch.remove, shards)
    edits, fills = by_home(batch.edits, shards), by_home(batch.fills, shards)
    remember: dict[int, list] = {}
    for entry in batch.remember:
        remember.setdefault(home_of(entry, shards), []).append(entry)
    images: dict[int, list] = {}
    for key, image in latest(batch.images).items():
        own = home_of(image.entry, shards)
        images.setdefault(own, []).append(image)
        for other in homes(key, shards) - {own}:  # a key must not stand in both
            remove.setdefault(other, []).append(key)

    groups: tuple[Mapping[int, list], ...] = (remember, drop, remove, edits, fills, images)
    involved = range(shards) if batch.forget else {shard for group in groups for shard in group}
    return {
        shard: Batch(
            forget=batch.forget,
            remember=remember.get(shard, ()),
            drop=drop.get(shard, ()),
            remove=remove.get(shard, ()),
            edits={key: batch.edits[key] for key in edits.get(shard, ())},
            fills={key: batch.fills[key] for key in fills.get(shard, ())},
            images=images.get(shard, ()),
            on_purpose=batch.on_purpose,
            bulk=batch.bulk,
        )
        for shard in involved
    }
