"""Progress of long jobs: drawn on standard error, or told to the caller's function."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from visword.errors import OptionError

# It gets the number done, and the total if that is known. If it raises, the job stops.
type Watcher = Callable[[int, int | None], object]
# What a public call takes: a function, or whether to draw a bar. None: if a person is watching.
type Progress = Watcher | bool | None
type Advance = Callable[[int], None]


def shows_progress(progress: Progress) -> bool:
    if progress is None:
        return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules
    if not callable(progress) and progress not in (True, False):
        raise OptionError(f"progress must be a function, True, False or None, not {progress!r}")
    return callable(progress) or bool(progress)


def progress_bar(
    label: str, total: int | None, progress: Progress, transient: bool = False
) -> AbstractContextManager[Advance]:
    """Yield a function that counts finished steps.

    A `transient` stage only tidies up after a job, so a watcher, which counts the job's own
    items, does not hear of it.
    """
    if callable(progress):
        return nullcontext(_ignore if transient else _counter(progress, total))
    return _drawn(label, total, transient) if shows_progress(progress) else nullcontext(_ignore)


def _ignore(steps: int) -> None:
    pass


def _counter(watcher: Watcher, total: int | None) -> Advance:
    done, lock = 0, threading.Lock()

    def advance(steps: int) -> None:
        nonlocal done
        with lock:
            done += int(steps)
            watcher(done, total)

    return advance


@contextmanager
def _drawn(label: str, total: int | None, transient: bool) -> Iterator[Advance]:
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
