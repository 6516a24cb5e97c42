"""Arguments and options that several commands share.

Paths are strings: a `Path` would turn an empty argument into the working folder, and break URLs.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated

from typer import Argument, Option

IndexPath = Annotated[str, Argument(metavar="INDEX", help="The index file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="The most memory for cached postings, such as 2GB.")
]


def with_standard_input(paths: Iterable[str]) -> Iterator[str]:
    """The paths, with those on standard input in place of "-"."""
    from visword.images.manifest import read_path_list

    for path in paths:
        yield from read_path_list(sys.stdin.buffer) if path == "-" else [path]
