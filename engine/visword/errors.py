"""Every error that visword raises on purpose."""

import importlib
from types import ModuleType

from visword_storage.errors import (
    IndexBusyError,
    IndexDamagedError,
    IndexFileError,
    OptionError,
    UnknownKeyError,
    ViswordError,
)

__all__ = [
    "ClusterError",
    "ImageError",
    "IndexBusyError",
    "IndexDamagedError",
    "IndexFileError",
    "ManifestError",
    "MissingExtraError",
    "NoFeaturesError",
    "OptionError",
    "OutputError",
    "ShardLostError",
    "UnknownKeyError",
    "ViswordError",
    "VocabularyError",
    "WeightsError",
    "require",
]


class ImageError(ViswordError):
    """An image cannot be read, decoded or used."""


class NoFeaturesError(ImageError):
    """The image decodes, but has no texture to describe."""


class ManifestError(ViswordError):
    """A manifest or a list of paths cannot be read without guessing."""


class OutputError(ViswordError):
    """A result file is in the way, or cannot be written."""


class VocabularyError(ViswordError):
    """A vocabulary cannot be trained or loaded."""


class WeightsError(ViswordError):
    """The weights of the learned embedding cannot be had, or are not the right ones."""


class ClusterError(ViswordError):
    """A Dask scheduler or its workers cannot be reached or used."""


class ShardLostError(ClusterError):
    """Some shards cannot be reached. `shards` has their file names."""

    def __init__(self, message: str, shards: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.shards = shards


class MissingExtraError(ViswordError, ImportError):
    """The feature needs an optional dependency that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that holds it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'this needs {module}: in a clone of visword, run pip install ".[{extra}]"'
        ) from error
