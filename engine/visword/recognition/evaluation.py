"""Labelled folders, and how well predictions agree with labels."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix

from visword.errors import OptionError
from visword.sources.disk import cause
from visword.sources.files import ImageFile, Skipped, find_files


def labelled_images(folder: str | os.PathLike[str]) -> tuple[list[ImageFile | Skipped], list[str]]:
    """The images under each subfolder, and for each the subfolder's name.

    Hidden subfolders, and images that lie directly in `folder`, belong to no class.
    """
    try:
        classes = sorted(
            path for name in os.listdir(folder) if (path := Path(folder, name)).is_dir()
        )
    except OSError as error:
        raise OptionError(f"cannot list {os.fspath(folder)}: {cause(error)}") from error
    pairs = [
        (image, path.name)
        for path in classes
        if not path.name.startswith(".")
        for image in find_files(path)
    ]
    if not pairs:
        raise OptionError(f"{os.fspath(folder)} must hold a folder of images for each class")
    return [image for image, _ in pairs], [label for _, label in pairs]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """`confusion[i, j]` images of `classes[i]` were taken for `classes[j]`."""

    classes: np.ndarray
    confusion: np.ndarray
    skipped: tuple[Skipped, ...] = ()

    @classmethod
    def of(cls, labels: Any, predicted: Any, skipped: tuple[Skipped, ...] = ()) -> Evaluation:
        classes = np.union1d(labels, predicted)
        if len(classes) == 1:  # scikit-learn would warn
            return cls(classes, np.array([[len(labels)]]), skipped)
        return cls(classes, confusion_matrix(labels, predicted, labels=classes), skipped)

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def by_class(self) -> dict[Any, float]:
        """The share of each class's images that were right, for the classes that had any."""
        rows = zip(self.classes.tolist(), self.confusion, self.confusion.diagonal(), strict=True)
        return {name: float(right / row.sum()) for name, row, right in rows if row.any()}

    @property
    def mean_class_accuracy(self) -> float:
        """The measure of the literature, in which large classes count no more than small ones."""
        return float(np.mean(list(self.by_class.values())))
