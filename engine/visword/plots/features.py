"""Keypoints on one image, and matched features between two."""

from typing import TYPE_CHECKING, Any

import numpy as np

from visword.errors import OptionError, require
from visword.features.extract import extract
from visword.images.decode import ImageInput, Region
from visword.plots.drawing import (
    OUTLINE_COLOUR,
    draw_changes,
    draw_outline,
    label,
    new_figure,
    short_name,
    show_photo,
)
from visword.plots.photos import Photo, stored_photo
from visword.search.results import verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from visword.features.model import Features
    from visword.index import Index
    from visword.search.results import Hit

MOST_LINES = 60  # more would hide the photos
WIDTH_INCHES = 12


def keypoints(image: ImageInput, features: Features | None = None) -> Figure:
    """A circle of each keypoint's diameter, with a radius at its angle. By default, SIFT's."""
    photo = Photo.of(image)
    features = extract(image) if features is None else features
    if features.size != photo.region[2:]:
        raise OptionError("the features are those of a picture of another size")
    height = min(9 * photo.aspect, 9)
    figure = new_figure(max(height / photo.aspect, 4), height + 0.5, layout="constrained")
    axes = figure.subplots()
    show_photo(axes, photo)
    draw_keypoints(axes, features.keypoints, OUTLINE_COLOUR, 0.7)
    axes.set_title(f"{len(features):,} keypoints", size=11)
    return figure


def matches(
    query: ImageInput,
    other: Any,
    *,
    index: Index | None = None,
    region: Region | None = None,
    mirror: bool = False,
) -> Figure:
    """The inliers in both images, a sample of them joined by lines, and the outlines.

    `other` is an image, or with an `index` the key of one.
    """
    from visword.search.explanation import explain_pair

    if index is None:
        found, right = explain_pair(query, other, region=region, mirror=mirror), Photo.of(other)
    else:
        found = index.explain(query, other, region=region, mirror=mirror)
        right = stored_photo(found.hit, index)
    left = Photo.of(query)
    figure = new_figure(WIDTH_INCHES, pair_height(left, right) + 0.9, layout="constrained")
    both = show_pair(figure, (left, right), query, found.hit, region)
    figure.suptitle(f"{verdict(found.hit)}: {found.hit.inliers} inliers", size=12)

    here, there = found.query_keypoints[:, :2], found.keypoints[:, :2]
    order = np.argsort(here[:, 1])
    colours = require("matplotlib", "plots").colormaps["hsv"](np.linspace(0, 0.85, len(order)))
    for axes, points in zip(both, (here, there), strict=True):
        x, y = points[order].T
        axes.scatter(x, y, s=12, color=colours, edgecolors="k", linewidths=0.3)
    joining = require("matplotlib.patches", "plots").ConnectionPatch
    for place in np.linspace(0, len(order) - 1, min(len(order), MOST_LINES)).astype(int):
        ends = here[order[place]], there[order[place]], both[0].transData, both[1].transData
        figure.add_artist(joining(*ends, color=colours[place], linewidth=0.7, in_layout=False))
    return figure


def pair_height(left: Photo, right: Photo) -> float:
    """The inches that two photos are high, side by side at the figure's width."""
    return float(np.clip(WIDTH_INCHES / (1 / left.aspect + 1 / right.aspect), 1.5, 7))


def show_pair(
    place: Any, photos: tuple[Photo, Photo], query: object, hit: Hit, region: Region | None
) -> list[Axes]:
    """The query and the found image, equally high, in a figure or a part of one."""
    widths = [np.clip(1 / photo.aspect, 0.3, 4) for photo in photos]
    both = place.subplots(1, 2, width_ratios=widths)
    names = short_name(query) or "query", short_name(hit.key) or "found"
    for axes, photo, name, width in zip(both, photos, names, widths, strict=True):
        show_photo(axes, photo)
        axes.set_title(label(name, 120 * width / sum(widths)), size=9.5, parse_math=False)
    draw_outline(both[0], hit.query_outline)
    draw_outline(both[1], hit.outline)
    draw_changes(both[1], hit.changes)
    if region is not None:
        x, y, w, h = region
        both[0].plot([x, x + w, x + w, x, x], [y, y, y + h, y + h, y], "w--", linewidth=1.5)
    return list(both)


def draw_keypoints(axes: Axes, points: np.ndarray, colours: Any, width: float) -> None:
    """Each is one line: from the centre along its angle, and then once around."""
    turns = np.radians(points[:, 3:]) + np.linspace(0, 2 * np.pi, 33)
    rims = np.stack([np.cos(turns), np.sin(turns)], axis=-1) * points[:, None, 2:3] / 2
    lines = points[:, None, :2] + np.pad(rims, ((0, 0), (1, 0), (0, 0)))
    collection = require("matplotlib.collections", "plots").LineCollection
    axes.add_collection(collection(lines, colors="k", linewidths=width + 0.8, alpha=0.6), False)
    axes.add_collection(collection(lines, colors=colours, linewidths=width), False)
