"""Images behind fsspec URLs: object stores, web servers, and zip and tar archives."""

from collections.abc import Iterator

from visword.images.entries import ImageFile, Skipped


def is_archive(source: str) -> bool:
    return False


def find(url: str) -> Iterator[ImageFile | Skipped]:
    raise NotImplementedError


def describe(url: str) -> ImageFile | Skipped:
    raise NotImplementedError


def read(url: str) -> bytes:
    raise NotImplementedError
