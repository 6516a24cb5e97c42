"""Compare vocabulary sizes, training methods and scorers on images with right answers.

DATA is one of: the mixed benchmark; a folder with a folder for each object; a CSV file with the
columns query,relevant; or UKBench, Holidays or Oxford Buildings as published. Results go to
WORK/vocabulary.json, .md and .png. A run that is stopped carries on where it was.
"""

import itertools
import json
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from benchmarks import datasets
from benchmarks.datasets import Dataset
from benchmarks.measuring import accuracy, arguments, filled, median_ms, table
from benchmarks.shelf import Shelf
from visword import ViswordError, Vocabulary
from visword.features.settings import Extraction
from visword.indexing.reading import digest_of
from visword.plots.evaluation import draw_lines, new_panels
from visword.search.options import SCORINGS
from visword.sources.files import describe, read_file
from visword.vocabulary.train import LEAST_DESCRIPTORS_A_WORD

TIMED_QUERIES = 30


def measure(
    shelf: Shelf, training: Sequence[str], dataset: Dataset, words: int, method: str, verify: bool
) -> list[dict[str, Any]]:
    """A row for each scorer."""
    start = time.perf_counter()
    vocabulary = Vocabulary.train(map(shelf.get, training), words, method=method)
    trained = time.perf_counter() - start
    asked = shelf.stock(query.image for task in dataset.tasks for query in task.queries)
    timed = [shelf.get(image) for image in asked[:: max(1, len(asked) // TIMED_QUERIES)]]
    rows = []
    with (
        tempfile.TemporaryDirectory(dir=shelf.folder.parent) as folder,
        filled(Path(folder) / "index", shelf, dataset.database, vocabulary=vocabulary) as index,
    ):
        index.warm()
        quantizing = median_ms(vocabulary.quantize, [features.descriptors for features in timed])
        for scoring in SCORINGS:
            options = {"scoring": scoring, "verify": verify}
            walked = [index.search(features, **options).postings_walked for features in timed]
            rows.append(
                {"words": words, "method": method, "scorer": scoring}
                | accuracy(index, shelf, dataset, **options)
                | {"train s": trained, "quantize ms": quantizing}
                | {"query ms": median_ms(index.search, timed, **options)}
                | {"postings walked": int(np.median(walked))}
                | {"index MB": index.info().file_bytes / 1e6}
            )
    return rows


def overlap(training: Sequence[str], tested: Sequence[str]) -> int:
    """How many test images are also training images, by content."""
    digests = {digest_of(read_file(image)) for image in training}
    return sum(digest_of(read_file(image)) in digests for image in tested)


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    names = list(rows[0])[3:]
    figure, panels = new_panels(names)
    for name, axes in zip(names, panels, strict=True):
        lines = defaultdict(list)
        for row in rows:
            lines[f"{row['scorer']}, {row['method']}"].append((row["words"], row[name]))
        draw_lines(axes, lines)
        if name == "postings walked":
            axes.set_yscale("log")
    panels[0].legend()
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--layout", choices=datasets.LAYOUTS, help="by default, told from DATA")
    parser.add_argument("--training", type=Path, nargs="+", help="by default, the database itself")
    parser.add_argument("--distractors", type=Path, nargs="+", default=[])
    sizes, methods = [200, 1_000, 10_000, 100_000, 1_000_000], ["hierarchical", "minibatch"]
    parser.add_argument("--words", type=int, nargs="+", default=sizes)
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--verify", action="store_true", help="check geometry too")
    given = parser.parse_args()

    shelf, dataset = Shelf(given.work, Extraction()), datasets.load(given.data, given.layout)
    database = dict.fromkeys(dataset.database + datasets.images_in(*given.distractors))
    dataset = Dataset(shelf.stock(database), dataset.tasks)
    training = shelf.stock(datasets.images_in(*given.training) if given.training else database)
    descriptors = sum(len(shelf.get(image)) for image in training)
    notes = [f"{len(dataset.database):,} images; trained on {descriptors:,} descriptors."]
    if shared := overlap(training, dataset.images):
        notes.append(f"{shared:,} test images are also training images, which flatters accuracy.")
    print(*notes, sep="\n", file=sys.stderr)

    answers = [(q.image, sorted(q.relevant), q.region) for t in dataset.tasks for q in t.queries]
    files = [list(map(describe, images)) for images in (training, dataset.images)]
    inputs = xxh3_64_hexdigest(ascii((files, answers, given.verify)).encode())
    rows = []
    for words, method in itertools.product(given.words, given.methods):
        if descriptors < LEAST_DESCRIPTORS_A_WORD * words:
            needed = LEAST_DESCRIPTORS_A_WORD * words
            notes.append(f"Left out {words:,} words, which need {needed:,} descriptors.")
            continue
        done = given.work / f"vocabulary-{inputs}-{words}-{method}.json"
        if not done.exists():
            print(f"{words:,} words, {method}", file=sys.stderr)
            measured = measure(shelf, training, dataset, words, method, given.verify)
            done.with_suffix(".part").write_text(json.dumps(measured))
            done.with_suffix(".part").replace(done)
        rows += json.loads(done.read_text())

    notes = list(dict.fromkeys(notes))
    report = f"{table(rows)}\n\n{' '.join(notes)}\n"
    (given.work / "vocabulary.json").write_text(
        json.dumps({"notes": notes, "rows": rows}, indent=1)
    )
    (given.work / "vocabulary.md").write_text(report)
    if rows:
        plot(rows, given.work / "vocabulary.png")
    print(report)


if __name__ == "__main__":
    try:
        main()
    except ViswordError as error:
        sys.exit(f"error: {error}")
