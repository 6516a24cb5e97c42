"""Which keys a call to remove means."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

from visword.backend.protocol import Backend
from visword.errors import OptionError
from visword.filtering.understanding import understood
from visword.sources.names import canonical
from visword_storage.batch import IMAGES_AT_ONCE, Batch
from visword_storage.catalogue.dropped import Dropped
from visword_storage.catalogue.filters import Filter

type Key = str | os.PathLike[str]


def key_of(key: Key) -> str:
    """A `Path` stands for the key that its file gets. A string is always a key as it is."""
    if not isinstance(key, str | os.PathLike):
        raise OptionError(f"a key must be a string, not {key!r}")
    return key if isinstance(key, str) else canonical(key)


def chosen(
    backend: Backend,
    keys: Key | Iterable[Key] | None,
    where: Mapping[str, Any] | None,
    prefix: str | None,
) -> list[str]:
    if (keys is None) != bool(Filter.parse(where, prefix)):
        raise OptionError("remove takes either keys, or a where or prefix that is not empty")
    if keys is None:
        matching = understood(backend, where, prefix, strict=True)
        return [entry.key for entry in backend.scan(matching)]
    return _listed(keys)


def _listed(keys: Key | Iterable[Key]) -> list[str]:
    many = isinstance(keys, Iterable) and not isinstance(keys, str | bytes)
    return [key_of(key) for key in (keys if many else [keys])]  # type: ignore[union-attr,arg-type]


def chunks[Item](items: Iterable[Item]) -> Iterator[Sequence[Item]]:
    return batched(items, IMAGES_AT_ONCE, strict=False)


def remove(backend: Backend, keys: Iterable[str]) -> int:
    """Remove images on purpose, so that `sync` leaves their files out."""
    batches = (Batch(remove=some, on_purpose=True) for some in chunks(keys))
    return sum(backend.commit(batch).removed for batch in batches)


def dropped(backend: Backend, prefix: str | None) -> list[Dropped]:
    """By key, those whose key or source starts with the prefix."""
    start = Filter.parse(None, prefix).prefix
    found = (old for old in backend.dropped() if any(n.startswith(start) for n in _names(old)))
    return sorted(found, key=lambda old: old.key)


def forget(backend: Backend, keys: Key | Iterable[Key] | None, prefix: str | None) -> int:
    if (keys is None) == (prefix is None):
        raise OptionError('forget takes either keys or a prefix; the prefix "" means all')
    forgotten = dropped(backend, prefix)
    if keys is not None:
        wanted = set(_listed(keys))
        forgotten = [old for old in forgotten if not wanted.isdisjoint(_names(old))]
    for some in chunks(forgotten):
        backend.commit(Batch(forget=some))
    return len(forgotten)


def _names(old: Dropped) -> Iterator[str]:
    return filter(None, (old.key, old.parent, old.source))
