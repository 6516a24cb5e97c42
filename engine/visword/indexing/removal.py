"""Which keys a call to remove means."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

from visword.backend.protocol import Backend
from visword.errors import OptionError
from visword.sources.names import canonical
from visword_storage.batch import IMAGES_AT_ONCE, Batch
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
    matching = Filter.parse(where, prefix)
    if (keys is None) != bool(matching):
        raise OptionError("remove takes either keys, or a where or prefix that is not empty")
    if keys is None:
        return [entry.key for entry in backend.scan(matching)]
    many = isinstance(keys, Iterable) and not isinstance(keys, str | bytes)
    return [key_of(key) for key in (keys if many else [keys])]  # type: ignore[union-attr,arg-type]


def chunks(keys: Iterable[str]) -> Iterator[Sequence[str]]:
    return batched(keys, IMAGES_AT_ONCE, strict=False)


def remove(backend: Backend, keys: Iterable[str]) -> int:
    return sum(backend.commit(Batch(remove=some)).removed for some in chunks(keys))
