"""Filling the index, and measuring it at each size."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks import mixed
from benchmarks.scale.setup import Setup, peak_gigabytes
from visword import Index
from visword.backend.upkeep import settle
from visword.indexing.loading import load
from visword_storage.batch import StoredImage

WINDOW = 100_000


def add_real(setup: Setup, images: list[str]) -> dict[str, Any]:
    with Index.open(setup.path) if setup.path.exists() else Index.create(setup.path) as index:
        index.add(images)
    return {}


def add_synthetic(setup: Setup, total: int) -> dict[str, Any]:
    """Through the path that `add` takes after encoding. Times include making the images up."""
    mixer, marks = setup.mixer(), []

    def timed(numbers: range) -> Iterator[StoredImage]:
        for number, image in zip(numbers, mixer.images(numbers), strict=True):
            if number % WINDOW == 0 or number == numbers.start:
                marks.append((number, time.perf_counter()))
            yield image

    with Index.open(setup.path) as index:
        if len(index) >= total:
            return {}
        added, _ = load(index.backend, zip(timed(range(len(index), total))))
        settle(index.backend, added, progress=False)
    numbers, seconds = np.diff([*marks, (total, time.perf_counter())], axis=0).T
    rates = (numbers / seconds).round().tolist()
    return {"images a second, by 100,000": rates, "peak GB while storing": peak_gigabytes()}


def measure(setup: Setup) -> dict[str, Any]:
    with Index.open(setup.path) as index:
        index.warm()
        times, walked = [], []
        for features in setup.features():
            start = time.perf_counter()
            walked.append(index.search(features).postings_walked)
            times.append(1000 * (time.perf_counter() - start))
        return {
            "images": len(index),
            "median ms": float(np.median(times)),
            "postings walked": int(np.median(walked)),
            **mixed.scores(setup.dataset, mixed.rankings(index, setup.dataset)),
            "queries": list(zip(walked, times, strict=True)),
        }
