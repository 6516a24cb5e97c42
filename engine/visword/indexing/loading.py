"""Storing a stream of encoded images, in commits that bound both memory and lost work."""

import time
from collections.abc import Iterable, Sequence

from visword.backend.protocol import Backend
from visword_storage.batch import Batch, StoredImage

COMMIT_SECONDS = 2.0
COMMIT_FEATURES = 2_400_000
COMMIT_IMAGES = 4096


def load(backend: Backend, files: Iterable[Sequence[StoredImage]]) -> tuple[int, int]:
    """Store the pictures of each file in one commit. An empty one is a chance to commit.

    Return how many files were added, and how many replaced others.
    """
    batch: list[StoredImage] = []
    stored = replaced = features = 0
    due = time.monotonic() + COMMIT_SECONDS
    for pictures in files:
        batch += pictures
        stored += bool(pictures)
        features += sum(len(picture.encoded.words) for picture in pictures)
        full = features >= COMMIT_FEATURES or len(batch) >= COMMIT_IMAGES
        if batch and (full or time.monotonic() >= due):
            replaced += backend.commit(Batch(images=batch, bulk=True)).replaced
            batch, features, due = [], 0, time.monotonic() + COMMIT_SECONDS
    if batch:
        replaced += backend.commit(Batch(images=batch, bulk=True)).replaced
    return stored - replaced, replaced
