"""The cost of adding JPEGs, of quantizing and of training, each beside its yardstick."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks import datasets, peers
from benchmarks.measuring import arguments, median_ms, milliseconds, table
from benchmarks.shelf import Shelf
from visword import Index, Vocabulary
from visword.features import opencv_sift as sift
from visword.features.extract import decode_for
from visword.features.settings import Extraction
from visword.features.workers import in_workers
from visword.threads import cores

Row = tuple[str, float]
ROUNDS = 3


def bare(path: str) -> int:
    """Decoding and the index's two calls to OpenCV's SIFT, and nothing else."""
    pixels, limit = decode_for(Extraction(), path, None).pixels, Extraction().limit
    opencv = sift.opencv_sift(limit)
    return len(opencv.compute(pixels, opencv.detect(pixels)[:limit])[0])


def adding(photos: list[str], scratch: Path) -> Iterator[Row]:
    """The two take turns, in the same workers, once those and the kernels are loaded."""
    times = []
    for turn, some in enumerate([photos[:8], *(photos[i::ROUNDS] for i in range(ROUNDS))]):
        with Index.create(scratch / f"{turn}.db") as index:
            yardstick = milliseconds(lambda paths: list(in_workers(bare, paths)), some)
            times.append((yardstick, milliseconds(index.add, some)))
    yardstick, ours = 1000 * len(photos) / np.sum(times[1:], axis=0)
    yield "add, images a second", ours
    yield "bare decoding and SIFT, images a second", yardstick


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
        vocabulary.quantize(rows) == (sift.embed(rows) @ centroids.T - halves).argmax(axis=1)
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


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--photos", type=int, default=450, help="how many to add")
    steps = ["adding", "quantizing", "training", "colmap"]
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    given = parser.parse_args()

    dataset, shelf = datasets.mixed(given.data), Shelf(given.work, Extraction())
    images = np.random.default_rng(0).permutation(shelf.stock(dataset.images)).tolist()
    photos = images[: given.photos]
    rows: list[Row] = []
    larger = [image for image in images if max(shelf.get(image).size) >= 640][: given.photos]
    for name, some in {"all sizes": photos, "640 pixels or more": larger}.items():
        with tempfile.TemporaryDirectory(dir=given.work) as folder:
            rates = [*adding(some, Path(folder))] if "adding" in given.steps else []
            if "colmap" in given.steps:
                unrelated = peers.unrelated_photos(dataset)
                words = peers.colmap_vocabulary(Vocabulary.default(), shelf, unrelated)
                rates += colmap_adding(some[::ROUNDS], Path(folder), words)
        rows += [(f"{name}: {measure}", rate) for measure, rate in rates]
    if "quantizing" in given.steps:
        rows += quantizing(shelf, photos)
    if "training" in given.steps:
        rows += training(shelf, images)
    print(table([{"measure": name, "value": float(value)} for name, value in rows]))


if __name__ == "__main__":
    main()
