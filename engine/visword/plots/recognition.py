"""Figures of histograms, similarities, confusions, pyramids and themes."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from visword.choices import Metric
from visword.errors import ImageError, OptionError
from visword.images.decode import ImageInput, decode
from visword.options import check_count
from visword.plots.drawing import label, new_figure
from visword.plots.sheet import contact_sheet
from visword.recognition.comparison import similarity
from visword.recognition.evaluation import Evaluation
from visword.recognition.pyramid import MOST_LEVELS, cell_of, level_weights
from visword.recognition.themes import Theme
from visword.recognition.vectors import as_sparse, check_width
from visword.sources.files import read_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from visword.features.model import Features

MOST_COMPARED = 5000
MOST_NAMED = 110  # more names than this would not fit along an axis
MOST_NUMBERED = 20  # classes whose confusions are written out
NAME_LENGTH = 28


def histogram(counts: Any, weighted: Any, row: int = 0) -> Figure:
    """One image's word counts, above the same row of their tf-idf weights."""
    before, after = as_sparse(counts), as_sparse(weighted)
    check_width(after, before.shape[1])
    check_count("row", row, 0, min(before.shape[0], after.shape[0]) - 1)
    figure = _figure(9, 4.5)
    upper, lower = figure.subplots(2, sharex=True)
    for axes, matrix, name, colour in (
        (upper, before, "count", "C0"),
        (lower, after, "tf-idf", "C1"),
    ):
        line = matrix[[row]]
        thickness = np.clip(450 / matrix.shape[1], 0.5, 20)
        axes.vlines(line.indices, 0, line.data, colors=colour, linewidth=thickness)
        axes.set(ylabel=name, ylim=(0, None), xlim=(-1, matrix.shape[1]))
    lower.set_xlabel("visual word")
    return figure


def similarity_matrix(
    vectors: Any, labels: Sequence[Any] | None = None, metric: Metric = "cosine"
) -> Figure:
    """Every row compared with every other. A run of equal `labels` is named once."""
    images = np.shape(vectors)[0]
    if images > MOST_COMPARED:
        raise OptionError(f"the plot takes at most {MOST_COMPARED:,} images, not {images:,}")
    values = similarity(vectors, metric=metric)
    if labels is not None and len(labels) != len(values):
        raise OptionError(f"{len(values):,} vectors need as many labels, not {len(labels):,}")
    others = values[~np.eye(len(values), dtype=bool)] if len(values) > 1 else values
    figure = _figure(8, 7)
    axes = figure.subplots()
    colours = "viridis_r" if metric == "euclidean" else "viridis"
    # The diagonal is left out of the scale, or it would flatten the rest.
    shown = axes.imshow(values, colours, vmin=others.min(), vmax=others.max())
    figure.colorbar(shown, label=metric, shrink=0.8)
    if labels is not None:
        names = np.array([str(name) for name in labels])
        edges = np.flatnonzero(np.r_[True, names[1:] != names[:-1], True])
        _name_both_axes(axes, (edges[:-1] + edges[1:] - 1) / 2, names[edges[:-1]])
    return figure


def confusion_matrix(evaluation: Evaluation) -> Figure:
    """Where the images of each class went, in percent."""
    counts = evaluation.confusion
    shares = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = float(np.clip(3.5 + 0.3 * len(counts), 5, 14))
    figure = _figure(side + 1, side)
    axes = figure.subplots()
    shown = axes.imshow(shares, "Blues", vmin=0, vmax=100)
    figure.colorbar(shown, label="% of the true class", shrink=0.8)
    _name_both_axes(axes, np.arange(len(counts)), evaluation.classes)
    title = f"mean per-class accuracy {evaluation.mean_class_accuracy:.1%}"
    axes.set(xlabel="predicted", ylabel="true", title=title)
    if len(counts) <= MOST_NUMBERED:
        for row, column in np.argwhere(shares > 0.5):
            share = shares[row, column]
            colour = "white" if share > 55 else "black"
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour, size=8)
    return figure


def pyramid_levels(
    image: ImageInput, features: Features, words: np.ndarray, levels: int = 2
) -> Figure:
    """Each level's grid over the image, above the word histograms of its cells.

    `words` is `vocabulary.quantize(features.descriptors)`.
    """
    check_count("levels", levels, 0, MOST_LEVELS)
    words = np.asarray(words)
    if words.shape != (len(features),) or words.dtype.kind not in "iu" or not len(words):
        raise OptionError(f"words must be the ids of the {len(features):,} features' words")
    picture = decode(image, area=500 * 500)
    (width, height), size = picture.size, int(words.max()) + 1
    aspect = float(np.clip(height / width, 0.4, 1.6))
    figure = _figure(3.6 * (levels + 1), 7 * aspect + 0.5)
    columns = figure.subplots(2, levels + 1, squeeze=False).T
    for level, ((upper, lower), weight) in enumerate(
        zip(columns, level_weights(levels), strict=True)
    ):
        side = 1 << level
        upper.imshow(picture.pixels, "gray", vmin=0, vmax=255, extent=(0, width, height, 0))
        upper.scatter(*features.keypoints[:, :2].T, s=4, c=words, cmap="turbo", linewidths=0)
        upper.set_title(f"level {level}, weight 1/{round(1 / weight)}")
        bins, counts = np.unique(cell_of(features, level) * size + words, return_counts=True)
        cell, word = np.divmod(bins, size)
        x, floor = (cell % side + (word + 0.5) / size) * width / side, (cell // side + 1) / side
        top = floor - 0.9 * counts / counts.max() / side
        lower.vlines(x, floor * height, top * height, array=word, cmap="turbo", linewidth=1)
        for axes, colour in (upper, "white"), (lower, "0.4"):
            axes.hlines(np.arange(1, side) * height / side, 0, width, colour, linewidth=1.2)
            axes.vlines(np.arange(1, side) * width / side, 0, height, colour, linewidth=1.2)
            axes.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal")
    return figure


def theme_sheet(
    theme: Theme,
    images: Sequence[ImageInput] | None = None,
    *,
    count: int = 12,
    title: str | None = None,
) -> Figure:
    """A theme's `count` most typical images.

    They are read from its keys, or taken from `images`, which has one for each row that was fitted.
    """
    check_count("count", count)
    keys = theme.keys[:count]
    if images is None:
        pictures: list[ImageInput] = [_content(key) for key in keys]
    else:
        pictures = [images[row] for row in theme.rows[:count]]
    return contact_sheet(pictures, [PurePath(key).name for key in keys], title=title)


def _content(key: str) -> bytes:
    try:
        return read_file(key)
    except ImageError:
        return b""  # gets a grey cell


def _figure(width: float, height: float) -> Figure:
    return new_figure(width, height, layout="compressed")


def _name_both_axes(axes: Axes, places: np.ndarray, names: np.ndarray) -> None:
    if len(names) > MOST_NAMED:
        return
    short = [label(str(name), NAME_LENGTH) for name in names]
    style: dict[str, Any] = {"parse_math": False, "fontsize": 9 if len(names) <= 40 else 6}
    axes.set_xticks(places, short, rotation=90, **style)
    axes.set_yticks(places, short, **style)
