"""One image's way from its source to its features. Workers load this, so it stays light."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from visword.errors import ImageError
from visword.features.batch import image_of, is_light
from visword.features.extract import Image, decode_for, detect, extract_with
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.indexing.columns import columns_in, columns_of
from visword.sources.digests import digest_of
from visword.sources.files import ImageFile, Skipped, canonical, describe, is_url, read_file
from visword.threads import streamed

if TYPE_CHECKING:
    from visword.vocabulary.vocabulary import Vocabulary
    from visword_storage.postings.records import Encoded

FETCHING_THREADS = 16


@dataclass(frozen=True, eq=False)
class Task:
    key: str
    image: Image | ImageFile | Skipped
    metadata: dict[str, Any] | None  # None keeps what the key has when the picture is committed
    known_digest: str | None = None  # if the file still has it, there is nothing to extract
    lacks_columns: bool = False  # the stored picture does
    content: bytes | None = None  # the file's, if it was fetched ahead


@dataclass(frozen=True, eq=False)
class Extracted:
    size: tuple[int, int]
    features: Features | Encoded
    digest: str | None
    columns: dict[str, bytes]


@dataclass(frozen=True, eq=False)
class Unchanged:
    """The file still has its known digest."""

    columns: dict[str, bytes]  # empty, unless the stored picture lacks some


def as_source(image: Image) -> Image | ImageFile | Skipped:
    """A path as the file that it names; any other image as it is."""
    return describe(canonical(image)) if isinstance(image, str | os.PathLike) else image


def read(settings: Extraction, vocabulary: Vocabulary | None, task: Task) -> Extracted | Unchanged:
    """The task's features, encoded if a vocabulary is given, and its columns."""
    image = image_of(task.image) if task.content is None else task.content
    digest = digest_of(image) if isinstance(image, bytes) else None
    if isinstance(image, Features):
        features, columns = extract_with(settings, image), {}
    elif digest and digest == task.known_digest:
        return Unchanged(
            columns_of(decode_for(settings, image, None)) if task.lacks_columns else {}
        )
    else:
        picture = decode_for(settings, image, None)
        features, columns = detect(settings, picture), columns_of(picture)
    columns |= columns_in(features)
    if vocabulary is None:
        return Extracted(features.size, features, digest, columns)

    from visword.vocabulary.encode import encode

    return Extracted(features.size, encode(vocabulary, features), digest, columns)


def is_light_task(task: Task) -> bool:
    return is_light(task.image)


def fetched_ahead(tasks: Iterator[Task]) -> Iterator[Task]:
    """From the first URL on, threads wait for the network so that extraction need not."""
    for task in tasks:
        if _url_of(task):
            yield from streamed(_fetch, chain([task], tasks), FETCHING_THREADS)
        else:
            yield task


def _url_of(task: Task) -> str | None:
    image = task.image
    return image.address if isinstance(image, ImageFile) and is_url(image.source) else None


def _fetch(task: Task) -> Task:
    if not (url := _url_of(task)):
        return task
    try:
        return replace(task, content=read_file(url))
    except ImageError as error:
        return replace(task, image=Skipped(task.key, str(error)))
