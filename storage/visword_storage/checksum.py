"""Checksums on stored bytes. SQLite has none of its own."""

from xxhash import xxh3_64_digest

SEAL_BYTES = 8


def seal(content: bytes | memoryview) -> bytes:
    """`content` followed by its XXH3 checksum."""
    return b"".join((content, xxh3_64_digest(content)))


def unseal(sealed: bytes | memoryview) -> memoryview:
    """The content that `seal` was given. Raises ValueError if it has changed."""
    view = memoryview(sealed)
    if xxh3_64_digest(view[:-SEAL_BYTES]) != view[-SEAL_BYTES:]:
        raise ValueError("a checksum does not match")
    return view[:-SEAL_BYTES]
