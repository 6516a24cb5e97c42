"""Single objects in fsspec file systems, with retries. Local paths work too."""

import posixpath
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, BinaryIO
from urllib.parse import quote

import xxhash

from visword.errors import ImageError, ViswordError, require
from visword.sources.disk import cause, check_bytes
from visword.sources.names import is_url

type Info = dict[str, Any]  # fsspec's record of an object

_PAUSES = (0.2, 1.0)  # seconds before the second and third attempts
_LONGEST_PAUSE = 60.0  # that a server may ask for
_CHUNK_BYTES = 32 << 20
# What the file systems call an object's version, most telling first.
_VERSION_FIELDS = ("etag", "mtime", "last-modified", "last_modified", "modify", "created")


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def filesystem(url: str) -> Any:
    import fsspec

    if is_web(url):  # encoding an address again, given or redirected to, breaks its signature
        session = {"requote_redirect_url": False}
        return fsspec.filesystem("http", encoded=True, client_kwargs=session)
    scheme, _, rest = url.partition("://")
    if scheme in ("s3", "s3a"):
        require("s3fs", "s3")
    # Only the host goes in, because fsspec would read a "::" in a name as a chain of URLs.
    root = f"{scheme}://{rest.partition('/')[0]}" if is_url(url) else "file://"
    return fsspec.url_to_fs(root, use_listings_cache=False)[0]


def retrying[T](action: Callable[[], T]) -> T:
    """Run an action again while it fails in a way that may pass; then raise ImageError."""
    pauses = list(_PAUSES)
    while True:
        try:
            return action()
        except ViswordError:
            raise
        except Exception as error:  # each file system has errors of its own
            # The HTTP file system reports every failure as a missing file, caused by the real one.
            real = (error.__cause__ or error) if isinstance(error, FileNotFoundError) else error
            if hasattr(real, "response"):  # botocore's error says no more than s3fs's
                real = error
            asked = _pause_asked(real)
            if not pauses or not _may_pass(real) or asked > _LONGEST_PAUSE:
                advice = f"; the server asks to wait {asked:,.0f} s" if asked else ""
                raise ImageError(cause(real) + advice) from None  # its causes spell out the URL
        time.sleep(max(asked, pauses.pop(0)))


def info(url: str) -> Info:
    return retrying(lambda: filesystem(url).info(_escaped(url)))


def children(folder: str) -> list[tuple[str, Info]]:
    """What a folder holds, each with its name below the folder."""
    store, found = filesystem(folder), []
    for record in retrying(lambda: store.ls(folder, detail=True)):
        if name := posixpath.basename(record["name"]):
            found.append((name, record))
        elif record["type"] == "directory":
            # A doubled slash in a key makes a folder with no name, which `ls` cannot enter.
            start = record["name"]
            below = retrying(lambda: store.find(folder, detail=True))
            found += [
                (key.removeprefix(start), each)
                for key, each in below.items()
                if key.startswith(start + "/") and not key.endswith("/")
            ]
    return found


def version(record: Info) -> int:
    """A number that changes when the object does; always, if its store cannot tell."""
    fields = {name.lower(): value for name, value in record.items()}
    stamp = next((fields[name] for name in _VERSION_FIELDS if fields.get(name)), None)
    return fingerprint(time.time_ns() if stamp is None else stamp, record.get("size"))


def fingerprint(*parts: object) -> int:
    return xxhash.xxh3_64_intdigest(ascii(parts).encode()) >> 1


def fetch(url: str) -> bytes:
    """The whole object, refused once it is known to be too large."""

    def attempt() -> bytes:
        # A block size of 0 makes HTTP stream, which servers without ranges can do too.
        options = {"block_size": 0} if is_web(url) else {}
        with filesystem(url).open(_escaped(url), "rb", cache_type="none", **options) as stream:
            check_bytes(getattr(stream, "size", None) or 0)
            content = bytearray()
            while chunk := stream.read(_CHUNK_BYTES):
                content += chunk
                check_bytes(len(content))
            return bytes(content)

    return retrying(attempt)


def open_seekable(url: str) -> BinaryIO:
    return filesystem(url).open(_escaped(url), "rb", block_size=1 << 20)


def _escaped(url: str) -> str:
    """A web address with spaces and accents escaped, and with what was escaped left alone."""
    return quote(url, safe="%/:?#[]@!$&'()*+,;=", errors="surrogateescape") if is_web(url) else url


def _pause_asked(error: BaseException) -> float:
    """The seconds until the time that a Retry-After header gives, as a delay or as a date."""
    asked = (getattr(error, "headers", None) or {}).get("Retry-After", "0")
    try:
        if asked.isdecimal():
            return float(asked)
        return max(0.0, parsedate_to_datetime(asked).timestamp() - time.time())
    except ValueError:
        return 0.0


def _may_pass(error: BaseException) -> bool:
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return status in (408, 429) or status >= 500
    lasting = (FileNotFoundError, IsADirectoryError, PermissionError, ValueError, ImportError)
    return not isinstance(error, lasting)
