"""Checksums on stored bytes. SQLite has none of its own."""

from xxhash import xxh3_64_digest

from visword_storage.errors import IndexDamagedError

SEAL_BYTES = 8


def seal(content: bytes | memoryview, place: int = 0) -> bytes:
    """`content` followed by its XXH3 checksum, which also covers the `place` that it belongs in."""
    return b"".join((content, xxh3_64_digest(content, place)))


def unseal(sealed: bytes | memoryview, place: int = 0) -> memoryview:
    """The content that `seal` was given. Raises ValueError if it has changed."""
    view = memoryview(sealed)
    if xxh3_64_digest(view[:-SEAL_BYTES], place) != view[-SEAL_BYTES:]:
        raise ValueError("a checksum does not match")
    return view[:-SEAL_BYTES]


def verified(cell: object, place: int, what: str) -> memoryview:
    """Unseal a value read from an index, where damage can also change its type or remove it."""
    if not isinstance(cell, bytes):
        raise IndexDamagedError(f"the index is damaged: it has lost {what}")
    try:
        return unseal(cell, place)
    except ValueError:
        raise IndexDamagedError(f"the index is damaged: wrong checksum on {what}") from None


def ensure(holds: object, otherwise: str) -> None:
    """Check an invariant of stored data."""
    if not holds:
        raise IndexDamagedError(f"the index is damaged: {otherwise}")
