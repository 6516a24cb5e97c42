"""A picture's main colours: the fullest bins of a histogram of hue, saturation and value.

Each is 16 bits: the bin's number, and below it the square root of its share of the pixels.
"""

from collections.abc import Sequence

import numpy as np

BINS = (20, 8, 4)  # of hue, saturation and value
KEPT = 96
BYTES = 2 * KEPT
GREY = bytes(BYTES)  # the palette of a picture with no colour

WEIGHT_BITS = 6
FULL_WEIGHT = 2**WEIGHT_BITS - 1
LEAST_CHROMA = 12  # between a pixel's highest and lowest channel; JPEG leaves less in grey
LEAST_COLOURED_SHARE = 0.005
COARSENING = 3  # a sketch's pixels are averaged in squares of this side


def pack(pixels: np.ndarray) -> bytes:
    """The palette of a small RGB picture."""
    import cv2

    shrink = 1 / COARSENING
    coarse = cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    hsv = cv2.cvtColor(coarse, cv2.COLOR_RGB2HSV_FULL).reshape(-1, 3).astype(np.int32)
    chroma = hsv[:, 1] * hsv[:, 2] // 255
    if np.mean(chroma >= LEAST_CHROMA) < LEAST_COLOURED_SHARE:
        return GREY
    bins = np.ravel_multi_index(tuple((hsv * BINS // 256).T), BINS)
    counts = np.bincount(bins, minlength=KEPT)
    fullest = np.argsort(-counts, kind="stable")[:KEPT]
    weights = np.rint(FULL_WEIGHT * np.sqrt(counts[fullest] / len(bins))).astype(np.int64)
    return (fullest << WEIGHT_BITS | weights).astype("<u2").tobytes()


def similarities(palette: bytes, others: Sequence[bytes]) -> np.ndarray:
    """The Bhattacharyya coefficient with each of the others, or NaN where either is grey."""
    entries = np.frombuffer(b"".join([palette, *others]), "<u2").reshape(-1, KEPT)
    bins, weights = entries >> WEIGHT_BITS, (entries & FULL_WEIGHT).astype(np.float32)
    own = np.zeros(2 ** (16 - WEIGHT_BITS), np.float32)
    own[bins[0]] = weights[0]
    lengths = np.sqrt(np.square(weights).sum(axis=1))
    with np.errstate(invalid="ignore"):
        return (own[bins[1:]] * weights[1:]).sum(axis=1) / (lengths[0] * lengths[1:])
