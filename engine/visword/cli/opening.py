"""The one place where commands open an index, and how typed names become its keys."""

import os
from typing import TYPE_CHECKING

from visword.errors import IndexFileError

if TYPE_CHECKING:
    from visword.index import Index


def open_index(
    path: str,
    *,
    readonly: bool = False,
    memory: int | str | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    partial: bool = False,
) -> Index:
    from visword.index import TIMEOUT_SECONDS, Index

    timeout = TIMEOUT_SECONDS if timeout is None else timeout
    if os.path.isfile(os.path.join(path, "shards.json")):
        from visword.cluster import ShardedIndex

        return ShardedIndex.open(
            path,
            scheduler=scheduler,
            partial=partial,
            readonly=readonly,
            memory=memory,
            timeout=timeout,
        )
    try:
        return Index.open(path, readonly=readonly, memory=memory, timeout=timeout)
    except IndexFileError as error:
        if os.path.isdir(path) or looks_like_image(path):
            raise IndexFileError(f"{error}; the index comes first, and then the images") from error
        raise


def looks_like_image(path: str) -> bool:
    from visword.sources.formats import is_image_name

    return bool(is_image_name(os.path.basename(path)))


def stored_key(index: Index, typed: str) -> str:
    """The key as typed, or else the key of the file at that path."""
    from visword.sources.names import canonical

    return canonical(typed) if typed not in index and canonical(typed) in index else typed


def stored_prefix(index: Index, typed: str | None) -> str | None:
    """The prefix as typed. If no key has it and it ends in a slash, it is a folder's path."""
    from visword.sources.names import canonical, is_url

    if not typed or not typed.endswith(("/", os.sep)) or is_url(typed):
        return typed
    return typed if any(index.entries(prefix=typed)) else os.path.join(canonical(typed), "")
