"""One image's way from its source to its features. Workers load this, so it stays light."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_128_hexdigest

from visword.features.batch import image_of
from visword.features.extract import Image, extract_with
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.images.files import ImageFile, Skipped, canonical, describe

if TYPE_CHECKING:
    from visword.vocabulary.vocabulary import Vocabulary
    from visword_storage.records import Encoded


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    image: Image | ImageFile | Skipped
    metadata: dict[str, Any]
    known_digest: str | None = None  # if the file still has it, there is nothing to extract
    content: bytes | None = None  # the file's, if it was fetched ahead


@dataclass(frozen=True, eq=False)
class Extracted:
    size: tuple[int, int]
    features: Features | Encoded
    digest: str | None


def as_source(image: Image) -> Image | ImageFile | Skipped:
    """A path as the file that it names; any other image as it is."""
    return describe(canonical(image)) if isinstance(image, str | os.PathLike) else image


def digest_of(content: bytes) -> str:
    return xxh3_128_hexdigest(content)


def read(settings: Extraction, vocabulary: Vocabulary | None, task: Task) -> Extracted | None:
    """The task's features, encoded if a vocabulary is given. None if the file has not changed."""
    image = image_of(task.image) if task.content is None else task.content
    digest = digest_of(image) if isinstance(image, bytes) else None
    if digest and digest == task.known_digest:
        return None
    features = extract_with(settings, image)
    if vocabulary is None:
        return Extracted(features.size, features, digest)

    from visword.indexing.encode import encode

    return Extracted(features.size, encode(vocabulary, features), digest)
