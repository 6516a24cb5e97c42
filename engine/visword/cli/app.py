"""The list of commands, and what surrounds each run: streams, messages and the exit status."""

import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from visword import __version__
from visword.cli import (
    adding,
    changing,
    collection,
    demo,
    duplicates,
    evaluating,
    listing,
    plotting,
    recognition,
    searching,
    serve,
    shard,
    training,
    upkeep,
)
from visword.cli.output import say, show
from visword.cli.status import Status
from visword.errors import ViswordError
from visword.text import plain


class _Commands(TyperGroup):
    """Turns what a user can cause into one line and a status. Only a bug gets a traceback."""

    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(Status.PIPE_CLOSED) from None
        except KeyboardInterrupt:
            say("visword: interrupted")
            raise typer.Exit(Status.INTERRUPTED) from None
        except (ViswordError, OSError, MemoryError) as error:
            say(f"visword: {str(error) or 'there is not enough memory'}")
            raise typer.Exit(Status.FAILURE) from None
        except typer.TyperException as error:  # usage errors quote the arguments
            error.message = plain(error.message)
            raise


# Without Rich's formatting, help is plain text and appears in a third of the time.
app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"visword {__version__}")
        raise typer.Exit


@app.callback()
def visword(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Find the same object, cover, painting or place among millions of images.

    \b
    Examples:
      visword add photos.db photos/
      visword search photos.db query.jpg
      visword search --help
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and return its exit status."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with _logging_to_standard_error():
            typer.main.get_command(app).main(arguments, "visword")
    except SystemExit as end:
        return int(end.code or 0)
    return Status.SUCCESS


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def _logging_to_standard_error() -> Iterator[None]:
    log, handler = logging.getLogger("visword"), _Messages()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _discard_output() -> None:
    """Python flushes standard output again as it exits, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


# In the order in which --help lists them.
app.command()(demo.demo)
app.command()(adding.create)
app.command()(adding.add)
app.command()(searching.search)
app.command()(searching.compare)
app.command("list")(listing.list_entries)
app.command()(changing.remove)
app.command()(changing.sync)
app.command()(listing.forget)
app.command()(changing.rebuild)
app.command()(serve.serve)
app.command()(duplicates.duplicates)
app.command()(collection.pairs)
app.command()(evaluating.evaluate)
app.command()(evaluating.sweep)
app.command()(upkeep.info)
app.command()(upkeep.check)
app.command()(upkeep.compact)
app.command()(upkeep.backup)
app.command()(upkeep.restore)
app.command()(shard.shard)
app.command()(shard.add_shard)
app.command()(shard.merge)
app.command()(training.train)
app.command()(recognition.themes)
app.add_typer(recognition.classify, name="classify")
app.add_typer(plotting.plot, name="plot")
