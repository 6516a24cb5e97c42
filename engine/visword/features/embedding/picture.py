"""The embedding of a decoded picture. Loading this needs the `learned` extra."""

import math

import numpy as np

from visword.features.colours import colour_copy
from visword.features.embedding.network import PATCH, network
from visword.features.embedding.vectors import quantized
from visword.images.decode import Picture

PATCHES = 11 * 11  # time grows in step with them. The model's own usual number is 16 x 16
LEAST_PATCHES_ACROSS = 4  # a strip is squeezed to keep these


def embedding_of(picture: Picture, weights: str) -> np.ndarray:
    """Of all of the picture, by the weights with this digest."""
    pixels = colour_copy(picture, _size_for(*picture.region[2:]))
    return quantized(network(weights).class_token(pixels))


def _size_for(width: float, height: float) -> tuple[int, int]:
    most = PATCHES // LEAST_PATCHES_ACROSS
    columns = min(max(round(math.sqrt(PATCHES * width / height)), LEAST_PATCHES_ACROSS), most)
    return PATCH * columns, PATCH * round(PATCHES / columns)
