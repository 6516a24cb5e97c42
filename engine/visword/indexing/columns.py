"""The columns that are computed for each picture. `add` fills in any that a picture lacks."""

from collections.abc import Callable

from visword.features import sketch
from visword.images.decode import Picture

# By name, how each is made from the picture as it was decoded for extraction.
COMPUTED: dict[str, Callable[[Picture], bytes]] = {
    sketch.COLUMN: lambda picture: sketch.Sketch.of(picture).data,
}


def columns_of(picture: Picture) -> dict[str, bytes]:
    return {name: compute(picture) for name, compute in COMPUTED.items()}
