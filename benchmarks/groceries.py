"""Phone photos of packages in shops, against one catalogue picture of each of 31 products.

DATASET is the `dataset` folder of the Grocery Store Dataset (Klasson, Zhang and Kjellström 2019).
Many packages differ only in colour and a word.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import visword
from benchmarks.datasets import images_in
from benchmarks.measuring import table
from visword.presets import PRESETS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--preset", choices=PRESETS, default="default")
    parser.add_argument("--split", default="train")
    parser.add_argument("--every", type=int, default=1, help="use one photo in this many")
    asked = parser.parse_args()

    catalogue = images_in(asked.dataset / "iconic-images-and-descriptions" / "Packages")
    photos = images_in(asked.dataset / asked.split / "Packages")[:: asked.every]
    with (
        tempfile.TemporaryDirectory() as scratch,
        visword.Index.create(f"{scratch}/a.db", preset=asked.preset) as index,
    ):
        index.add(catalogue)
        answers = index.search_many(photos, 1)
    right = np.array([bool(a) and _product(a.query) == _product(a[0].key) for a in answers])
    matched = np.array([bool(found.matches) for found in answers])
    row = {
        "photos": len(photos),
        "top-1": float(right.mean()),
        "first hit is a right match": float(np.mean(matched & right)),
        "first hit is a wrong match": float(np.mean(matched & ~right)),
    }
    print(table([row]))


def _product(path: str) -> str:
    return Path(path).parent.name


if __name__ == "__main__":
    main()
