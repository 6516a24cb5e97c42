"""`evaluate` and `sweep`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visword import choices
from visword.cli import parameters as shared
from visword.cli.opening import open_index, stored_prefix
from visword.cli.output import say, show, show_json, show_rows, show_table
from visword.cli.status import finish
from visword.cli.where import parse_where
from visword.errors import require

if TYPE_CHECKING:
    from visword.evaluation.report import Evaluation, Failure
    from visword.tuning import Trial

FAILURES_SHOWN = 10

Answers = Annotated[
    str,
    Argument(
        metavar="ANSWERS",
        help="A CSV file of query,relevant rows, or a folder with a folder for each object.",
    ),
]


def evaluate(
    path: shared.IndexPath,
    answers: Answers,
    sheet: Annotated[
        str | None, Option(metavar="FILE", help="Draw the worst failures in this picture.")
    ] = None,
    k: shared.Count = 100,
    scoring: shared.Scoring = "signature",
    verify: shared.Verify = True,
    mirror: shared.Mirror = False,
    expand: shared.Expand = None,
    detail: shared.Detail = None,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    overwrite: shared.Overwrite = False,
    memory: shared.Memory = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Measure an index on queries whose right answers you know.

    A row with an empty answer says that nothing should match.

    \b
    Examples:
      visword evaluate shop.db answers.csv --sheet worst.png
      visword evaluate photos.db objects/ --mirror --json
    """
    _check_picture(sheet, overwrite)
    with open_index(path, readonly=True, memory=memory, scheduler=scheduler) as index:
        found = index.evaluate(
            answers,
            k,
            scoring=scoring,
            verify=verify,
            mirror=mirror,
            expand=expand,
            detail=detail,
            where=parse_where(where),
            prefix=stored_prefix(index, prefix),
        )
        unreadable = [failure for failure in found.failures if failure.error]
        for failure in unreadable:
            say(f"visword: {failure.query}: {failure.error}")
        if as_json:
            show_json(found.to_dict())
        else:
            _show_evaluation(found)
        if sheet is not None:
            from visword import plots

            plots.save(plots.failures(found, index), sheet, overwrite=overwrite)
    finish(found.queries - len(unreadable), len(unreadable))


def _show_evaluation(found: Evaluation) -> None:
    rows = {"queries": f"{found.queries:,}", **_measures(found)}
    rows["failures"] = f"{len(found.failures):,}"
    show_table(((name, value) for name, value in rows.items() if value), "<>")
    if found.failures:
        show()
        worst = map(_failure_cells, found.failures[:FAILURES_SHOWN])
        show_table([("problem", "rank", "query", "found"), *worst], "<>")
    if len(found.failures) > FAILURES_SHOWN:
        show(f"and {len(found.failures) - FAILURES_SHOWN:,} more, which --json lists")


def _measures(found: Evaluation | Trial) -> dict[str, str]:
    """Those that do not apply are empty."""
    shares = {"top-1": found.top1, "mAP": found.map, "matched": found.matched}
    cells = {name: "" if share is None else f"{share:.3f}" for name, share in shares.items()}
    false = found.false_matches
    return cells | {"false matches": "" if false is None else f"{false:,}"}


def _failure_cells(failure: Failure) -> tuple[object, ...]:
    found = failure.hit.key if failure.hit else ""
    return failure.problem, failure.rank or "", failure.query, found


def sweep(
    path: shared.IndexPath,
    answers: Answers,
    presets: Annotated[
        list[choices.Preset] | None,
        Option(
            "--preset",
            parser=str,
            metavar="NAME",
            help="A preset to try. Repeatable.  [default: fast, default and accurate]",
        ),
    ] = None,
    words: Annotated[
        list[int] | None,
        Option(metavar="N", help="Also try a new vocabulary of this size. Repeatable."),
    ] = None,
    training: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="Train on these images.  [default: those of the index]"),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the measures in this picture.")
    ] = None,
    scoring: shared.Scoring = "signature",
    verify: shared.Verify = True,
    mirror: shared.Mirror = False,
    overwrite: shared.Overwrite = False,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Compare presets and vocabulary sizes on your own images.

    Each trial rebuilds the index in a temporary folder, and evaluates it. The index itself is
    not changed.

    \b
    Examples:
      visword sweep shop.db answers.csv
      visword sweep shop.db answers.csv --preset default --words 1000 --words 10000 --plot s.png
    """
    from visword import tuning

    _check_picture(plot, overwrite)
    with open_index(path, readonly=True, scheduler=scheduler) as index:
        trials = tuning.sweep(
            index,
            answers,
            presets=presets or tuning.USUAL_PRESETS,
            words=words or (),
            training=training or None,
            scoring=scoring,
            verify=verify,
            mirror=mirror,
        )
    if as_json:
        for trial in trials:
            show_json(asdict(trial))
    else:
        show_rows([_trial_cells(trial) for trial in trials], text=("preset", "vocabulary"))
    if plot is not None:
        from visword import plots

        plots.save(plots.trials(trials), plot, overwrite=overwrite)


def _trial_cells(trial: Trial) -> dict[str, str]:
    return {
        "preset": trial.preset,
        "vocabulary": "trained" if trial.trained else "the index's",
        "words": f"{trial.words:,}",
        **_measures(trial),
        "add ms": f"{trial.add_ms:,.1f}",
        "search ms": "" if trial.search_ms is None else f"{trial.search_ms:,.1f}",
        "kB an image": f"{trial.bytes_per_image / 1000:,.1f}",
    }


def _check_picture(path: str | None, overwrite: bool) -> None:
    """Before the long work, whatever would keep its picture from being written."""
    if path is not None:
        from visword.outputs import check_free
        from visword.plots.saving import format_of

        format_of(path)
        check_free(path, overwrite)
        require("matplotlib", "plots")
