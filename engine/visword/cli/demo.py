"""`demo`: a real index and search, over the photos that scikit-image ships."""

import os
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from visword.cli import parameters as shared
from visword.cli.output import counted, say, show, show_json
from visword.cli.reports import corners
from visword.errors import OutputError
from visword.search.results import verdict

if TYPE_CHECKING:
    from visword.search.results import Results


def demo(
    folder: Annotated[
        str | None,
        Argument(metavar="FOLDER", help="A new or empty folder in which to keep the files."),
    ] = None,
    as_json: shared.AsJson = False,
) -> None:
    """Index a dozen photos and search them.

    The photos come with scikit-image, so nothing is downloaded.

    \b
    Examples:
      visword demo
      visword demo playground/
    """
    import shlex
    import tempfile
    from pathlib import Path

    from visword.cli.demo_photos import QUERIES, write_photos
    from visword.index import Index

    if folder is not None and os.path.lexists(folder) and os.listdir(folder):
        raise OutputError(f"{folder} is not empty; choose a new folder")
    with tempfile.TemporaryDirectory() if folder is None else nullcontext(folder) as home:
        photos, queries, path = (Path(home, name) for name in ("photos", "queries", "photos.db"))
        write_photos(photos, queries)
        with Index.create(path) as index:
            say(f"Indexed {counted(index.add(photos).added, 'photo')}.")
            for name, story in QUERIES.items():
                results = index.search(queries / name)
                if as_json:
                    show_json(results.to_dict())
                else:
                    _tell(f"{name}: {story}", results)
    if folder is None:
        say("Next: visword add photos.db FOLDER, then visword search photos.db IMAGE")
    else:
        say(f"Next: {shlex.join(['visword', 'search', str(path), str(queries)])}")


def _tell(heading: str, results: Results) -> None:
    show()
    show(heading)
    for hit in results.matches:
        show(f"  {verdict(hit)}: {os.path.basename(hit.key)}, with {hit.inliers} features in place")
        if hit.query_outline:
            show(f"  its corners in the query: {corners(hit.query_outline)}")
    if not results.matches:
        show("  no match")
