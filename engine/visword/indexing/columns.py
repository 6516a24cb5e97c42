"""The columns that are computed for each picture. `add` fills in any that a picture lacks."""

from collections.abc import Callable

from xxhash import xxh3_128

from visword.features import sketch
from visword.features.embedding import vectors
from visword.features.model import Features
from visword.images.decode import Picture
from visword_storage.catalogue.pixel_digest import PIXEL_DIGEST


def pixel_digest(picture: Picture) -> bytes:
    """Features would not do: two forms that differ in one digit often have the same ones."""
    digest = xxh3_128(repr(picture.size).encode())
    for pixels in (picture.pixels, picture.sample):
        digest.update(b"" if pixels is None else pixels.tobytes())
    return digest.digest()


# By name, how each is made from the picture as it was decoded for extraction.
COMPUTED: dict[str, Callable[[Picture], bytes]] = {
    sketch.COLUMN: lambda picture: sketch.Sketch.of(picture).data,
    PIXEL_DIGEST: pixel_digest,
}


def columns_of(picture: Picture) -> dict[str, bytes]:
    return {name: compute(picture) for name, compute in COMPUTED.items()}


def columns_in(features: Features) -> dict[str, bytes]:
    """Those that extraction makes. They come and go with the picture, and are never filled in."""
    return {} if features.embedding is None else {vectors.COLUMN: features.embedding.tobytes()}
