"""Extractors by name. Each is imported when first used."""

import importlib
from typing import cast

import numpy as np

from visword.errors import ImageError, OptionError
from visword.features.model import Extractor, checked_matrix
from visword.options import check_choice

# The module of each version of an extractor, from version 1. A change to what a released extractor
# finds needs a new version. All versions of a name have descriptors of one kind.
MODULES = {
    "sift": ("opencv_sift", "sift"),
    "opencv-sift": ("opencv_sift",),
    "orb": ("orb",),
    "surf": ("surf",),
    "dense-sift": ("dense_sift",),
    "multiscale-sift": ("multiscale_sift",),
    "patches": ("patches",),
    "edges": ("edges",),
    "custom": ("custom",),
}


def newest_version(name: str) -> int:
    check_choice("features", name, MODULES)
    return len(MODULES[name])


def extractor(name: str, version: int | None = None) -> Extractor:
    """By default, the newest version."""
    newest = newest_version(name)
    if version not in (None, *range(1, newest + 1)):
        raise OptionError(f"this visword has no version {version} of {name}; upgrade visword")
    module = MODULES[name][(version or newest) - 1]
    return cast(Extractor, importlib.import_module(f"visword.features.{module}"))


def embed(name: str, descriptors: np.ndarray) -> np.ndarray:
    """Check descriptors of this kind, and return them as float32 points."""
    kind, matrix = extractor(name), checked_matrix(descriptors, "descriptors")
    if kind.WIDTH not in (None, matrix.shape[1]):
        raise ImageError(
            f"{name} descriptors are {kind.WIDTH} wide, and these are {matrix.shape[1]}; "
            'for your own features, train a vocabulary with features="custom"'
        )
    return kind.embed(matrix)
