"""`shard`, `add-shard` and `merge`, none of which extracts anything."""

from typing import Annotated

from typer import Argument, Option

from visword.cli import parameters as shared
from visword.cli.opening import open_index
from visword.cli.output import counted, show, show_json
from visword.cli.reports import end_with_report
from visword.errors import OptionError


def shard(
    path: shared.IndexPath,
    folder: Annotated[str, Argument(metavar="FOLDER", help="A new or empty folder.")],
    shards: Annotated[int, Option(metavar="N", help="The number of shards.")],
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Copy an index into a sharded one.

    Every command takes FOLDER as its index. With --scheduler, the shards are made on the workers'
    disks. An interrupted run resumes when it is repeated.

    \b
    Examples:
      visword shard photos.db sharded --shards 4
    """
    from visword.cluster import split

    with open_index(path, readonly=True, scheduler=scheduler) as index:
        images = split(index, folder, shards, scheduler=scheduler)
    if as_json:
        show_json({"path": folder, "images": images, "shards": shards})
    else:
        show(f"{counted(images, 'image')} in {counted(shards, 'shard')}")


def add_shard(
    folder: Annotated[str, Argument(metavar="FOLDER", help="A sharded index.")],
    shards: Annotated[
        int | None, Option(metavar="N", help="How many there will be.  [default: one more]")
    ] = None,
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Give a sharded index more shards.

    Searches go on while images move, and writers wait. An interrupted run resumes when it is
    repeated.

    \b
    Examples:
      visword shard photos.db growing --shards 2
      visword add-shard growing
      visword add-shard growing --shards 5
    """
    from visword.cluster import ShardedIndex

    with open_index(folder, scheduler=scheduler) as index:
        if not isinstance(index, ShardedIndex):
            raise OptionError(f"{index.path} is one file; split it with visword shard")
        moved, count = index.grow(shards), len(index.shards())
    if as_json:
        show_json({"shards": count, "moved": moved})
    else:
        show(f"{counted(count, 'shard')}, {counted(moved, 'image')} moved")


def merge(
    path: Annotated[str, Argument(metavar="INDEX", help="The index to add to, or to create.")],
    sources: Annotated[
        list[str], Argument(metavar="SOURCE", help="Indexes with the same vocabulary.")
    ],
    scheduler: shared.Scheduler = None,
    as_json: shared.AsJson = False,
) -> None:
    """Add the images of other indexes to an index.

    Any of them may be sharded. The sources do not change. Where keys repeat, the last one wins.

    \b
    Examples:
      visword add one.db one.jpg
      visword merge all.db photos.db one.db
    """
    from visword import cluster

    end_with_report(cluster.merge(path, sources, scheduler=scheduler), as_json)
