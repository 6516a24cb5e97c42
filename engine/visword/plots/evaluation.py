"""Pictures of an evaluation: its worst failures, and the trials of a sweep."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from visword.evaluation.answers import is_file
from visword.evaluation.names import names_of
from visword.options import check_count
from visword.plots.drawing import MATCH_COLOUR, draw_outline, new_figure, short_name
from visword.plots.hits import CELL_AREA
from visword.plots.photos import Photo, photo_or_blank, stored_photo
from visword.plots.sheet import MOST_CELLS, contact_sheet

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from visword.evaluation.report import Evaluation, Failure
    from visword.index import Index
    from visword.tuning import Trial

WRONG_COLOUR = "#d62728"
CELLS_A_FAILURE = 3
PANELS_A_ROW = 3
TITLES = {
    "top1": "top-1",
    "map": "mAP",
    "matched": "matched",
    "false_matches": "false matches",
    "add_ms": "adding, ms an image",
    "search_ms": "a search, ms",
}


def failures(evaluation: Evaluation, index: Index, *, count: int = 12) -> Figure:
    """The worst failures, two a row. Each is the query, what it found, and a right answer."""
    check_count("count", count, 1, MOST_CELLS // CELLS_A_FAILURE)
    worst = evaluation.failures[:count]
    if not worst:
        return contact_sheet([None], title="no failures")
    cells = [cell for failure in worst for cell in _cells(failure, index)]
    photos, captions = zip(*cells, strict=True)
    title = f"the worst {len(worst)} of {len(evaluation.failures):,} failures"
    figure = contact_sheet(photos, captions, columns=2 * CELLS_A_FAILURE, title=title)
    for place, failure in enumerate(worst):
        query, found, answer = figure.axes[CELLS_A_FAILURE * place :][:CELLS_A_FAILURE]
        query.texts[-1].set(weight="bold")
        answer.spines[:].set(color=MATCH_COLOUR, linewidth=3)
        if failure.hit and failure.problem != "not matched":
            found.spines[:].set(color=WRONG_COLOUR, linewidth=3)
            draw_outline(found, failure.hit.outline)
    return figure


def _cells(failure: Failure, index: Index) -> list[tuple[Photo | None, str]]:
    cells = [
        (_named_photo(failure.query, index), f"{failure.problem}\n{short_name(failure.query)}")
    ]
    cells += [(None, ""), (None, "")]
    if hit := failure.hit:
        role = "called a match" if hit.match else "first hit"
        inliers = "" if hit.inliers is None else f", {hit.inliers} inliers"
        cells[1] = stored_photo(hit, index, CELL_AREA), f"{role}{inliers}\n{short_name(hit.key)}"
    if failure.relevant:
        shown = names_of(hit) if hit else []
        answer = min(failure.relevant, key=lambda name: name not in shown)
        cells[2] = _named_photo(answer, index), f"right answer\n{short_name(answer)}"
    return cells


def _named_photo(name: str, index: Index) -> Photo | None:
    if is_file(name):
        return photo_or_blank(name, CELL_AREA)
    return stored_photo(index.get(name), index, CELL_AREA) if name in index else Photo(None)


def trials(trials: Sequence[Trial]) -> Figure:
    """A panel for each measure: bars for one vocabulary, or else a line for each preset."""
    check_count("the number of trials", len(trials))
    measured = {
        name: title for name, title in TITLES.items() if getattr(trials[0], name) is not None
    }
    figure, panels = new_panels(list(measured.values()))
    for name, axes in zip(measured, panels, strict=True):
        if any(trial.trained for trial in trials):
            _draw_sizes(axes, trials, name)
        else:
            values = [getattr(trial, name) for trial in trials]
            axes.bar_label(axes.bar([trial.preset for trial in trials], values), fmt="{:.3g}")
            axes.margins(y=0.12)
    if any(trial.trained for trial in trials):
        panels[0].legend(title="★ the index's own words")
    return figure


def _draw_sizes(axes: Axes, trials: Sequence[Trial], name: str) -> None:
    lines: dict[str, list[tuple[int, float]]] = {}
    for trial in trials:
        if trial.trained:
            lines.setdefault(trial.preset, []).append((trial.words, getattr(trial, name)))
    draw_lines(axes, lines)
    colours = {line.get_label(): line.get_color() for line in axes.lines}
    for trial in trials:
        if not trial.trained:
            axes.plot(trial.words, getattr(trial, name), "*", color=colours[trial.preset], ms=12)


def new_panels(titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(len(titles) / PANELS_A_ROW)
    figure = new_figure(4 * PANELS_A_ROW, 3 * rows, layout="constrained")
    places = enumerate(titles, 1)
    return figure, [figure.add_subplot(rows, PANELS_A_ROW, i, title=title) for i, title in places]


def draw_lines(axes: Axes, lines: Mapping[str, Sequence[tuple[int, float]]]) -> None:
    """Each named line's points, against the number of words."""
    axes.set(xscale="log", xlabel="words")
    for name, points in lines.items():
        axes.plot(*zip(*sorted(points), strict=True), "o-", label=name)
