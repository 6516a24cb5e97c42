"""One image's way from its source to its features. Workers load this, so it stays light."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from visword.errors import ImageError
from visword.features.batch import image_of, is_light
from visword.features.extract import Image, decode_for, detect, extract_with
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.images.contents import pictures, spans
from visword.images.document import Canvas, Place, Span
from visword.images.given import File
from visword.images.isolation import isolated
from visword.images.thumbnail import thumbnail
from visword.indexing.columns import columns_in, columns_of
from visword.sources.digests import digest_of, digest_of_file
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
    with_thumbnail: bool = False
    span: Span | None = None  # read only this part of a divided file, whose digest is known


@dataclass(frozen=True, eq=False)
class Extracted:
    size: tuple[int, int]
    features: Features | Encoded
    digest: str | None
    columns: dict[str, bytes]
    place: Place


@dataclass(frozen=True, eq=False)
class Unchanged:
    """The file still has its known digest."""

    columns: dict[str, bytes]  # empty, unless the stored picture lacks some


@dataclass(frozen=True, eq=False)
class Divided:
    """The file has too many pictures for one worker, and each span is to be a task."""

    spans: list[Span]
    digest: str


type Reading = list[Extracted] | Unchanged | Divided
type Outcome = Reading | ImageError


def as_source(image: Image) -> Image | ImageFile | Skipped:
    """A path as the file that it names; any other image as it is."""
    return describe(canonical(image)) if isinstance(image, str | os.PathLike) else image


def read(settings: Extraction, vocabulary: Vocabulary | None, task: Task) -> Reading:
    """The task's pictures. Their features are encoded if a vocabulary is given."""
    image = image_of(task.image) if task.content is None else task.content
    extract = functools.partial(_extract, settings, vocabulary, task.with_thumbnail)
    if not isinstance(image, bytes | str):
        return [extract(None, Place(), image)]
    if task.span is not None:
        return _each_picture(image, [task.span], functools.partial(extract, task.known_digest))

    digest = digest_of(image) if isinstance(image, bytes) else digest_of_file(image)
    is_known = digest == task.known_digest
    if is_known and not task.lacks_columns:
        return Unchanged({})
    runs = spans(image)
    if len(runs) > 1 and isinstance(image, str):  # content would have to be sent with each
        return Divided(runs, digest)
    if runs:
        return _each_picture(image, runs, functools.partial(extract, digest))
    if is_known:
        return Unchanged(columns_of(decode_for(settings, image, None)))
    return [extract(digest, Place(), image)]


@isolated
def _each_picture(
    file: File, runs: list[Span], extract: Callable[[Place, Canvas], Extracted]
) -> list[Extracted]:
    return [extract(place, canvas) for place, canvas in pictures(file, *runs)]


def _extract(
    settings: Extraction,
    vocabulary: Vocabulary | None,
    with_thumbnail: bool,
    digest: str | None,
    place: Place,
    image: Image,
) -> Extracted:
    if isinstance(image, Features):
        features, columns = extract_with(settings, image), {}
    else:
        picture = decode_for(settings, image, None)
        features, columns = detect(settings, picture), columns_of(picture)
        if with_thumbnail:
            from visword_storage.catalogue.columns import THUMBNAILS

            columns[THUMBNAILS] = thumbnail(image)
    columns |= columns_in(features)
    if vocabulary is None:
        return Extracted(features.size, features, digest, columns, place)

    from visword.vocabulary.encode import encode

    return Extracted(features.size, encode(vocabulary, features), digest, columns, place)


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
