"""`pairs`: the image pairs worth matching."""

import json
import sys
from collections.abc import Iterable
from typing import Annotated, BinaryIO

from typer import Option

from visword.cli import parameters as shared
from visword.cli.opening import open_index
from visword.cli.output import clear_of_the_bar, counted, say


def pairs(
    path: shared.IndexPath,
    k: shared.Count = 20,
    root: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Name images from here.  [default: their common folder]"),
    ] = None,
    output: Annotated[
        str | None, Option("-o", "--output", metavar="FILE", help="Write the list to this file.")
    ] = None,
    overwrite: shared.Overwrite = False,
    memory: shared.Memory = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """List the image pairs worth matching, for COLMAP or hloc.

    \b
    Examples:
      visword pairs photos.db --root photos/ -o pairs.txt
      visword pairs photos.db -k 5 | wc -l
    """
    from visword.outputs import replacing

    with open_index(path, readonly=True, memory=memory, scheduler=scheduler) as index:
        found = index.pairs(k, root=root)
        if output is None:
            count = _write_pairs(clear_of_the_bar(found), sys.stdout.buffer, as_json)
        else:
            with replacing(output, overwrite) as partial, partial.open("wb") as file:
                count = _write_pairs(found, file, as_json)
    say(counted(count, "pair"))


def _write_pairs(found: Iterable[tuple[str, str]], file: BinaryIO, as_json: bool) -> int:
    """In UTF-8 whatever the locale, because a program reads it. Names are always printable."""
    count = 0
    for pair in found:
        file.write(f"{json.dumps(pair) if as_json else ' '.join(pair)}\n".encode())
        count += 1
    return count
