"""Arguments and options that several commands share.

Paths are strings: a `Path` would turn an empty argument into the working folder, and break URLs.
Choices have `parser=str`, so that the library checks them, as it does for any caller.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated

from typer import Argument, BadParameter, Option

from visword import choices
from visword.errors import ImageError

IndexPath = Annotated[str, Argument(metavar="INDEX", help="The index file, or a folder of shards.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]
Memory = Annotated[
    str | None, Option(metavar="SIZE", help="The most memory for cached postings, such as 2GB.")
]
Timeout = Annotated[
    float | None,
    Option(metavar="SECONDS", help="How long to wait for another writer.  [default: 30]"),
]
Scheduler = Annotated[
    str | None,
    Option(
        envvar="VISWORD_SCHEDULER", metavar="ADDRESS", help="A Dask scheduler: tcp://HOST:PORT."
    ),
]
Partial = Annotated[
    bool, Option("--partial", help="Search on without lost shards, and name them in the results.")
]
Preset = Annotated[
    choices.Preset | None,
    Option(parser=str, metavar="NAME", help="fast, default, accurate, detailed or learned."),
]
VocabularyPath = Annotated[
    str | None, Option("--vocabulary", metavar="FILE", help="A vocabulary that train wrote.")
]
FeatureKind = Annotated[
    choices.FeatureKind,
    Option("--features", parser=str, metavar="NAME", help="The extractor, such as sift or orb."),
]

Count = Annotated[int, Option("-k", "--k", metavar="N", help="The most hits for each image.")]
Scoring = Annotated[choices.Scoring, Option(parser=str, metavar="NAME", help="signature or tfidf.")]
Verify = Annotated[bool, Option(help="Check geometry, which gives verdicts and outlines.")]
Region = Annotated[
    str | None, Option(metavar="X,Y,W,H", help="Use only this part of the query, in pixels.")
]
Mirror = Annotated[bool, Option("--mirror", help="Also find flipped images.")]
Expand = Annotated[
    bool | None, Option(help="Search again with what matched.  [default: as the preset says]")
]
Detail = Annotated[
    bool | None,
    Option(help="Look again at more pixels.  [default: if much of a large query is unmatched]"),
]
Where = Annotated[
    list[str] | None,
    Option(metavar="TEST", help="Test metadata: brand=acme, 'year>=1900' or JSON. Repeatable."),
]
Prefix = Annotated[
    str | None, Option(metavar="TEXT", help="Only keys that start so, or are in this folder/.")
]
GroupBy = Annotated[
    str | None, Option(metavar="FIELD", help="Give one hit for each value of this metadata field.")
]


def parse_region(typed: str | None) -> tuple[float, float, float, float] | None:
    if typed is None:
        return None
    try:
        x, y, width, height = map(float, typed.replace(",", " ").split())
    except ValueError:
        message = f"expected X,Y,WIDTH,HEIGHT such as 120,80,300,200, not {typed!r}"
        raise BadParameter(message, param_hint="--region") from None
    return x, y, width, height


def with_standard_input(paths: Iterable[str]) -> Iterator[str]:
    """The paths, with those on standard input in place of "-"."""
    from visword.sources.manifest import read_path_list

    for path in paths:
        yield from read_path_list(sys.stdin.buffer) if path == "-" else [path]


def readable_image(path: str) -> str:
    """The path, if its header is an image's. Of several arguments, this names the one at fault."""
    from visword.images.opening import opened

    try:
        with opened(path):
            return path
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error
