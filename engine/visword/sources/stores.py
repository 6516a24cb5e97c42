"""Single objects in fsspec file systems, with retries. Local paths work too."""

import time
from collections.abc import Callable
from typing import Any, BinaryIO

import xxhash

from visword.errors import ImageError, ViswordError, require
from visword.sources.disk import cause, check_bytes
from visword.sources.names import is_url

type Info = dict[str, Any]  # fsspec's record of an object

_PAUSES = (0.2, 1.0)  # seconds before the second and third attempts
_CHUNK_BYTES = 32 << 20
# What the file systems call an object's version, most telling first.
_VERSION_FIELDS = ("etag", "mtime", "last-modified", "last_modified", "modify", "created")


def filesystem(url: str) -> Any:
    import fsspec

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
            if not pauses or not _may_pass(real):
                raise ImageError(cause(real)) from error
        time.sleep(pauses.pop(0))


def info(url: str) -> Info:
    return retrying(lambda: filesystem(url).info(url))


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
        options = {"block_size": 0} if url.startswith("http") else {}
        with filesystem(url).open(url, "rb", cache_type="none", **options) as stream:
            check_bytes(getattr(stream, "size", None) or 0)
            content = bytearray()
            while chunk := stream.read(_CHUNK_BYTES):
                content += chunk
                check_bytes(len(content))
            return bytes(content)

    return retrying(attempt)


def open_seekable(url: str) -> BinaryIO:
    return filesystem(url).open(url, "rb", block_size=1 << 20)


def _may_pass(error: BaseException) -> bool:
    status = getattr(error, "status", None)
    if isinstance(status, int):
        return status in (408, 429) or status >= 500
    lasting = (FileNotFoundError, IsADirectoryError, PermissionError, ValueError, ImportError)
    return not isinstance(error, lasting)
