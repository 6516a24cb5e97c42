"""What all pictures share: figures, text, and photos drawn in their own coordinates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from visword.errors import ImageError, require
from visword.images.decode import ImageInput, Region, decode
from visword.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Photo:
    """Pixels ready to draw, and the part of the full-size picture that they show."""

    pixels: np.ndarray | None  # None if the image cannot be read
    region: Region

    @property
    def aspect(self) -> float:
        return self.region[3] / self.region[2]


def new_figure(width: float, height: float, **options: Any) -> "Figure":
    """A figure of this many inches that pyplot knows nothing of."""
    return require("matplotlib.figure", "plots").Figure((width, height), **options)


def label(text: str, letters: float) -> str:
    """Inert text of at most this length. Draw it with `parse_math=False`."""
    text = plain(text)
    return text if len(text) <= letters else "…" + text[1 - int(letters) :]


def photo_of(image: ImageInput | Photo, area: int) -> Photo:
    if isinstance(image, Photo):
        return image
    try:
        picture = decode(image, area=area, colour=True)
    except ImageError:
        return Photo(None, (0, 0, 4, 3))
    return Photo(picture.pixels, picture.region)


def show_photo(axes: "Axes", photo: Photo | None) -> None:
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
