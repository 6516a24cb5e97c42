"""SIFT (Lowe 2004, "Distinctive image features from scale-invariant keypoints").

    scale_space.py   section 3      Gaussian octaves
    extrema.py       sections 3, 4  extrema of their differences, refined, without edges
    selection.py                    the ones worth keeping
    description.py   sections 5, 6  orientations and descriptors

It departs from the paper in three ways, each for speed. The picture is not doubled. Keypoints are
chosen before any is oriented. Gradients come from a fixed grid of samples around a keypoint, not
from every pixel. Keypoints and descriptors follow OpenCV's conventions, and match with OpenCV's.
"""

import numpy as np

from visword.features.root_sift import WIDTH, embed, mirror
from visword.features.sift.description import describe, orient
from visword.features.sift.extrema import find_extrema
from visword.features.sift.scale_space import scale_space_of
from visword.features.sift.selection import best_first

__all__ = ["WIDTH", "detect", "embed", "mirror"]


def detect(pixels: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray]:
    with scale_space_of(pixels) as space:
        extrema = find_extrema(space)
        rows = best_first(extrema, pixels.size, limit)
        keypoints, layers = orient(space, extrema[rows], limit)
        return keypoints, describe(space, keypoints, layers)
