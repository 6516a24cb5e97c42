"""Storing a stream of encoded images, in commits that bound both memory and lost work."""

import time
from collections.abc import Iterable

from visword.backend.protocol import Backend
from visword_storage.batch import Batch, StoredImage

COMMIT_SECONDS = 2.0
COMMIT_FEATURES = 2_400_000
COMMIT_IMAGES = 4096


def load(backend: Backend, images: Iterable[StoredImage | None]) -> tuple[int, int]:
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
            replaced += backend.commit(Batch(images=batch, bulk=True)).replaced
            batch, features, due = [], 0, time.monotonic() + COMMIT_SECONDS
    if batch:
        replaced += backend.commit(Batch(images=batch, bulk=True)).replaced
    return stored - replaced, replaced
