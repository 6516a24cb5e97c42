"""A sheet of results."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from visword.errors import MissingExtraError
from visword.options import check_count
from visword.plots.drawing import (
    MATCH_COLOUR,
    OUTLINE_COLOUR,
    draw_changes,
    draw_number,
    draw_outline,
    short_name,
)
from visword.plots.photos import Photo, photo_or_blank, stored_photo
from visword.plots.saving import rendered
from visword.plots.sheet import contact_sheet
from visword.search.results import verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from visword.index import Index
    from visword.search.results import Hit, Results

CELL_AREA = 400 * 300
MOST_HITS = 100
MOST_HITS_IN_A_NOTEBOOK = 20
MOST_OUTLINES_ON_THE_QUERY = 5


def results(results: Results, index: Index | None = None, *, columns: int = 5) -> Figure:
    """The query, its matches in green frames, and then, from a new row, the other hits, paler.

    With the `index`, an image that has no file is drawn from its stored thumbnail.
    """
    check_count("columns", columns)
    photos = [stored_photo(hit, index, CELL_AREA) for hit in results[:MOST_HITS]]
    return _sheet(results, _query_photo(results, index), photos, columns)


def notebook_picture(results: Results) -> bytes | None:
    """A PNG, unless matplotlib is absent or no hit has a file to show."""
    photos = [stored_photo(hit, None, CELL_AREA) for hit in results[:MOST_HITS_IN_A_NOTEBOOK]]
    if all(photo.pixels is None for photo in photos):
        return None
    try:
        return rendered(_sheet(results, _query_photo(results, None), photos, 5), "png")
    except MissingExtraError:
        return None


def _query_photo(results: Results, index: Index | None) -> Photo:
    photo = Photo(None) if results.image is None else photo_or_blank(results.image, CELL_AREA)
    if photo.pixels is None and index is not None and results.query and results.query in index:
        return stored_photo(index.get(results.query), index, CELL_AREA)
    return photo


def _sheet(results: Results, query: Photo, photos: Sequence[Photo], columns: int) -> Figure:
    shown = list(enumerate(results[: len(photos)], 1))
    matches = [(rank, hit) for rank, hit in shown if hit.match is not False]
    others = [(rank, hit) for rank, hit in shown if hit.match is False]
    gap = -(1 + len(matches)) % columns if others else 0
    cells = [*matches, *[None] * gap, *others]
    figure = contact_sheet(
        [query, *(cell and photos[cell[0] - 1] for cell in cells)],
        [f"query\n{short_name(results.query)}", *(_caption(*c) if c else "" for c in cells)],
        columns=columns,
        title=_title(results, len(photos)),
    )
    for axes, cell in zip(figure.axes[1:], cells, strict=True):
        if cell and cell[1].match:
            axes.spines[:].set(color=MATCH_COLOUR, linewidth=4)
            axes.texts[-1].set(color=MATCH_COLOUR, weight="bold")
            draw_outline(axes, cell[1].outline)
            draw_changes(axes, cell[1].changes)
        elif cell and cell[1].match is False:
            for image in axes.images:
                image.set_alpha(0.5)
    if query.pixels is not None:
        for rank, hit in matches[:MOST_OUTLINES_ON_THE_QUERY]:
            if hit.query_outline:
                draw_outline(figure.axes[0], hit.query_outline)
                size = np.array(query.region[2:])
                x, y = np.clip(hit.query_outline[0], 0.06 * size, 0.94 * size)
                draw_number(figure.axes[0], x, y, rank, OUTLINE_COLOUR)
    return figure


def _caption(rank: int, hit: Hit) -> str:
    evidence = f"{hit.inliers} inliers" if hit.match else f"score {hit.score:.5f}"
    return f"{rank}. {', '.join(filter(None, (verdict(hit), evidence)))}\n{short_name(hit.key)}"


def _title(results: Results, shown: int) -> str:
    if results.error or not results:
        return str(results.error or "no hits")
    found = len(results.matches)
    verdicts = "not verified" if results[0].match is None else f"{found or 'none'} matching"
    cut = f"; the first {shown} are shown" if shown < len(results) else ""
    return f"{len(results)} {'hit' if len(results) == 1 else 'hits'}, {verdicts}{cut}"
