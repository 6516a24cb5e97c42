"""The name of a file's content."""

from xxhash import xxh3_128_hexdigest


def digest_of(content: bytes) -> str:
    return xxh3_128_hexdigest(content)
