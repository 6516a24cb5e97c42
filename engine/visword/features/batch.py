"""The features of many images, extracted on all cores."""

import copy
import functools
import os
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import PIL.Image

from visword.errors import ImageError
from visword.features.extract import Image, extract_with
from visword.features.model import Features
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.images.buffers import own_copy
from visword.images.given import detached, is_file_object
from visword.sources.files import ImageFile, Skipped, content_or_path, find_files, is_url

type Source = Image | ImageFile | Skipped
type Images = Source | Iterable[Source]


def each_image(images: Images, urls: bool = True) -> Iterator[Source]:
    """One image or many as a stream of single ones, with folders walked."""
    single = isinstance(images, str | os.PathLike | bytes | PIL.Image.Image | Features)
    single = single or is_file_object(images)
    many = isinstance(images, Iterable) and not single and not _is_one_array(images)
    is_borrowed = many and not isinstance(images, list | tuple | np.ndarray)
    for image in cast(Iterable[Source], images if many else [images]):
        if not urls and is_url(image):
            yield Skipped(str(image), "a query is never fetched from a URL; download it first")
        elif isinstance(image, str | os.PathLike):
            yield from find_files(image)
        else:
            yield _sendable(image, is_borrowed)


def held(image: Source) -> Source:
    """A copy, or ImageError. Workers run behind a generator, which may reuse or close an image."""
    return copy.deepcopy(image) if isinstance(image, Features) else own_copy(image)


def _sendable(image: Source, is_borrowed: bool) -> Source:
    try:
        return held(image) if is_borrowed else detached(image)
    except ImageError as error:
        return Skipped(str(getattr(image, "name", "")), str(error))


def _is_one_array(images: Images) -> bool:
    return isinstance(images, np.ndarray) and (
        images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4)
    )


def extract_many(
    settings: Extraction, images: Iterable[Source]
) -> Iterator[tuple[Source, Features | ImageError]]:
    """Yield each image, in order, with its features or the reason that it has none."""
    work = functools.partial(_extract_source, settings)
    return in_workers(work, images, light=is_light)


def image_of(source: Source) -> Image:
    if isinstance(source, Skipped):
        raise ImageError(source.reason)
    return content_or_path(source) if isinstance(source, ImageFile) else detached(source)


def is_light(source: Source) -> bool:
    """Whether there is no extraction to hand to a worker."""
    return isinstance(source, Features | Skipped)


def is_listed(images: Images) -> bool:
    """Whether listing the images first, to count them, holds no more pixels in memory."""
    return isinstance(images, str | os.PathLike | list | tuple)


def _extract_source(settings: Extraction, source: Source) -> Features:
    return extract_with(settings, image_of(source))
