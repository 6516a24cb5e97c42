"""Measurements on the filled index. Each runs in a process of its own."""

import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from loky import ProcessPoolExecutor

from benchmarks import mixed, peers
from benchmarks.measuring import filled, median_ms, milliseconds
from benchmarks.scale.setup import Setup, peak_gigabytes, spread
from visword import Features, Index
from visword.backend.upkeep import settle
from visword.indexing.loading import load
from visword.search import stages
from visword.search.scores import score
from visword.search.weighting import Statistics, weigh
from visword.threads import cores
from visword_storage.postings.merge import Plan

TFIDF = {"scoring": "tfidf", "verify": False}
SCIPY_QUERIES = 10
WRITES = 40


def cached(setup: Setup) -> dict[str, Any]:
    """Queries with every posting in memory, and then single writes between queries."""
    queries = setup.features()
    opening = [milliseconds(lambda: Index.open(setup.path).close()) for _ in range(5)]
    with Index.open(setup.path) as index:
        info, warming = index.info(), milliseconds(index.warm)
        return {
            "features an image": info.features / info.images,
            "file GB": setup.path.stat().st_size / 1e9,
            "file bytes a feature": setup.path.stat().st_size / info.features,
            "cache GB": info.cache_bytes / 1e9,
            "open, slowest ms": max(opening),
            "warm s": warming / 1000,
            **spread("default", [milliseconds(index.search, query) for query in queries]),
            **spread("tfidf", [milliseconds(index.search, query, **TFIDF) for query in queries]),
            "default from a JPEG, median ms": median_ms(index.search, setup.photos[:50]),
            "where, 1% pass, median ms": median_ms(index.search, queries[:30], where={"lot": 7}),
            "search_many, queries a second": 1000
            * len(queries)
            / milliseconds(index.search_many, queries),
            **_beside_scipy(index, queries[:SCIPY_QUERIES]),
            **_writes(index, queries),
        }


def every_list(setup: Setup) -> dict[str, Any]:
    """What the walk in two stages saves and costs: the same queries, with every list walked."""
    stages.LEAST_IMAGES_A_FINALIST = sys.maxsize
    with Index.open(setup.path) as index:
        index.warm()
        found = {"median ms": median_ms(index.search, setup.features())}
        found |= mixed.scores(setup.dataset, mixed.rankings(index, setup.dataset))
    return {f"every list, {name}": value for name, value in found.items()}


def _beside_scipy(index: Index, queries: list[Features]) -> dict[str, float]:
    """The tf-idf walk alone. scipy's matrix holds just the rows that the query uses."""
    times = []
    with index.backend.store.reading() as snapshot:
        contents, words = snapshot.contents, snapshot.inventory.words
        statistics = Statistics(snapshot.inventory.images, contents.frequencies)
        segments = [view.segment for view in contents.views]
        plan = Plan(0, segments, np.concatenate([s.image_ids for s in segments]), words)
        for features in queries:
            query = weigh(index.vocabulary.bag(features.descriptors), "tfidf", statistics)
            rows = [plan.read(snapshot, word, word + 1) for word in query.words]
            lengths = np.zeros(words + 1, np.int32)
            lengths[query.words + 1] = [row.starts[1] for row in rows]
            counts = np.concatenate([row.counts[: row.starts[1]] for row in rows], dtype=np.float32)
            images = np.concatenate([row.images[: row.starts[1]] for row in rows])
            arrays = (counts, images, lengths.cumsum(dtype=np.int32))
            matrix = scipy.sparse.csr_matrix(arrays, (words, len(plan.kept)))
            theirs = milliseconds(lambda m, q: m[q.words].T @ q.weights, matrix, query)
            times.append((milliseconds(score, snapshot, query, statistics), theirs))
    ours, theirs = np.median(times, axis=0)
    return {"tfidf walk, ms": float(ours), "scipy's walk, ms": float(theirs)}


def _writes(index: Index, queries: list[Features]) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    for change in ("put", "remove"):
        for number, features in enumerate(queries[:WRITES]):
            given = (f"written/{number}", features)[: 2 if change == "put" else 1]
            times.setdefault(change, []).append(milliseconds(getattr(index, change), *given))
            name, options = ("tfidf", TFIDF) if number // 10 % 2 else ("default", {})
            took = milliseconds(index.search, queries[-1 - number], **options)
            if number % 10:  # the first tf-idf query of a run catches up on the ten writes before
                times.setdefault(f"{name} after a {change}", []).append(took)
    return {f"{name}, median ms": float(np.median(taken)) for name, taken in times.items()}


def budget(setup: Setup) -> dict[str, Any]:
    """Queries with 2 GB for the cache, and the file in the operating system's."""
    _read_through(setup.path)
    with Index.open(setup.path, memory="2GB") as index:
        index.warm()
        times = [milliseconds(index.search, query) for query in setup.features()[:100]]
    return spread("in 2 GB", times) | {"in 2 GB, peak GB": peak_gigabytes()}


def process(setup: Setup) -> dict[str, Any]:
    """`visword search` from start to exit."""

    def seconds(path: Path, photos: list[str]) -> float:
        command = [sys.executable, "-m", "visword", "search", path]

        def run(photo: str) -> None:
            subprocess.run([*command, photo], check=True, capture_output=True)

        return median_ms(run, photos) / 1000

    small = setup.work / "scale-mixed.db"
    _read_through(setup.path)
    found = {
        "command on the mixed benchmark, s": seconds(small, setup.photos[:7]),
        "command, s": seconds(setup.path, setup.photos[:7]),
    }
    if hasattr(os, "posix_fadvise"):
        with setup.path.open("rb") as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        found["command from a cold disk, s"] = seconds(setup.path, setup.photos[-1:])
    return found


def _read_through(path: Path) -> None:
    buffer = bytearray(16 << 20)
    with path.open("rb", buffering=0) as stream:
        while stream.readinto(buffer):
            pass


def beside_a_writer(setup: Setup) -> dict[str, Any]:
    """Queries on the mixed benchmark, idle and while another process puts without a pause."""
    queries = setup.features()[:100]
    with tempfile.TemporaryDirectory(dir=setup.work) as folder, ProcessPoolExecutor(1) as pool:
        path = shutil.copy(setup.work / "scale-mixed.db", folder)
        with Index.open(path) as index:
            index.warm()
            idle, before = median_ms(index.search, queries), len(index)
            written = [setup.shelf.get(image) for image in setup.unrelated[:300]]
            writer = pool.submit(_put_each, path, written)
            while len(index) == before and not writer.done():
                time.sleep(0.05)
            asked = itertools.takewhile(lambda _: not writer.done(), itertools.cycle(queries))
            busy = median_ms(index.search, asked)
            writer.result()
    return {"idle, median ms": idle, "beside a writer, median ms": busy}


def _put_each(path: str, images: list[Features]) -> None:
    with Index.open(path) as index:
        for number, features in enumerate(images):
            index.put(f"written/{number}", features)


def sparsity(setup: Setup) -> dict[str, Any]:
    """Real photos, and then 99 times as many images that share no word with the queries."""
    queries, real = setup.features()[:3], setup.unrelated[:1000]
    with (
        tempfile.TemporaryDirectory(dir=setup.work) as folder,
        filled(Path(folder) / "sparse.db", setup.shelf, real) as index,
    ):
        bags = [index.vocabulary.bag(q.descriptors, index.settings.assignments) for q in queries]
        mixer = setup.mixer(np.concatenate([bag.words for bag in bags]))
        index.warm()
        before = median_ms(index.search, 30 * queries)
        start = time.perf_counter()
        added, _ = load(index.backend, zip(mixer.images(range(99 * len(real)))))
        settle(index.backend, added, progress=False)
        rate = added / (time.perf_counter() - start)
        index.warm()
        after = median_ms(index.search, 30 * queries)
    return {
        f"sparsity: ms at {len(real):,}": before,
        "sparsity: ms at 100 times that": after,
        "sparsity: images stored a second": rate,
    }


def beside_colmap(setup: Setup) -> dict[str, Any]:
    """Both unverified, from the same features, on all cores. COLMAP holds real photos, repeated."""
    import pycolmap

    from benchmarks import colmap

    real = [colmap.root_sift(setup.shelf.get(i).descriptors) for i in setup.unrelated[:500]]
    with Index.open(setup.path) as index, tempfile.TemporaryDirectory(dir=setup.work) as folder:
        words = peers.colmap_vocabulary(index.vocabulary, setup.shelf, setup.unrelated)
        theirs = colmap.repeated_index(words, real, len(index) // len(real), Path(folder) / "index")
        options = pycolmap.VisualIndex.QueryOptions()
        options.max_num_images, options.num_threads = 10, cores()
        index.warm()
        times = []
        for features in setup.features()[:100]:
            values = colmap.root_sift(features.descriptors).astype(np.float32)
            descriptors = pycolmap.FeatureDescriptorsFloat(colmap.SIFT, values)
            ours = milliseconds(index.search, features, verify=False)
            times.append((ours, milliseconds(theirs.query, options, descriptors, [])))
        ours, peer = np.median(times, axis=0)
        return {f"unverified at {len(index):,}, ms": float(ours), "COLMAP, ms": float(peer)}


STEPS: dict[str, Callable[[Setup], dict[str, Any]]] = {
    step.__name__: step
    for step in (cached, every_list, budget, process, beside_a_writer, sparsity, beside_colmap)
}
