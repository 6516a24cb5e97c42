"""`duplicates`: listing groups, moving the spare files away, and undoing that."""

import shlex
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from visword.cli import parameters as shared
from visword.cli.opening import open_index, stored_prefix
from visword.cli.output import clear_of_the_bar, counted, in_units, say, show, show_json, table
from visword.cli.status import finish
from visword.cli.where import parse_where

if TYPE_CHECKING:
    from visword.collection.duplicates.groups import Group
    from visword.collection.duplicates.moving import MoveReport
    from visword.sources.names import Skipped

MOST_NAMED = 10  # of the pictures that could not be confirmed


def duplicates(
    path: shared.IndexPath,
    kind: Annotated[
        str,
        Option(
            metavar="NAME", help="copies, which are safe to delete; or edits or views, to review."
        ),
    ] = "copies",
    keep: Annotated[
        list[str] | None,
        Option(metavar="FOLDER", help="Of equally good copies, keep the one in here. Repeatable."),
    ] = None,
    mirror: Annotated[
        bool, Option("--mirror", help="Also find flipped copies. This reads every file again.")
    ] = False,
    confirm: Annotated[bool, Option(help="Compare the files, and not just their sketches.")] = True,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    move_to: Annotated[
        str | None, Option(metavar="FOLDER", help="Move the spare files there. None is deleted.")
    ] = None,
    undo: Annotated[
        str | None,
        Option(metavar="LIST", help="Move back the files of a list that --move-to wrote."),
    ] = None,
    memory: shared.Memory = None,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """List groups of copies, the one to keep first.

    Deleting all but the first of a group of copies loses nothing that a person could see. A pipe
    gets each group's keys, one a line, and then an empty line. With --json, a group is one line.

    \b
    Examples:
      visword duplicates photos.db
      visword duplicates photos.db --kind edits --mirror --json
      visword duplicates photos.db --keep albums/ --move-to spare/
      visword duplicates photos.db --undo spare/undo-20270105-214500.jsonl
    """
    if move_to is not None and (kind != "copies" or not confirm or undo is not None):
        raise BadParameter("it moves only confirmed copies", param_hint="--move-to")
    if "" in (move_to, undo):
        raise BadParameter("the path is empty")
    tests, readonly = parse_where(where), move_to is None and undo is None
    with open_index(
        path, readonly=readonly, memory=memory, timeout=timeout, scheduler=scheduler
    ) as index:
        if undo is not None:
            return _end_with_moves(index.undo_moves(undo), "moved back", as_json)
        scan = index.duplicates(
            kind=kind,  # type: ignore[arg-type]
            mirror=mirror,
            confirm=confirm,
            keep=keep or (),
            where=tests,
            prefix=stored_prefix(index, prefix),
        )
        groups = [_shown(group, as_json) for group in clear_of_the_bar(scan)]
        _summarize(groups, kind, confirm, scan.unconfirmed)
        if move_to is not None:
            report = index.move_spares(groups, move_to)
            if report.undo_list:
                command = ["visword", "duplicates", path, "--undo", report.undo_list]
                say(f"to undo: {shlex.join(command)}")
            _end_with_moves(report, "moved", as_json)


def _shown(group: Group, as_json: bool) -> Group:
    if as_json:
        show_json(group.to_dict())
        return group
    rows = [
        (
            m.relation,
            "{} x {}".format(*m.size),
            in_units(m.file_bytes) if m.file_bytes else "",
            m.key,
        )
        for m in group.members
    ]
    if sys.stdout.isatty():
        _each(show, table(rows, "<>>"))
    else:
        _each(say, table(rows, "<>>"))
        _each(show, group)
    return group


def _each(write: Callable[[str], None], lines: Iterable[str]) -> None:
    for line in (*lines, ""):
        write(line)


def _summarize(
    groups: Sequence[Group], kind: str, confirm: bool, unconfirmed: Sequence[Skipped]
) -> None:
    for picture in unconfirmed[:MOST_NAMED]:
        say(f"left out {picture.key}: {picture.reason}")
    summary = f"{counted(len(groups), 'group')} of {kind}"
    if kind == "copies" and groups:
        spares = counted(sum(len(group) - 1 for group in groups), "spare file")
        summary += f"; {spares} could free {in_units(sum(group.spare_bytes for group in groups))}"
    if unconfirmed:
        summary += f"; {counted(len(unconfirmed), 'picture')} left out, as not confirmed"
    say(summary)
    if kind != "copies":
        say("these are different pictures, to review and not to delete")
    elif not confirm:
        say("not confirmed: judged by sketches, which miss small differences such as one digit")


def _end_with_moves(report: MoveReport, verb: str, as_json: bool) -> None:
    for file in report.skipped:
        say(f"not {verb}: {file.key}: {file.reason}")
    if as_json:
        show_json(asdict(report))
    say(f"{counted(report.moved, 'file')} {verb}, {in_units(report.moved_bytes)}")
    finish(report.moved, len(report.skipped))
