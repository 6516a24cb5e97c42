"""Small JPEG previews."""

import io

from PIL import Image

from visword.errors import OptionError
from visword.images.decode import ImageInput, decode


def thumbnail(image: ImageInput, side: int = 320) -> bytes:
    """An upright JPEG of at most `side` pixels each way, with none of the source's metadata."""
    if side < 1:
        raise OptionError(f"a thumbnail's side must be at least 1, not {side}")
    side = int(side)  # a small numpy integer would overflow
    small = Image.fromarray(decode(image, area=side * side, colour=True).pixels)
    small.thumbnail((side, side))
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=80)
    return encoded.getvalue()
