"""The name of a file's content."""

import hashlib

from xxhash import xxh3_128, xxh3_128_hexdigest

from visword.errors import ImageError
from visword.sources.disk import cause, open_regular


def digest_of(content: bytes) -> str:
    return xxh3_128_hexdigest(content)


def digest_of_file(path: str) -> str:
    """The same for a local file of any size."""
    with open_regular(path) as stream:
        try:
            return hashlib.file_digest(stream, xxh3_128).hexdigest()  # type: ignore[call-overload]
        except OSError as error:
            raise ImageError(cause(error)) from error
