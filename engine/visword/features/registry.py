"""Extractors by name. Each is imported when first used."""

import importlib
from typing import cast

import numpy as np

from visword.errors import ImageError
from visword.features.model import Extractor, checked_matrix
from visword.options import check_choice

NAMES = ("sift", "orb", "surf", "dense-sift", "multiscale-sift", "patches", "edges", "custom")


def extractor(name: str) -> Extractor:
    check_choice("features", name, NAMES)
    return cast(Extractor, importlib.import_module(f"visword.features.{name.replace('-', '_')}"))


def embed(name: str, descriptors: np.ndarray) -> np.ndarray:
    """Check descriptors of this kind, and return them as float32 points."""
    kind, matrix = extractor(name), checked_matrix(descriptors, "descriptors")
    if kind.WIDTH not in (None, matrix.shape[1]):
        raise ImageError(
            f"{name} descriptors are {kind.WIDTH} wide, and these are {matrix.shape[1]}; "
            'for your own features, train a vocabulary with features="custom"'
        )
    return kind.embed(matrix)
