"""The learned preset beside its two halves: the words alone, and the embedding alone.

One index serves all three. Without the query's embedding, it answers as a default index does.
"""

import functools
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import Dataset, Task
from benchmarks.measuring import arguments, table
from benchmarks.stopwatch import HERE, timed
from visword import Index
from visword.features.embedding import vectors
from visword.features.views import extract_views
from visword.features.workers import in_workers
from visword.matching.probe import Probe
from visword.search.options import SearchOptions
from visword_storage.lookups import Column

WORDS, EMBEDDING, BOTH = "default", "DINOv2-small alone", "learned"
ROUNDS = 3
TIMED_PHOTOS = 450


def probes(index: Index, task: Task) -> Iterator[Probe]:
    work = functools.partial(extract_views, index.settings.extraction, None, False)
    for _, views in in_workers(work, [query.image for query in task.queries]):
        yield index._searcher.probes_of(views)[0]


def accuracy(index: Index, dataset: Dataset) -> list[dict[str, Any]]:
    cells = index.backend.read(Column(vectors.COLUMN), index)
    keys, stored = np.array(list(cells)), vectors.of_cells(list(cells.values())).astype(np.float32)
    stored /= np.linalg.norm(stored, axis=1, keepdims=True)
    rows = {name: {"images": len(index), "method": name} for name in (WORDS, EMBEDDING, BOTH)}
    seconds = defaultdict(list)
    for task in dataset.tasks:
        k = task.depth + max(len(query.ignored) for query in task.queries)
        ranked = defaultdict(list)
        for probe in probes(index, task):
            ranked[EMBEDDING].append(keys[np.argsort(-(stored @ probe.embedding))[:k]])
            for name, asked in {WORDS: replace(probe, embedding=None), BOTH: probe}.items():
                start = time.process_time()
                results = index._searcher.run([asked], SearchOptions(k))
                seconds[name].append(time.process_time() - start)
                ranked[name].append([hit.key for hit in results])
        for name, row in rows.items():
            row[task.name] = task.score(ranked[name])
    for name, times in seconds.items():
        rows[name]["CPU ms, once quantized"] = 1000 * float(np.median(times))
    return list(rows.values())


def report(path: Path, dataset: Dataset, distractors: list[str]) -> None:
    with Index.open(path) if path.exists() else Index.create(path, preset="learned") as index:
        index.add(dataset.database + distractors)
        index.warm()
        print(table(accuracy(index, dataset)))


def adding(photos: list[str], baseline: Path) -> None:
    """The two take turns, so that other work on the machine slows both alike."""
    runs = {"learned": (HERE, "learned"), "baseline, default": (baseline, "default")}
    seconds = dict.fromkeys(runs, 0.0)
    for turn in range(ROUNDS):
        for name, (checkout, preset) in runs.items():
            some = photos[turn::ROUNDS]
            seconds[name] += timed(checkout, "add", images=some, warm=True, preset=preset)
    print(table([{"add": name, "images a second": len(photos) / s} for name, s in seconds.items()]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--distractors", type=Path, nargs="+", default=[], help="real photos")
    parser.add_argument("--baseline", type=Path, help="only time `add`, beside this checkout")
    given = parser.parse_args()
    mixed = datasets.mixed(given.data)
    if given.baseline:
        shuffled = np.random.default_rng(0).permutation(mixed.images).tolist()
        return adding(shuffled[:TIMED_PHOTOS], given.baseline)
    distractors = datasets.images_in(*given.distractors)
    report(given.work / f"learned-{len(distractors)}.db", mixed, distractors)


if __name__ == "__main__":
    main()
