"""The file that an entry was made from, if it is still the same."""

from visword.errors import ImageError
from visword.images.given import File, PictureIn
from visword.images.indexed import ChangedFileError, indexed_picture
from visword.sources.digests import digest_of_file
from visword.sources.files import is_url
from visword_storage.catalogue.entries import Entry


def picture_of(entry: Entry, fetch: bool) -> File | PictureIn:
    """Its picture, or an ImageError that says why not. Only with `fetch` is the network used."""
    _source(entry, fetch)
    return indexed_picture(entry)


def check_unchanged(entry: Entry, fetch: bool) -> None:
    """Every byte is read, however large the file and whatever its date."""
    if digest_of_file(_source(entry, fetch)) != entry.digest:
        raise ChangedFileError("the file has changed since it was added")


def _source(entry: Entry, fetch: bool) -> str:
    if entry.source is None:
        raise ImageError("it has no file")
    return entry.source if fetch else local(entry.source)


def local(source: str) -> str:
    """The source, if it can be read without the network."""
    outermost = source.rpartition("::")[2]  # a member is named zip://member::archive
    if is_url(source) and is_url(outermost):
        raise ImageError("it is at a URL, which is not fetched")
    return source
