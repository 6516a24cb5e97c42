"""`search` and `compare`."""

import sys
from collections.abc import Iterator, Sequence
from copy import replace
from itertools import chain
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Exit, Option

from visword.cli import parameters as shared
from visword.cli.opening import open_index, stored_key, stored_prefix
from visword.cli.output import say, show, show_json, show_table
from visword.cli.reports import corners, show_hits
from visword.cli.status import Status, finish
from visword.cli.where import parse_where
from visword.errors import ImageError, OptionError, UnknownKeyError
from visword.search.results import verdict

if TYPE_CHECKING:
    from visword.index import Index
    from visword.search.options import SearchArguments
    from visword.search.results import Results

LEAST_QUERIES_FOR_A_CACHE = 8  # fewer share too few posting lists to repay keeping them


def search(
    path: shared.IndexPath,
    paths: Annotated[
        list[str] | None,
        Argument(metavar="IMAGE", help="Query images, or folders of them; - reads a list."),
    ] = None,
    keys: Annotated[
        list[str] | None,
        Option("--key", metavar="KEY", help="Search with a stored image. Repeatable."),
    ] = None,
    k: shared.Count = 10,
    scoring: shared.Scoring = "signature",
    verify: shared.Verify = True,
    confirm: Annotated[
        bool, Option(help="Judge would-be copies by their files, not by their sketches.")
    ] = True,
    region: shared.Region = None,
    mirror: shared.Mirror = False,
    expand: shared.Expand = None,
    detail: shared.Detail = None,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    group_by: shared.GroupBy = None,
    matches: Annotated[
        bool, Option("--matches", help="Print only the matches, and the queries that have one.")
    ] = False,
    unmatched: Annotated[
        bool, Option("--unmatched", help="Print only the queries that have no match, one a line.")
    ] = False,
    require_match: Annotated[
        bool, Option("--require-match", help="End with status 4 if a query has no match.")
    ] = False,
    memory: shared.Memory = None,
    scheduler: shared.Scheduler = None,
    partial: shared.Partial = False,
    as_json: shared.AsJson = False,
) -> None:
    """Find the images that show the same thing as a query.

    With --json, each query gets one line.

    \b
    Examples:
      visword search photos.db query.jpg
      visword search photos.db query.jpg --region 120,80,300,200 --mirror
      visword search shop.db queries/ -k 3 --where brand=acme --where 'year>=1900' --json
      visword search shop.db --key sku-17
      visword search shop.db uploads/ --unmatched
    """
    if not paths and not keys:
        raise BadParameter("give the index and then the images to search for, or --key")
    if matches and unmatched:
        raise BadParameter("--matches and --unmatched exclude each other")
    if (matches or unmatched or require_match) and not verify:
        raise BadParameter("only a search that verifies has matches; leave out --no-verify")
    options: SearchArguments = {
        "scoring": scoring,
        "verify": verify,
        "confirm": confirm,
        "region": shared.parse_region(region),
        "mirror": mirror,
        "expand": expand,
        "detail": detail,
        "where": parse_where(where),
        "group_by": group_by,
    }

    from visword.features.batch import each_image

    images = list(each_image(shared.with_standard_input(paths or ()), urls=False))
    queries = len(images) + len(keys or ())
    budget = 0 if memory is None and queries < LEAST_QUERIES_FOR_A_CACHE else memory
    with open_index(
        path, readonly=True, memory=budget, scheduler=scheduler, partial=partial
    ) as index:
        if not queries:
            raise ImageError("found no image to search for")
        options["prefix"] = stored_prefix(index, prefix)
        # On a terminal, the results themselves show the progress.
        progress = False if queries == 1 or sys.stdout.isatty() else None
        found = chain(
            index.search_stream(images, k, progress=progress, **options),
            _search_keys(index, keys or (), k, options),
        )
        failed = incomplete = without_match = 0
        for results in found:
            _say_faults(results)
            if unmatched:
                _show_unmatched(results, as_json)
            elif not matches:
                _show_results(results, as_json, headed=queries > 1)
            elif results.matches:
                only = replace(results, hits=tuple(results.matches))
                _show_results(only, as_json, headed=queries > 1)
            without_match += not results.matches
            failed += results.error is not None
            incomplete += bool(results.missing_shards)
    finish(queries - failed, failed + incomplete)
    if require_match and without_match:
        raise Exit(Status.NO_MATCH)


def _search_keys(
    index: Index, keys: Sequence[str], k: int, options: SearchArguments
) -> Iterator[Results]:
    from visword.search.results import Results

    for key in keys:
        try:
            yield index.search_key(stored_key(index, key), k, **options)
        except (UnknownKeyError, ImageError, OptionError) as error:
            yield Results(query=key, error=error)


def _say_faults(results: Results) -> None:
    if results.error:
        say(f"visword: {results.query}: {results.error}")
    if results.missing_shards:
        say(f"visword: {results.query}: searched without {', '.join(results.missing_shards)}")


def _show_unmatched(results: Results, as_json: bool) -> None:
    """A query that failed, or that missed a shard, is not known to have no match."""
    if results.matches or results.error or results.missing_shards:
        return
    if as_json:
        show_json(results.to_dict())
    else:
        show(str(results.query))


def _show_results(results: Results, as_json: bool, headed: bool) -> None:
    if as_json:
        show_json(results.to_dict())
    elif not results.error:
        if headed:
            show(str(results.query))
        show_hits(results)
        if headed:
            show()


def compare(
    query: Annotated[str, Argument(metavar="QUERY", help="The image to look for.")],
    other: Annotated[str, Argument(metavar="OTHER", help="The image to look in.")],
    region: shared.Region = None,
    mirror: shared.Mirror = False,
    preset: shared.Preset = "default",
    vocabulary: shared.VocabularyPath = None,
    as_json: shared.AsJson = False,
) -> None:
    """Say whether two images show the same thing, and where.

    \b
    Examples:
      visword compare query.jpg one.jpg
      visword compare logo.png poster.jpg --mirror --json
    """
    from visword.search import explanation

    hit = explanation.compare(
        shared.readable_image(query),
        shared.readable_image(other),
        region=shared.parse_region(region),
        mirror=mirror,
        vocabulary=vocabulary,
        preset="default" if preset is None else preset,
    )
    if as_json:
        show_json(hit.to_dict())
        return
    rows = [("verdict", verdict(hit)), ("score", f"{hit.score:.5f}"), ("inliers", str(hit.inliers))]
    if hit.outline and hit.query_outline:
        rows += [("query in other", corners(hit.outline))]
        rows += [("other in query", corners(hit.query_outline))]
    rows += [("changed in other", ",".join(map(str, box))) for box in hit.changes or ()]
    show_table(rows)
