"""Zip and tar archives, scanned once in each process and then read member by member."""

import os
import posixpath
import tarfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

from visword.errors import ImageError, ViswordError
from visword.sources import stores
from visword.sources.disk import cause, check_bytes, open_regular
from visword.sources.formats import HEAD_BYTES, identify, is_image_name
from visword.sources.names import is_url

_WINDOW_BYTES = 64 << 20
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True, slots=True)
class Member:
    bytes: int
    version: int


class Zip:
    def __init__(self, stream: BinaryIO) -> None:
        self._zip = zipfile.ZipFile(stream)
        files = (each for each in self._zip.infolist() if not each.is_dir())
        self._files = {tidy(each.filename): each for each in files}
        self.members = {
            name: Member(each.file_size, stores.fingerprint(each.CRC, each.date_time))
            for name, each in sorted(self._files.items())
        }

    def starts_as_image(self, name: str) -> bool:
        return identify(self._read(name, HEAD_BYTES)) is not None

    def read(self, name: str) -> bytes:
        return self._read(name, self.members[name].bytes + 1)  # reaching the end checks the CRC

    def _read(self, name: str, size: int) -> bytes:
        if self._files[name].flag_bits & 1:
            raise ImageError("the archive needs a password")
        with self._zip.open(self._files[name]) as member:  # zipfile locks its shared stream
            return member.read(size)


class Tar:
    """Members are listed in stored order, because a compressed tar only reads forwards cheaply."""

    def __init__(self, stream: BinaryIO, version: int) -> None:
        self._tar = tarfile.TarFile.open(fileobj=stream)
        self._compressed = self._tar.fileobj is not stream
        self._files: list[tarfile.TarInfo] = []
        self._places: dict[str, int] = {}
        self._unnamed_images: set[str] = set()
        self.members: dict[str, Member] = {}
        for each in self._tar:
            if each.isfile():
                name = tidy(each.name)
                self._places[name] = len(self._files)
                self._files.append(each)
                # A tar has no checksum of content, and reproducible ones zero their times.
                self.members[name] = Member(each.size, version)
                unnamed = is_image_name(posixpath.basename(name)) is None
                if unnamed and identify(self._extract(each, HEAD_BYTES)):
                    self._unnamed_images.add(name)
        self._lock = threading.Lock()
        self._next = 0
        self._passed: dict[int, bytes] = {}

    def starts_as_image(self, name: str) -> bool:
        return name in self._unnamed_images

    def read(self, name: str) -> bytes:
        place = self._places[name]
        with self._lock:
            if place in self._passed:
                return self._passed.pop(place)
            if self._compressed:
                self._keep_those_before(place)
            return self._extract(self._files[place])

    def _keep_those_before(self, place: int) -> None:
        """Threads ask slightly out of order, and going back means decompressing from the start."""
        end = self._files[place].offset

        def near(other: int) -> bool:
            return abs(end - self._files[other].offset) <= _WINDOW_BYTES

        self._passed = {other: kept for other, kept in self._passed.items() if near(other)}
        for other in filter(near, range(self._next if self._next <= place else 0, place)):
            self._passed[other] = self._extract(self._files[other])
        self._next = place + 1

    def _extract(self, member: tarfile.TarInfo, size: int = -1) -> bytes:
        content = self._tar.extractfile(member)
        assert content is not None  # only regular files are kept
        return content.read(size)


type Archive = Zip | Tar


def tidy(name: str) -> str:
    """A member's name with no leading "./" or "/"; the root is ""."""
    return posixpath.normpath("/" + name.lstrip("/"))[1:]


def open_archive(kind: str, location: str) -> Archive:
    """The archive as it is now; it is scanned again only if it has changed."""
    version = stores.version(stores.info(location))
    with _opening:
        return guarded(location, lambda: _scan(kind, location, version))


def read_member(kind: str, location: str, name: str) -> bytes:
    archive = open_archive(kind, location)
    check_bytes(member(archive, name).bytes)
    return guarded(location, lambda: archive.read(name))


def member(archive: Archive, name: str) -> Member:
    if name not in archive.members:
        raise ImageError("no such file in the archive")
    return archive.members[name]


def guarded[T](location: str, action: Callable[[], T]) -> T:
    """Run a read of the archive, raising ImageError if it fails. Only remote reads are retried."""

    def attempt() -> T:
        try:
            return action()
        except Exception as error:
            if isinstance(error, ViswordError) or (
                is_url(location) and not isinstance(error, _DAMAGE)
            ):
                raise
            reason = cause(error).splitlines()[0].rstrip(":")
            raise ImageError(f"cannot read the archive: {reason}") from error

    return stores.retrying(attempt)


@lru_cache(maxsize=8)
def _scan(kind: str, location: str, version: int) -> Archive:
    stream = stores.open_seekable(location) if is_url(location) else open_regular(location)
    try:
        archive = Zip(stream) if kind == "zip" else Tar(stream, version)
    except BaseException:
        stream.close()
        raise
    weakref.finalize(archive, stream.close)
    return archive


def _forget_archives() -> None:
    """A forked child shares its parent's file positions, and may inherit a held lock."""
    global _opening
    _opening = threading.Lock()
    _scan.cache_clear()


_opening = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_archives)
