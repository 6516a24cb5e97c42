"""What all pictures share: figures, text, and photos drawn in their own coordinates."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from visword.errors import require
from visword.plots.photos import Photo
from visword.sources.names import is_url
from visword.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from visword.matching.outline import Outline

MATCH_COLOUR = "#00a651"
OUTLINE_COLOUR = "#ffe600"
CHANGE_COLOUR = "#ff2d55"


def new_figure(width: float, height: float, **options: Any) -> Figure:
    """A figure of this many inches that pyplot knows nothing of."""
    return require("matplotlib.figure", "plots").Figure((width, height), **options)


def label(text: str, letters: float) -> str:
    """Inert text of at most this length. Draw it with `parse_math=False`."""
    text = plain(text)
    return text if len(text) <= letters else "…" + text[1 - int(letters) :]


def short_name(key: object) -> str:
    """A file's folder and name, or a chosen key as it is. An image without a name has none."""
    if not isinstance(key, str | os.PathLike):
        return ""
    name = os.fspath(key)
    if os.path.isabs(name) or is_url(name):
        name = "/".join(name.replace(os.sep, "/").split("/")[-2:])
    return plain(name)


def show_photo(axes: Axes, photo: Photo | None) -> None:
    if photo is None:
        axes.set_axis_off()
        return
    x, y, width, height = photo.region
    if photo.pixels is None:
        axes.set_facecolor("0.88")
        axes.text(0.5, 0.5, "no picture", transform=axes.transAxes, ha="center", color="0.4")
    else:
        axes.imshow(photo.pixels, extent=(x, x + width, y + height, y))
    axes.set(xlim=(x, x + width), ylim=(y + height, y), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_color("0.75")


def draw_outline(axes: Axes, outline: Outline | None) -> None:
    if outline:
        x, y = np.array([*outline, outline[0]]).T
        axes.plot(x, y, color=OUTLINE_COLOUR, linewidth=2, path_effects=halo(3.5))


def draw_changes(axes: Axes, boxes: Sequence[tuple[int, int, int, int]] | None) -> None:
    for x, y, width, height in boxes or ():
        xs, ys = np.array([(0, 1, 1, 0, 0), (0, 0, 1, 1, 0)])
        axes.plot(x + width * xs, y + height * ys, color=CHANGE_COLOUR, linewidth=2)


def draw_number(axes: Axes, x: float, y: float, number: int, colour: Any) -> None:
    box = {"boxstyle": "circle,pad=0.2", "facecolor": colour, "linewidth": 0.6}
    axes.text(x, y, str(number), size=8, ha="center", va="center", bbox=box)


def halo(width: float) -> list[Any]:
    """A dark edge, so that a line shows on any photo."""
    return [require("matplotlib.patheffects", "plots").withStroke(linewidth=width, foreground="k")]
