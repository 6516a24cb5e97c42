"""What filters cost in a large catalogue, and how soon a watched folder's new file is found."""

import argparse
import functools
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.measuring import table
from visword import Features, Index


def cpu_ms(call: Callable[[Any], object], items: Iterable[Any]) -> float:
    """The median, in processor time, which other programs disturb less than the clock."""
    times = []
    for item in items:
        start = time.process_time()
        call(item)
        times.append(1000 * (time.process_time() - start))
    return float(np.median(times))


def filters(path: Path, images: int) -> list[dict]:
    """Each image has a few features of one photo, so the walk is short and the filter shows."""
    with Index.open(path) if path.exists() else Index.create(path) as index:
        photo, rng = index.extract(data.astronaut()), np.random.default_rng(0)

        def item(number: int) -> tuple:
            rows = rng.integers(len(photo), size=8)
            features = Features(photo.keypoints[rows], photo.descriptors[rows], photo.size)
            metadata = {"serial": number, "kind": number % 2, "price": f"{number % 5000},50"}
            return f"{number:08}", features, metadata

        index.put_many(map(item, range(len(index), images)))
        index.warm()
        starts = rng.integers(images - 100, size=15).tolist()
        chosen = {
            "none": lambda start: None,
            "a range of 100": lambda start: {"serial": {"gte": start, "lt": start + 100}},
            "half, and one value": lambda start: {"kind": start % 2, "serial": start},
            "one of 5,000 prices such as 12,50": lambda start: {"price": start % 5000 + 0.5},
        }
        search = functools.partial(index.search, photo, verify=False)
        return [
            {
                "filter": name,
                "search, ms": cpu_ms(lambda where: search(where=where), map(where_at, starts)),
                "first entry, ms": cpu_ms(
                    lambda where: next(index.entries(where=where), None), map(where_at, starts)
                ),
            }
            for name, where_at in chosen.items()
        ]


def watching(files: int) -> dict:
    """The files that are there already are small, since `sync` does not read them."""
    with tempfile.TemporaryDirectory() as work, Index.create(f"{work}/index.db") as index:
        (folder := Path(work, "photos")).mkdir()
        Image.new("L", (8, 8)).save(blank := Path(work, "blank.png"))
        for number in range(files):
            shutil.copy(blank, folder / f"{number}.png")
        index.add(folder)
        stop, delays = threading.Event(), []
        reports = index.watch(folder, stop=stop)
        next(reports)
        for number in range(5):
            photo = Image.fromarray(np.roll(data.astronaut(), number, axis=0))
            threading.Timer(3, photo.save, [file := folder / f"new{number}.jpg"]).start()
            next(reports)
            delays.append(time.time() - file.stat().st_mtime)
        stop.set()
    return {"files": files, "found after, s": float(np.median(delays)), "at worst": max(delays)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="an index to make, kept for reuse")
    parser.add_argument("--images", type=int, default=30_000)
    parser.add_argument("--files", type=int, nargs="*", default=[100, 5_000], help="to watch")
    asked = parser.parse_args()
    print(table(filters(asked.index, asked.images)), flush=True)
    if asked.files:
        print("\n" + table([watching(files) for files in asked.files]))


if __name__ == "__main__":
    main()
