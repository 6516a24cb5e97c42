"""`plot` and its subcommands."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from visword.cli import parameters as shared
from visword.cli.opening import open_index, stored_key, stored_prefix
from visword.cli.output import show
from visword.cli.where import parse_where
from visword.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Query = Annotated[str, Argument(metavar="QUERY", help="The query image.")]
Output = Annotated[
    str, Option("-o", "--output", metavar="FILE", help="The picture to write: PNG, JPEG, SVG, PDF.")
]

plot = Typer(no_args_is_help=True, rich_markup_mode=None)


@plot.callback()
def pictures() -> None:
    """Draw results, matched features, keypoints and words.

    \b
    Examples:
      visword plot results photos.db query.jpg -o results.png
      visword plot matches query.jpg one.jpg -o matches.png
    """


@plot.command()
def results(
    path: shared.IndexPath,
    query: Query,
    output: Output,
    k: shared.Count = 10,
    scoring: shared.Scoring = "signature",
    verify: shared.Verify = True,
    region: shared.Region = None,
    mirror: shared.Mirror = False,
    expand: shared.Expand = None,
    detail: shared.Detail = None,
    where: shared.Where = None,
    prefix: shared.Prefix = None,
    group_by: shared.GroupBy = None,
    overwrite: shared.Overwrite = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """A sheet of a search's hits, with the matches outlined.

    \b
    Examples:
      visword plot results photos.db query.jpg -o results.png
    """
    from visword import plots

    with (
        _saving(output, overwrite) as save,
        open_index(path, readonly=True, memory=0, scheduler=scheduler) as index,
    ):
        found = index.search(
            shared.readable_image(query),
            k,
            scoring=scoring,
            verify=verify,
            region=shared.parse_region(region),
            mirror=mirror,
            expand=expand,
            detail=detail,
            where=parse_where(where),
            prefix=stored_prefix(index, prefix),
            group_by=group_by,
        )
        save(plots.results(found, index))


@plot.command()
def matches(
    query: Query,
    other: Annotated[str, Argument(metavar="OTHER", help="An image, or with --index a key.")],
    output: Output,
    path: Annotated[
        str | None, Option("--index", metavar="INDEX", help="Use this index's stored features.")
    ] = None,
    region: shared.Region = None,
    mirror: shared.Mirror = False,
    overwrite: shared.Overwrite = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """Two images side by side, with their matched features.

    \b
    Examples:
      visword plot matches query.jpg one.jpg -o matches.png
      visword plot matches query.jpg sku-17 --index shop.db -o matches.png
    """
    from visword import plots

    with (
        _saving(output, overwrite) as save,
        nullcontext()
        if path is None
        else open_index(path, readonly=True, memory=0, scheduler=scheduler) as index,
    ):
        query, box = shared.readable_image(query), shared.parse_region(region)
        other = shared.readable_image(other) if index is None else stored_key(index, other)
        save(plots.matches(query, other, index=index, region=box, mirror=mirror))


@plot.command()
def keypoints(
    image: Annotated[str, Argument(metavar="IMAGE", help="The image.")],
    output: Output,
    features: shared.FeatureKind = "sift",
    overwrite: shared.Overwrite = False,
) -> None:
    """An image's keypoints, with their scale and angle.

    \b
    Examples:
      visword plot keypoints one.jpg -o keypoints.png
    """
    from visword import extract, plots

    with _saving(output, overwrite) as save:
        save(plots.keypoints(image, extract(shared.readable_image(image), features)))


@plot.command()
def word(
    path: shared.IndexPath,
    number: Annotated[int, Argument(metavar="WORD", help="The word's number.")],
    output: Output,
    count: Annotated[int, Option(metavar="N", help="The most patches.")] = 40,
    overwrite: shared.Overwrite = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """The patches of indexed images that make up one word.

    \b
    Examples:
      visword plot word photos.db 4711 -o word.png
    """
    from visword import plots

    with (
        _saving(output, overwrite) as save,
        open_index(path, readonly=True, memory=0, scheduler=scheduler) as index,
    ):
        save(plots.word(index, number, count=count))


@plot.command()
def words(
    path: shared.IndexPath,
    query: Query,
    output: Output,
    key: Annotated[
        str | None, Argument(metavar="KEY", help="The hit to explain; by default the best.")
    ] = None,
    count: Annotated[int, Option(metavar="N", help="The most words.")] = 10,
    region: shared.Region = None,
    mirror: shared.Mirror = False,
    overwrite: shared.Overwrite = False,
    scheduler: shared.Scheduler = None,
) -> None:
    """The words that contributed most to a hit.

    \b
    Examples:
      visword plot words photos.db query.jpg -o words.png
      visword plot words shop.db query.jpg sku-17 -o words.png
    """
    from visword import plots

    with (
        _saving(output, overwrite) as save,
        open_index(path, readonly=True, memory=0, scheduler=scheduler) as index,
    ):
        query, box = shared.readable_image(query), shared.parse_region(region)
        if key is None:
            if not (best := index.search(query, 1, region=box, mirror=mirror)):
                raise OptionError(f"{query} has no hit to explain")
            key = best[0].key
        key = stored_key(index, key)
        save(plots.words(index, query, key, count=count, region=box, mirror=mirror))


@contextmanager
def _saving(output: str, overwrite: bool) -> Iterator[Callable[[Figure], None]]:
    """Refuse an output that cannot be written before any work is done."""
    from visword.outputs import check_free
    from visword.plots.saving import format_of, save

    format_of(output)
    check_free(output, overwrite)
    yield lambda figure: save(figure, output, overwrite=overwrite)
    show(output)
