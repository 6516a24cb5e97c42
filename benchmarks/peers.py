"""Other engines on the same images: COLMAP's vocabulary tree, and the `asmk` package.

Both get our centroids, because their own flat k-means takes many hours at 100,000 words.
"""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.shelf import Shelf
from visword import Features, Vocabulary
from visword.features.root_sift import embed

Rankings = Iterator[tuple[str, dict[str, list[str]]]]  # a method's name, and keys by query


def colmap_vocabulary(vocabulary: Vocabulary, shelf: Shelf, unrelated: Sequence[str]) -> Path:
    """COLMAP's file for our centroids, with its signature thresholds learned on these photos."""
    from benchmarks import colmap

    path = shelf.folder.with_name(f"colmap-{shelf.folder.name}.bin")
    if not path.exists():
        training = np.concatenate([colmap.root_sift(shelf.get(i).descriptors) for i in unrelated])
        partial = path.with_suffix(".part")
        colmap.write_vocabulary(512 * vocabulary.centroids, training.astype(np.float32), partial)
        partial.replace(path)
    return path


def unrelated_photos(dataset: Dataset) -> list[str]:
    answers = {key for task in dataset.tasks for query in task.queries for key in query.relevant}
    asked = {query.image for task in dataset.tasks for query in task.queries}
    return [image for image in dataset.database if image not in answers and image not in asked]


def colmap_form(features: Features) -> tuple[np.ndarray, np.ndarray]:
    from benchmarks import colmap

    keypoints = features.keypoints * np.array([1, 1, 0.5, np.pi / 180], np.float32)
    return keypoints, colmap.root_sift(features.descriptors)


def colmap_rankings(vocabulary: Vocabulary, shelf: Shelf, dataset: Dataset) -> Rankings:
    from benchmarks import colmap

    words = colmap_vocabulary(vocabulary, shelf, unrelated_photos(dataset))
    features = {image: colmap_form(shelf.get(image)) for image in dataset.images}
    queries = [query.image for task in dataset.tasks for query in task.queries]
    database = set(dataset.database)
    with tempfile.TemporaryDirectory() as folder:
        ranked = colmap.rankings(words, Path(folder) / "colmap.db", features, queries, verify=True)
    kept = {query: [key for key in keys if key in database] for query, keys in ranked.items()}
    yield "COLMAP, same features, verified", kept


def asmk_rankings(vocabulary: Vocabulary, shelf: Shelf, dataset: Dataset) -> Rankings:
    """With the settings of its own examples: binary, five words a feature, alpha 3, no idf.

    It also gets our quantizer, in place of an exact search that is fifty times slower.
    """
    from asmk import asmk_method, codebook

    def nearest(values: np.ndarray, count: int) -> tuple[None, np.ndarray]:
        return None, vocabulary.quantizer.nearest(vocabulary.grid.points(values), count).astype(int)

    words = codebook.Codebook(None, size=len(vocabulary))
    words.centroids, words.search_index = vocabulary.centroids, SimpleNamespace(search=nearest)
    common: dict[str, Any] = {"quantize": {"multiple_assignment": 1}, "aggregate": {}}
    building = common | {"kernel": {"binary": True}, "ivf": {"use_idf": False}}
    asking = common | {
        "quantize": {"multiple_assignment": 5},
        "search": {"topk": 101},
        "similarity": {"similarity_threshold": 0.0, "alpha": 3.0},
    }

    def columns(image: str, number: int) -> tuple[np.ndarray, np.ndarray]:
        values = embed(shelf.get(image).descriptors)
        return values, np.full(len(values), number)

    method = asmk_method.ASMKMethod(
        {"build_ivf": building, "query_ivf": asking}, {}, codebook=words
    )
    builder = method.create_ivf_builder()
    for number, image in enumerate(dataset.database):
        builder.add(*columns(image, number))
    method = method.add_ivf_builder(builder)
    queries = [query.image for task in dataset.tasks for query in task.queries]
    ranks = {query: method.query_ivf(*columns(query, 0))[2][0] for query in queries}
    yield "asmk, same features", {q: [dataset.database[i] for i in r] for q, r in ranks.items()}


RANKERS = {"colmap": colmap_rankings, "asmk": asmk_rankings}
