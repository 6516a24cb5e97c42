"""Accuracy on the mixed benchmark: objects, holiday scenes, covers and buildings in one index.

Pictures are added and searched for as files, so that their colours count. Peers get the features.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from benchmarks import datasets, peers
from benchmarks.datasets import Dataset
from benchmarks.measuring import arguments, median_ms, table
from benchmarks.shelf import Shelf
from visword import Index
from visword.presets import PRESETS

METHODS: dict[str, dict[str, Any]] = {
    "preset": {},
    "tfidf": {"scoring": "tfidf", "verify": False},
    "unverified": {"verify": False},
    "verified": {"expand": False},
    "expanded": {"expand": True},
}


def scores(dataset: Dataset, ranked: Mapping[str, Sequence[str]]) -> dict[str, float]:
    return {task.name: task.score(ranked[q.image] for q in task.queries) for task in dataset.tasks}


def rankings(index: Index, dataset: Dataset, **options: Any) -> dict[str, list[str]]:
    ranked = {}
    for task in dataset.tasks:
        images = [query.image for query in task.queries]
        k = task.depth + max(len(query.ignored) for query in task.queries)
        for image, results in zip(images, index.search_many(images, k, **options), strict=True):
            ranked[image] = [hit.key for hit in results]
    return ranked


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=["preset"])
    parser.add_argument("--peers", nargs="*", choices=peers.RANKERS, default=[])
    given = parser.parse_args()

    dataset = datasets.mixed(given.data)
    shelf = Shelf(given.work, PRESETS[given.preset].extraction)
    timed = [query.image for task in dataset.tasks for query in task.queries[::20]]
    rows = []
    path = given.work / f"mixed-files-{given.preset}.db"
    with Index.open(path) if path.exists() else Index.create(path, preset=given.preset) as index:
        index.add(dataset.database)
        index.warm()
        extracted = [index.extract(image) for image in timed]
        for name in given.methods:
            options = METHODS[name]
            rows.append(
                {"method": name, **scores(dataset, rankings(index, dataset, **options))}
                | {"ms from features": median_ms(index.search, extracted, **options)}
                | {"ms from a file": median_ms(index.search, timed, **options)}
            )
        for peer in given.peers:
            shelf.stock(dataset.images)
            for name, ranked in peers.RANKERS[peer](index.vocabulary, shelf, dataset):
                rows.append({"method": name, **scores(dataset, ranked)})
        info = index.info()
    print(f"{info.images:,} images, {info.features / info.images:,.0f} features each")
    print(table(rows))


if __name__ == "__main__":
    main()
