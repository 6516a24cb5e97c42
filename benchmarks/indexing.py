"""The cost of adding JPEGs, of a search from one, of quantizing and of training.

`--baseline` names a checkout of another release, which takes turns with this one.
"""

import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import datasets, peers
from benchmarks.measuring import arguments, median_ms, milliseconds, table
from benchmarks.shelf import Shelf
from benchmarks.stopwatch import HERE, timed
from visword import Vocabulary
from visword.features import root_sift
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.threads import cores

Row = tuple[str, float]
Checkouts = dict[str, Path]
STEPS = ["adding", "colmap", "camera", "searching", "quantizing", "training"]
ROUNDS = 3
CAMERA_FILES = 120
TIMED_QUERIES = 100


def adding(photos: list[str], checkouts: Checkouts) -> Iterator[Row]:
    seconds = dict.fromkeys(checkouts, 0.0)
    for turn in range(ROUNDS):
        for name, checkout in checkouts.items():
            seconds[name] += timed(checkout, "add", images=photos[turn::ROUNDS], warm=True)
    for name in checkouts:
        yield f"{name}, add, images a second", len(photos) / seconds[name]


def adding_from_cold(photos: list[str], checkouts: Checkouts) -> Iterator[Row]:
    for name, checkout in checkouts.items():
        seconds = timed(checkout, "add", images=photos, warm=False)
        yield f"{name}, add with start-up, images a second", len(photos) / seconds


def decode_whole(path: str) -> None:
    with Image.open(path) as image:
        image.load()


def decode_least(path: str) -> None:
    """Grey, at the smallest size that libjpeg offers and extraction can use."""
    with Image.open(path) as image:
        scale = math.sqrt(Extraction().area / (image.width * image.height))
        image.draft("L", (int(image.width * scale), int(image.height * scale)))
        image.load()


def camera(originals: list[str], scratch: Path, checkouts: Checkouts) -> Iterator[Row]:
    """Copies of a few large JPEGs, beside decoding them on as many workers."""
    photos = [str(scratch / f"{number}.jpg") for number in range(CAMERA_FILES)]
    for number, photo in enumerate(photos):
        shutil.copy(originals[number % len(originals)], photo)
    yield from adding(photos, checkouts)
    for name, decode in {"in full": decode_whole, "small and grey": decode_least}.items():
        list(in_workers(decode, photos[:8]))
        took = milliseconds(list, in_workers(decode, photos))
        yield f"decoding alone, {name}, images a second", 1000 * len(photos) / took


def searching(dataset: datasets.Dataset, work: Path, checkouts: Checkouts) -> Iterator[Row]:
    """The Landmarks queries are 640-pixel JPEGs, and are not in the index."""
    queries = [query.image for query in dataset.tasks[-1].queries][:TIMED_QUERIES]
    for name, checkout in checkouts.items():
        path = str(work / f"searching-{name}.db")
        seconds = timed(checkout, "search", path=path, images=dataset.database, queries=queries)
        yield f"{name}, search from a file at {len(dataset.database):,} images, ms", 1000 * seconds


def colmap_adding(photos: list[str], scratch: Path, words: Path) -> Iterator[Row]:
    """Its own SIFT, at no more than 640 pixels and otherwise as it comes, and its index."""
    import pycolmap

    (scratch / "images").mkdir()
    for number, photo in enumerate(photos):
        shutil.copy(photo, scratch / "images" / f"{number}.jpg")
    extraction = pycolmap.FeatureExtractionOptions(max_image_size=640, num_threads=cores())
    index, options = pycolmap.VisualIndex.read(words), pycolmap.VisualIndex.IndexOptions()
    options.num_threads = cores()

    def add() -> None:
        file = scratch / "colmap.db"
        pycolmap.extract_features(file, scratch / "images", extraction_options=extraction)
        with pycolmap.Database.open(file) as database:
            for image in database.read_all_images():
                descriptors = database.read_descriptors(image.image_id).to_float()
                x, y, across, _, down, _ = database.read_keypoints(image.image_id).T
                frames = np.stack([x, y, np.hypot(across, down), np.arctan2(down, across)], axis=1)
                keypoints = pycolmap.keypoints_from_matrix(frames)
                index.add(options, image.image_id, keypoints, descriptors)
        index.prepare()

    yield (
        "COLMAP's extraction and indexing, images a second",
        1000 * len(photos) / milliseconds(add),
    )


def quantizing(shelf: Shelf, photos: list[str]) -> Iterator[Row]:
    vocabulary = Vocabulary.default()
    batches = [rows[:1000] for i in photos[:60] if len(rows := shelf.get(i).descriptors) >= 1000]
    centroids = vocabulary.centroids
    halves = np.square(centroids).sum(axis=1) / 2
    right = [
        vocabulary.quantize(rows) == (root_sift.embed(rows) @ centroids.T - halves).argmax(axis=1)
        for rows in batches[:5]
    ]
    yield "nearest word found, %", 100 * np.mean(right)
    if hasattr(os, "sched_setaffinity"):
        from loky import ProcessPoolExecutor

        one_core = (0, {min(os.sched_getaffinity(0))})
        with ProcessPoolExecutor(1, initializer=os.sched_setaffinity, initargs=one_core) as pool:
            took = pool.submit(median_ms, vocabulary.quantize, batches).result()
        yield "quantizing 1,000 descriptors on one core, ms", took


def training(shelf: Shelf, images: list[str]) -> Iterator[Row]:
    features = [shelf.get(image) for image in images]
    samples = min(4_000_000, sum(map(len, features)))
    took = milliseconds(Vocabulary.train, features, samples // 40, samples=samples)
    yield f"training {samples // 40:,} words from {samples:,} descriptors, s", took / 1000


def longer_side(path: str) -> int:
    with Image.open(path) as image:
        return max(image.size)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=450, help="how many to add")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--baseline", type=Path, help="a checkout of another release")
    given = parser.parse_args()

    checkouts = {"visword": HERE} | ({"baseline": given.baseline} if given.baseline else {})
    dataset, shelf = datasets.mixed(given.data), Shelf(given.work, Extraction())
    images = np.random.default_rng(0).permutation(dataset.images).tolist()
    photos = images[: given.photos]
    larger = [image for image in images if longer_side(image) >= 640][: given.photos]
    rows: list[Row] = []
    for name, some in {"all sizes": photos, "640 pixels or more": larger}.items():
        rates = []
        if "adding" in given.steps:
            rates += [*adding(some, checkouts), *adding_from_cold(some, checkouts)]
        if "colmap" in given.steps:
            unrelated = shelf.stock(peers.unrelated_photos(dataset))
            words = peers.colmap_vocabulary(Vocabulary.default(), shelf, unrelated)
            with tempfile.TemporaryDirectory(dir=given.work) as folder:
                rates += colmap_adding(some[::ROUNDS], Path(folder), words)
        rows += [(f"{name}: {measure}", rate) for measure, rate in rates]
    if "camera" in given.steps:
        with tempfile.TemporaryDirectory(dir=given.work) as folder:
            rates = [*camera(datasets.images_in(given.data / "camera"), Path(folder), checkouts)]
        rows += [(f"10 megapixels: {measure}", rate) for measure, rate in rates]
    if "searching" in given.steps:
        rows += searching(dataset, given.work, checkouts)
    if "quantizing" in given.steps:
        rows += quantizing(shelf, photos)
    if "training" in given.steps:
        rows += training(shelf, shelf.stock(images))
    print(table([{"measure": name, "value": float(value)} for name, value in rows]))


if __name__ == "__main__":
    main()
