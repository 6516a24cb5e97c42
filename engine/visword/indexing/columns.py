"""The columns that are computed for each picture. `add` fills in any that a picture lacks."""

from collections.abc import Callable

from visword.features import sketch
from visword.features.embedding import vectors
from visword.features.model import Features
from visword.images.decode import Picture

# By name, how each is made from the picture as it was decoded for extraction.
COMPUTED: dict[str, Callable[[Picture], bytes]] = {
    sketch.COLUMN: lambda picture: sketch.Sketch.of(picture).data,
}


def columns_of(picture: Picture) -> dict[str, bytes]:
    return {name: compute(picture) for name, compute in COMPUTED.items()}


def columns_in(features: Features) -> dict[str, bytes]:
    """Those that extraction makes. They come and go with the picture, and are never filled in."""
    return {} if features.embedding is None else {vectors.COLUMN: features.embedding.tobytes()}
