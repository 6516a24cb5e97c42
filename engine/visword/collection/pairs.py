"""The image pairs worth matching, named as COLMAP's `matches_importer` and hloc read them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from visword.errors import OptionError, UnknownKeyError
from visword.progress import progress_bar
from visword.search.options import SearchOptions
from visword.search.searcher import Searcher
from visword.sources.files import is_url
from visword.threads import streamed
from visword_storage.catalogue.entries import Entry


def names(entries: Iterable[Entry], root: str | None) -> dict[str, str]:
    """By key: the file's path under the root, or the key of an image that has no local file.

    With no root, it is the deepest folder that holds all the files.
    """
    files = {e.key: None if e.source is None or is_url(e.source) else e.source for e in entries}
    if root is None and any(files.values()):
        root = os.path.commonpath([PurePath(file).parent for file in files.values() if file])
    named: dict[str, str] = {}
    for key, file in files.items():
        if file and not PurePath(file).is_relative_to(root or ""):
            raise OptionError(f"{file!r} is not under the root {root!r}")
        name = PurePath(file).relative_to(root or "").as_posix() if file else key
        if name.split() != [name] or name.startswith("#") or not name.isprintable():
            raise OptionError(
                f"a pair list cannot hold the name {name!r}: names there are split at spaces, "
                "must be printable, and must not start with #; rename the file"
            )
        named.setdefault(name, key)  # one file may be indexed under two keys
    return {key: name for name, key in named.items()}


def pairs(
    searcher: Searcher, named: dict[str, str], options: SearchOptions, progress: bool | None
) -> Iterator[tuple[str, str]]:
    """Each image with its k nearest, and no pair twice. It keeps the names, and k ids an image."""
    searcher = replace(searcher, settings=replace(searcher.settings, shortlist=2 * options.k))
    numbers, labels = {key: i for i, key in enumerate(named)}, list(named.values())
    chosen = np.full((len(named), min(options.k, len(named))), -1, np.int32)

    def nearest(key: str) -> list[int]:
        try:
            return [numbers[h.key] for h in searcher.search_key(key, options) if h.key in numbers]
        except UnknownKeyError:  # removed meanwhile
            return []

    with progress_bar("Pairing", len(named), progress) as advance:
        for image, others in enumerate(streamed(nearest, named)):
            advance(1)
            chosen[image, : len(others)] = others
            yield from ((labels[image], labels[i]) for i in others if image not in chosen[i])
