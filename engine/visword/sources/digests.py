"""The name of a file's content."""

import hashlib

from xxhash import xxh3_128, xxh3_128_hexdigest

from visword.errors import ImageError
from visword.sources.disk import cause, open_regular
from visword.sources.files import is_url, read_file


def digest_of(content: bytes) -> str:
    return xxh3_128_hexdigest(content)


def digest_of_file(address: str) -> str:
    """Or ImageError. A local file may have any size."""
    if is_url(address):
        return digest_of(read_file(address))
    with open_regular(address) as stream:
        try:
            return hashlib.file_digest(stream, xxh3_128).hexdigest()  # type: ignore[call-overload]
        except OSError as error:
            raise ImageError(cause(error)) from error
