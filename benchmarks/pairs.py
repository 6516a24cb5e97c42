"""What `pairs` costs and finds: among many images, and among identical ones."""

import tempfile
import time
from itertools import takewhile
from pathlib import Path

from benchmarks import datasets
from benchmarks.measuring import arguments, table
from benchmarks.synthetic import Mixer
from visword import Index
from visword.backend.upkeep import settle
from visword.indexing.loading import load
from visword_storage.lookups import WholeFiles


def grown(path: Path, dataset: datasets.Dataset, photos: list[str], total: int) -> Index:
    """The mixed benchmark's images, whose keys sort first, and synthetic ones up to the total."""
    if path.exists():
        return Index.open(path)
    index = Index.create(path)
    index.add(dataset.database)
    mixer = Mixer([file[0] for file in index.backend.read(WholeFiles(), photos).values()])
    load(index.backend, ([image] for image in mixer.images(range(total - len(index)))))
    settle(index.backend, total, progress=False)
    return index


def among_many(index: Index, dataset: datasets.Dataset, root: Path) -> dict[str, float]:
    """Pair the real images, and count the true pairs of objects and of scenes among those."""
    index.warm()
    start = time.process_time()
    real = takewhile(lambda pair: not pair[0].startswith("synthetic/"), index.pairs(root=root))
    found = {frozenset(str(root / name) for name in pair) for pair in real}
    row = {"images": len(index)}
    row["CPU ms an image"] = 1000 * (time.process_time() - start) / len(dataset.database)
    for name, task in zip(("objects", "scenes"), dataset.tasks, strict=False):
        true = {
            frozenset((q.image, other)) for q in task.queries for other in q.relevant - {q.image}
        }
        row[f"true pairs of {name} found"] = len(true & found) / len(true)
    return row


def among_identical(photo: str, count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, Index.create(f"{folder}/index.db") as index:
        features = index.extract(photo)
        index.put_many((f"{number:07}", features) for number in range(count))
        start = time.process_time()
        pairs = sum(1 for _ in index.pairs())
        return {"identical images": count, "CPU s": time.process_time() - start, "pairs": pairs}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--images", type=int, default=48_000)
    parser.add_argument("--identical", type=int, nargs="+", default=[300, 1500])
    given = parser.parse_args()
    dataset, photos = datasets.mixed(given.data), datasets.images_in(given.data / "photos")
    given.work.mkdir(parents=True, exist_ok=True)
    with grown(given.work / f"pairs-{given.images}.db", dataset, photos, given.images) as index:
        print(table([among_many(index, dataset, given.data.resolve())]))
    print(table([among_identical(photos[0], count) for count in given.identical]))


if __name__ == "__main__":
    main()
