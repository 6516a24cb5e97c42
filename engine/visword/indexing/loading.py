"""Storing a stream of encoded images, in commits that bound both memory and lost work."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from visword_storage.catalogue.entries import Entry
from visword_storage.changes import StoredImage

COMMIT_SECONDS = 2.0
COMMIT_FEATURES = 2_400_000
COMMIT_IMAGES = 4096


class Target(Protocol):
    """Where images are stored: an index file's `Store`, or several."""

    def find(self, keys: Sequence[str]) -> dict[str, Entry]: ...

    def load(self, images: Sequence[StoredImage]) -> int:
        """Commit one batch of many, and return how many images replaced another."""

    def edit(self, edits: Mapping[str, Callable[[Entry], Entry]]) -> int: ...


def load(target: Target, images: Iterable[StoredImage | None]) -> tuple[int, int]:
    """Return how many were added, and how many replaced others. None is a chance to commit."""
    batch: list[StoredImage] = []
    stored = replaced = features = 0
    due = time.monotonic() + COMMIT_SECONDS
    for image in images:
        if image:
            batch.append(image)
            stored, features = stored + 1, features + len(image.encoded.words)
        full = features >= COMMIT_FEATURES or len(batch) >= COMMIT_IMAGES
        if batch and (full or time.monotonic() >= due):
            replaced += target.load(batch)
            batch, features, due = [], 0, time.monotonic() + COMMIT_SECONDS
    if batch:
        replaced += target.load(batch)
    return stored - replaced, replaced
