"""Accuracy on the mixed benchmark: objects, holiday scenes, covers and buildings in one index."""

from benchmarks import datasets, peers
from benchmarks.measuring import accuracy, arguments, filled, median_ms, table
from benchmarks.shelf import Shelf
from visword.presets import PRESETS

METHODS = {
    "tfidf": {"scoring": "tfidf", "verify": False},
    "unverified": {"verify": False},
    "verified": {"expand": False},
    "expanded": {"expand": True},
}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--methods", nargs="*", choices=METHODS, default=list(METHODS))
    parser.add_argument("--peers", nargs="*", choices=peers.RANKERS, default=[])
    given = parser.parse_args()

    dataset = datasets.mixed(given.data)
    shelf = Shelf(given.work, PRESETS[given.preset].extraction)
    shelf.stock(dataset.images)
    timed = [shelf.get(query.image) for task in dataset.tasks for query in task.queries[::20]]
    rows = []
    path = given.work / f"mixed-{given.preset}.db"
    with filled(path, shelf, dataset.database, preset=given.preset) as index:
        index.warm()
        for name in given.methods:
            scores = accuracy(index, shelf, dataset, **METHODS[name])
            took = median_ms(index.search, timed, **METHODS[name])
            rows.append({"method": name, **scores, "ms from features": took})
        for peer in given.peers:
            for name, ranked in peers.RANKERS[peer](index.vocabulary, shelf, dataset):
                scores = {
                    t.name: t.score(ranked[q.image] for q in t.queries) for t in dataset.tasks
                }
                rows.append({"method": name, **scores})
        info = index.info()
    print(f"{info.images:,} images, {info.features / info.images:,.0f} features each")
    print(table(rows))


if __name__ == "__main__":
    main()
