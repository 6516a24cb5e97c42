"""Progress of long jobs, drawn on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

type Advance = Callable[[int], None]


def shows_progress(show: bool | None) -> bool:
    """None means: if a person is watching."""
    if show is None:
        return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    return show


@contextmanager
def progress_bar(
    label: str, total: int | None, show: bool | None, transient: bool = False
) -> Iterator[Advance]:
    """Yield a function that counts finished steps."""
    if not shows_progress(show):
        yield lambda steps: None
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]:,.1f}/s"),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    # A notebook draws a terminal's bar too, where Rich's own kind would need ipywidgets.
    in_notebook = "ipykernel" in sys.modules
    console = Console(stderr=True, force_jupyter=False, force_terminal=in_notebook or None)
    with progress.Progress(
        *columns, console=console, transient=transient, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total, rate=0.0)
        yield lambda steps: bar.update(task, advance=steps, rate=bar.tasks[0].speed or 0.0)
