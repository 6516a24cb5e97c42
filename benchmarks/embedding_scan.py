"""What finding the nearest embeddings costs in a large index.

The embeddings are random numbers, and each picture has one made-up feature. The scan reads every
picture whatever the values are, so its time is that of real ones.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.measuring import median_ms, milliseconds, table
from visword import Index
from visword.backend.upkeep import settle
from visword.features.embedding import vectors
from visword.search.resemblance import NEAREST, Cosines
from visword_storage.batch import IMAGES_AT_ONCE, Batch, StoredImage
from visword_storage.catalogue.entries import Entry
from visword_storage.catalogue.filters import Filter
from visword_storage.postings.records import Encoded

QUERIES = 200


def made_up(count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(-127, 128, (count, vectors.WIDTH), np.int8)


def grow(index: Index, size: int) -> None:
    one_feature = Encoded(np.zeros(1, np.int32), np.zeros(1, np.uint32), np.zeros(1, np.uint64))
    for first in range(len(index), size, IMAGES_AT_ONCE):
        embeddings = made_up(min(IMAGES_AT_ONCE, size - first), seed=first + 1)
        images = [
            StoredImage(
                Entry(f"{number:09}", (640, 480)), one_feature, {vectors.COLUMN: bytes(row)}
            )
            for number, row in enumerate(embeddings, first)
        ]
        index.backend.commit(Batch(images=images, bulk=True))
    settle(index.backend, size, progress=False)


def measure(index: Index) -> dict[str, float]:
    def ask(embedding: np.ndarray) -> None:
        with index.backend.open_part() as part:
            part.read(Cosines(embedding), part.nearest(embedding, Filter(), NEAREST))

    first, *queries = made_up(1 + QUERIES, seed=0)
    return {"first call, ms": milliseconds(ask, first), "median, ms": median_ms(ask, queries)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("index", type=Path, help="a new file")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    given = parser.parse_args()
    Index.create(given.index).close()
    rows = []
    for size in sorted(given.sizes):
        with Index.open(given.index) as index:
            grow(index, size)
        with Index.open(given.index) as index:
            rows.append({"images": size, **measure(index)})
    print(table(rows))


if __name__ == "__main__":
    main()
