"""A contact sheet: images in a grid, each with a caption."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from visword.errors import OptionError
from visword.options import check_count
from visword.plots.drawing import label, new_figure, show_photo
from visword.plots.photos import Photo, photo_or_blank

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from visword.images.decode import ImageInput

MOST_CELLS = 400
PIXELS_AN_INCH = 150
LETTERS_AN_INCH = 14


def contact_sheet(
    images: Sequence[ImageInput | Photo | None],
    captions: Sequence[str] | None = None,
    *,
    columns: int = 6,
    title: str | None = None,
    inches: float = 2.2,
) -> Figure:
    """Images row by row, in cells `inches` wide. None leaves a cell empty.

    An image that cannot be read gets a grey cell. `figure.axes[i]` is the cell of image i, in
    pixels of the picture at full size.
    """
    check_count("columns", columns)
    check_count("the number of images on a sheet", len(images), 1, MOST_CELLS)
    captions = [""] * len(images) if captions is None else captions
    if len(captions) != len(images):
        raise OptionError(f"{len(images):,} images need as many captions, not {len(captions):,}")
    columns, area = min(columns, len(images)), int((PIXELS_AN_INCH * inches) ** 2)
    photos = [None if image is None else photo_or_blank(image, area) for image in images]
    aspects = sorted(photo.aspect for photo in photos if photo) or [1.0]
    rows, aspect = math.ceil(len(images) / columns), min(max(aspects[len(aspects) // 2], 0.6), 1.3)

    # Cells are placed by hand, in inches: a layout engine takes longer than all the drawing.
    gap, lines = 0.12, max(len(caption.splitlines()) for caption in captions)
    across, down = inches + gap, inches * aspect + gap + 0.16 * lines
    width, height = columns * across + gap, rows * down + gap + (0.35 if title else 0)
    figure = new_figure(width, height)
    for place, (photo, caption) in enumerate(zip(photos, captions, strict=True)):
        row, column = divmod(place, columns)
        left, bottom = gap + column * across, (rows - row) * down - inches * aspect
        axes = figure.add_axes(
            (left / width, bottom / height, inches / width, inches * aspect / height), anchor="S"
        )
        show_photo(axes, photo)
        text = "\n".join(label(line, LETTERS_AN_INCH * inches) for line in caption.splitlines())
        axes.annotate(
            text, (0.5, 0), (0, -4), "axes fraction", "offset points",
            ha="center", va="top", size=8.5, parse_math=False,
        )  # fmt: skip
    if title:
        text = label(title, 11 * width)
        figure.suptitle(text, y=1 - gap / height, size=11, parse_math=False)
    return figure
