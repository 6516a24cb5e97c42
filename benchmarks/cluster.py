"""Adding and searching through two Dask workers, beside one index in one process."""

import argparse
import functools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.loopback import Cluster
from benchmarks.measuring import milliseconds, table
from visword import Index
from visword.cluster import ShardedIndex, connect, split

WORKERS, SHARDS = 2, 4
ROUNDS = 2
QUERIES = 60


def adding(photos: list[str], scratch: Path, scheduler: str) -> Iterator[dict]:
    """The three take turns on the same photos, each after a few that start its workers."""
    with (
        connect(scheduler) as client,
        Index.create(scratch / "one.db") as one,
        Index.create(scratch / "fed.db") as fed,
        ShardedIndex.create(scratch / "sharded", shards=SHARDS, scheduler=scheduler) as sharded,
    ):
        ways = {
            "one index, its own workers": one.add,
            "one index, two Dask workers": functools.partial(fed.add, executor=client),
            "four shards on two Dask workers": sharded.add,
        }
        totals = dict.fromkeys(ways, 0.0)
        for turn in range(ROUNDS):
            first, rest = np.split(photos[turn::ROUNDS], [8])
            for name in list(ways)[:: -1 if turn % 2 else 1]:
                ways[name](first.tolist())
                totals[name] += milliseconds(ways[name], rest.tolist())
    for name, total in totals.items():
        rate = 1000 * (len(photos) - 8 * ROUNDS) / total
        yield {"add": name, "images a second": rate, "share": next(iter(totals.values())) / total}


def searching(path: Path, photos: list[str], scratch: Path, scheduler: str) -> Iterator[dict]:
    """Medians, from extracted features. Each query goes to the three in turn."""
    split(path, scratch / "here", SHARDS)
    split(path, scratch / "there", SHARDS, scheduler=scheduler)
    with (
        Index.open(path, readonly=True) as one,
        ShardedIndex.open(scratch / "here") as here,
        ShardedIndex.open(scratch / "there", scheduler=scheduler) as there,
    ):
        indexes = {"one index": one, "shards in the process": here, "shards on workers": there}
        for index in indexes.values():
            index.warm()
        queries = [one.extract(photo) for photo in photos[:QUERIES]]
        for scoring, verify in (("signature", True), ("signature", False), ("tfidf", True)):
            options = {"scoring": scoring, "verify": verify}
            times = np.array(
                [[milliseconds(i.search, q, **options) for i in indexes.values()] for q in queries]
            )
            added = times[:, 2] - times[:, 0]
            yield {
                f"search of {len(one):,} images, ms": scoring + ("" if verify else ", unverified"),
                **dict(zip(indexes, np.median(times, axis=0).tolist(), strict=True)),
                "added": float(np.median(added)),
                "added, 95th percentile": float(np.percentile(added, 95)),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEGs")
    parser.add_argument("--images", type=int, default=600, help="how many of them to add")
    parser.add_argument("--index", type=Path, help="only search, in this index of the photos")
    given = parser.parse_args()
    photos = sorted(map(str, given.photos.glob("*.jpg")))[: given.images]
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), WORKERS) as cluster:
        scratch = Path(folder)
        if not given.index:
            print(table(list(adding(photos, scratch, cluster.address))), end="\n\n", flush=True)
        path = given.index or scratch / "one.db"
        print(table(list(searching(path, photos, scratch, cluster.address))))


if __name__ == "__main__":
    main()
