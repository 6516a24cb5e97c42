"""`list` and `forget`."""

import io
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from itertools import batched
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from visword.cli import parameters as shared
from visword.cli.opening import open_index, stored_prefix
from visword.cli.output import show, show_json, show_table
from visword.cli.where import parse_where

if TYPE_CHECKING:
    from visword.index import Index
    from visword_storage.catalogue.entries import Entry

ROWS_ALIGNED = 10_000  # at once, so that a long list starts without being read to its end


def list_entries(
    path: shared.IndexPath,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    dropped: Annotated[
        bool, Option("--dropped", help="List what sync has dropped or leaves out instead.")
    ] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV that add --manifest reads.")] = False,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the images of an index, in the order of their keys.

    \b
    Examples:
      visword list shop.db --where 'price>10'
      visword list shop.db --csv > catalogue.csv
      visword list photos.db --dropped
    """
    from visword.filtering.understanding import understood
    from visword.sources.listing import write_csv

    if as_csv and as_json:
        raise BadParameter("give either --csv or --json")
    if dropped and where:
        raise BadParameter("--dropped takes --prefix, but no --where")
    with open_index(path, readonly=True, scheduler=scheduler) as index:
        start = _dropped_prefix(index, prefix) if dropped else stored_prefix(index, prefix)
        matching = understood(index.backend, parse_where(where), start)

        def entries() -> Iterable[Entry]:
            return index.dropped(prefix=start) if dropped else index.backend.scan(matching)

        if as_csv:
            if isinstance(sys.stdout, io.TextIOWrapper):  # Excel needs the mark to expect UTF-8
                sys.stdout.reconfigure(encoding="utf-8", newline="")
            sys.stdout.write("\N{BYTE ORDER MARK}")
            write_csv(entries, sys.stdout)
        elif as_json:
            for entry in entries():
                show_json(asdict(entry))
        else:
            for some in batched(entries(), ROWS_ALIGNED, strict=False):
                _show_entries(some)


def forget(
    path: shared.IndexPath,
    names: Annotated[
        list[str] | None, Argument(metavar="KEY", help="Keys or paths; - reads a list.")
    ] = None,
    prefix: shared.Prefix = None,
    everything: Annotated[bool, Option("--all", help="Forget all of them.")] = False,
    timeout: shared.Timeout = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Forget the files that sync has dropped, or that were removed.

    If such a file is seen again, sync adds it as a new one, with no key or metadata of yours.

    \b
    Examples:
      visword forget photos.db --prefix photos/2019/
      visword forget photos.db --all
    """
    from visword.sources.names import file_key

    if sum(map(bool, (names, prefix, everything))) != 1:
        raise BadParameter("give either keys, a --prefix that is not empty, or --all")
    with open_index(path, timeout=timeout, scheduler=scheduler) as index:
        if names:
            typed = list(shared.with_standard_input(names))
            forgotten = index.forget([*typed, *map(file_key, typed)])
        else:
            forgotten = index.forget(prefix=_dropped_prefix(index, prefix) or "")
    if as_json:
        show_json({"forgotten": forgotten})
    else:
        show(f"{forgotten:,} forgotten")


def _dropped_prefix(index: Index, typed: str | None) -> str | None:
    return typed if index.dropped(prefix=typed) else stored_prefix(index, typed)


def _show_entries(entries: Iterable[Entry]) -> None:
    rows = [
        {
            "key": entry.key,
            "size": "{}x{}".format(*entry.size),
            "source": "" if entry.source in (None, entry.key, entry.parent) else entry.source,
            "metadata": json.dumps(entry.metadata, ensure_ascii=False) if entry.metadata else "",
            "note": "removed on purpose" if getattr(entry, "on_purpose", False) else "",
        }
        for entry in entries
    ]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    show_table([names, *([row[name] for name in names] for row in rows)])
