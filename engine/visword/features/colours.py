"""A small copy of a picture in colour, from the grey decode that extraction does."""

import numpy as np

from visword.images.decode import Picture


def colour_copy(picture: Picture, size: tuple[int, int]) -> np.ndarray:
    """(h, w, 3) uint8 RGB. If the picture's pixels are grey, the colours come from its sample."""
    import cv2

    small = _resized(picture.pixels, size)
    if small.ndim == 3:
        return small
    if picture.sample is None:
        return cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)
    luma_and_chroma = cv2.cvtColor(_resized(picture.sample, size), cv2.COLOR_RGB2YCrCb)
    luma_and_chroma[..., 0] = small
    return cv2.cvtColor(luma_and_chroma, cv2.COLOR_YCrCb2RGB)


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """OpenCV's area filter is quick only for whole factors, so it gets one."""
    import cv2

    height, width = pixels.shape[:2]
    factor = max(1, round(width / size[0]), round(height / size[1]))
    larger = cv2.resize(pixels, (size[0] * factor, size[1] * factor))
    return cv2.resize(larger, size, interpolation=cv2.INTER_AREA)
