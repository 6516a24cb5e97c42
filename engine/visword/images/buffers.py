"""Taking an image from a caller who may reuse or close it as soon as the next is asked for."""

from typing import Any

import numpy as np
from PIL import Image

from visword.images.given import file_or_pixels


def own_copy(image: Any) -> Any:
    """The image as it is now, or ImageError. What cannot change is returned as it is."""
    if isinstance(image, np.ndarray):
        return image.copy()
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    taken = file_or_pixels(image)
    return taken.copy() if isinstance(taken, Image.Image) else taken
