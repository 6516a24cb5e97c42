"""Images behind fsspec URLs: object stores, web servers, and zip and tar archives.

A member of an archive is `zip://NAME::ARCHIVE` or `tar://NAME::ARCHIVE`, where ARCHIVE is a
canonical path or a URL.
"""

import mimetypes
import os
import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import partial
from itertools import filterfalse
from operator import itemgetter
from urllib.parse import quote, urljoin

from visword.errors import ImageError
from visword.sources import archives, stores
from visword.sources.exclusion import Exclusion, is_system_name
from visword.sources.formats import HEAD_BYTES, identify, is_image_name
from visword.sources.names import ImageFile, Skipped, canonical, is_url
from visword.sources.passed_over import ARCHIVE_ENDINGS, PassedOver

_MEMBER = re.compile(r"(zip|tar)://(.*?)::(.+)", re.DOTALL)
_ANY_BYTES = "application/octet-stream"


def is_archive(source: str) -> bool:
    return _file_name(source).endswith(ARCHIVE_ENDINGS)


def find(source: str, exclusion: Exclusion, others: PassedOver) -> Iterator[ImageFile | Skipped]:
    """The object at a URL, or the images under it or in the archive that it names."""
    try:
        if inside := _split(source):
            yield from _find_members(*inside, exclusion, others)
        elif is_archive(source):
            kind = "zip" if _file_name(source).endswith(".zip") else "tar"
            yield from _find_members(kind, source, "", exclusion, others)
        elif _is_folder(source, record := stores.info(source)):
            yield from _find_objects(source, exclusion, others)
        else:
            yield _object(source, record)
    except ImageError as error:
        yield Skipped(source, str(error))


def describe(url: str) -> ImageFile | Skipped:
    try:
        if inside := _split(url):
            kind, location, _ = inside
            return _member(archives.open_archive(kind, location), *inside)
        record = stores.info(url)
    except ImageError as error:
        return Skipped(url, str(error))
    if record["type"] == "directory":
        return Skipped(url, "a folder, not a file")
    return _object(url, record)


def read(url: str) -> bytes:
    inside = _split(url)
    return archives.read_member(*inside) if inside else stores.fetch(url)


def beside(origin: str, reference: str) -> str:
    """The canonical source that a path or URL means when it is written in the file `origin`."""
    if inside := _MEMBER.fullmatch(reference):
        return f"{inside[1]}://{archives.tidy(inside[2])}::{beside(origin, inside[3])}"
    if is_url(reference) or os.path.isabs(reference):
        return canonical(reference)
    if not is_url(origin):
        return canonical(os.path.join(os.path.dirname(origin), reference))
    if stores.is_web(origin):
        return urljoin(origin, quote(reference, safe="/%?&=+"))
    scheme, _, rest = origin.partition("://")
    path, separator, archive = rest.partition("::")
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(path), reference))
    return f"{scheme}://{joined}{separator}{archive}"


def _file_name(source: str) -> str:
    """In lower case, and without the query of a web address."""
    return (source.partition("?")[0] if stores.is_web(source) else source).lower()


def _split(url: str) -> tuple[str, str, str] | None:
    """The kind of archive, where it is, and the name in it."""
    inside = _MEMBER.fullmatch(url)
    if inside:
        return inside[1], canonical(inside[3]), archives.tidy(inside[2])
    if url.startswith(("zip://", "tar://")):
        raise ImageError(f"the URL names no archive: write {url[:3]}://NAME::ARCHIVE")
    return None


def _member(archive: archives.Archive, kind: str, location: str, name: str) -> ImageFile | Skipped:
    source = f"{kind}://{name}::{location}"
    if "::" in name or name.endswith(":"):
        return Skipped(source, 'a URL cannot name a member with "::" in its name')
    member = archives.member(archive, name)
    return ImageFile(source, member.bytes, member.version)


def _find_members(
    kind: str, location: str, wanted: str, exclusion: Exclusion, others: PassedOver
) -> Iterator[ImageFile | Skipped]:
    """`wanted` is a member, a folder, a pattern such as *.jpg, or "" for all."""
    archive = archives.open_archive(kind, location)
    names = [
        name
        for name in archive.members
        if not wanted or name.startswith(wanted + "/") or fnmatchcase(name, wanted)
    ]
    if wanted in archive.members or (wanted and not names):
        yield _member(archive, kind, location, wanted)
        return
    for name in filterfalse(exclusion.covers_member, names):
        is_image = is_image_name(posixpath.basename(name))
        if is_image is None:
            try:
                is_image = archives.guarded(location, partial(archive.starts_as_image, name))
            except ImageError:
                is_image = True  # reading it will report the cause
        content = partial(archives.read_member, kind, location, name)
        if is_image or others.takes(posixpath.basename(name), content):
            yield _member(archive, kind, location, name)


def _object(url: str, record: stores.Info) -> ImageFile:
    return ImageFile(url, record.get("size") or 0, stores.version(record))


def _is_folder(url: str, record: stores.Info) -> bool:
    """Some tools mark a folder of an object store with an empty object of the folder's name."""
    if record["type"] == "directory":
        return True
    if record.get("size") != 0 or stores.is_web(url):
        return False
    listed = stores.retrying(lambda: stores.filesystem(url).ls(url, detail=False))
    return listed != [record["name"]]


def _find_objects(
    folder: str, exclusion: Exclusion, others: PassedOver
) -> Iterator[ImageFile | Skipped]:
    try:
        records = stores.children(folder)
    except ImageError as error:
        yield Skipped(folder, f"cannot list the folder: {error}")
        return
    inner = []
    for name, record in sorted(records, key=itemgetter(0)):
        url, base = f"{folder.removesuffix('/')}/{name}", posixpath.basename(name)
        if is_system_name(name) or exclusion.covers(url):
            continue
        if record["type"] == "directory":
            inner.append(url)
        elif _is_image_object(base, url, record) or others.takes(base, partial(_head, url)):
            yield _object(url, record)
    for url in inner:
        yield from _find_objects(url, exclusion, others)


def _is_image_object(name: str, url: str, record: stores.Info) -> bool:
    by_name = is_image_name(name)
    if by_name is not None:
        return by_name
    # Looking inside costs a request, so captions, videos and the like are taken at their word.
    if record.get("size") == 0 or mimetypes.guess_type(name)[0] not in (None, _ANY_BYTES):
        return False
    try:
        return identify(_head(url)) is not None
    except ImageError:
        return True  # reading it will report the cause


def _head(url: str) -> bytes:
    return stores.retrying(lambda: stores.filesystem(url).cat_file(url, start=0, end=HEAD_BYTES))
