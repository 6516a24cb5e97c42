"""Reproduce the tables of Lazebnik, Schmid and Ponce (2006), and measure the other classifiers.

    python -m benchmarks.pyramid --scenes scene_categories --caltech 101_ObjectCategories

Pictures are grey and at their own size. Figures are mean per-class accuracy over random splits.
"""

import argparse
import functools
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse

from benchmarks import usual_scripts
from visword.features.batch import extract_many
from visword.features.settings import Extraction
from visword.images.decode import decode
from visword.recognition import (
    Evaluation,
    ImageClassifier,
    SpatialPyramid,
    labelled_images,
    similarity,
)
from visword.recognition.pyramid import cells_before, level_weights
from visword.recognition.svm import solve_kernel

LEVELS = 3
WORDS = 200
C = ImageClassifier().C
PROTOCOLS = {"scenes": (100, None), "caltech": (30, 50)}  # images a class: train, most tested
NOT_A_CLASS = "BACKGROUND_Google"

# The paper's figures: pyramids at levels 0 to 3, and single levels 0 to 3.
PAPER = {
    ("scenes", "weak"): ((45.3, 56.2, 64.7, 66.8), (45.3, 53.6, 61.7, 63.3)),
    ("scenes", "strong"): ((72.2, 79.0, 81.1, 80.7), (72.2, 77.9, 79.4, 77.2)),
    ("caltech", "weak"): ((15.5, 32.8, 49.3, 54.0), (15.5, 31.4, 47.2, 52.2)),
    ("caltech", "strong"): ((41.2, 57.0, 64.6, 64.6), (41.2, 55.9, 63.6, 60.3)),
}

Split = tuple[np.ndarray, np.ndarray]  # rows to train on, and rows to test on
Results = Iterator[tuple[str, float]]  # a row's name and its accuracy, once for each split


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    images: np.ndarray
    codes: np.ndarray
    splits: list[Split]

    def accuracy(self, test: np.ndarray, predicted: np.ndarray) -> float:
        return 100 * Evaluation.of(self.codes[test], predicted).mean_class_accuracy


def load(name: str, folder: Path, splits: int) -> Dataset:
    images, labels = map(np.array, labelled_images(folder))
    kept = labels != NOT_A_CLASS
    codes = np.unique(labels[kept], return_inverse=True)[1]
    drawn = [draw_split(codes, *PROTOCOLS[name], seed) for seed in range(splits)]
    return Dataset(name, images[kept], codes, drawn)


def draw_split(codes: np.ndarray, trained: int, tested: int | None, seed: int) -> Split:
    random = np.random.default_rng(seed)
    classes = [random.permutation(np.flatnonzero(codes == code)) for code in np.unique(codes)]
    train = np.concatenate([rows[:trained] for rows in classes])
    return train, np.concatenate([rows[trained:][:tested] for rows in classes])


def single_levels(pyramids: scipy.sparse.csr_array) -> list[scipy.sparse.csr_array]:
    """Each level's histograms, unweighted. A pyramid's kernel is a weighted sum of theirs."""
    words = pyramids.shape[1] // cells_before(LEVELS + 1)
    return [
        pyramids[:, words * cells_before(level) : words * cells_before(level + 1)] / float(weight)
        for level, weight in enumerate(level_weights(LEVELS))
    ]


def table_rows(data: Dataset, split: Split, kernels: list[np.ndarray]) -> Results:
    """A level's kernel has a row for each training and then each test image."""
    train, test = split

    def accuracy(kernel: np.ndarray) -> float:
        coefficients, intercepts = solve_kernel(kernel[: len(train)], data.codes[train], C)
        scores = kernel[len(train) :] @ coefficients.T + intercepts
        return data.accuracy(test, scores.argmax(axis=1))

    for level, kernel in enumerate(kernels):
        if level:
            yield f"level {level}, single", accuracy(kernel)
        weights = level_weights(level).tolist()
        yield (
            f"level {level}, pyramid",
            accuracy(sum(map(np.multiply, weights, kernels, strict=False))),
        )


def shared_table(data: Dataset, pyramids: scipy.sparse.csr_array) -> Results:
    """With words that no split has shaped, one set of kernels serves all splits."""
    kernels = [similarity(level, metric="intersection") for level in single_levels(pyramids)]
    for train, test in data.splits:
        cut = [kernel[np.r_[train, test]].take(train, axis=1) for kernel in kernels]
        yield from table_rows(data, (train, test), cut)


def weak(data: Dataset, _: Path | None) -> Results:
    encoder = SpatialPyramid(levels=LEVELS, features="edges", area=None)
    return shared_table(data, encoder.fit_transform(data.images))


def strong(data: Dataset, words_from: Path | None) -> Results:
    if words_from:
        encoder = SpatialPyramid(WORDS, LEVELS, area=None).fit(words_from)
        yield from shared_table(data, encoder.transform(data.images))
        return
    found = extract_many(Extraction("dense-sift", None, None), data.images)
    features = np.fromiter((each for _, each in found), object)
    for seed, (train, test) in enumerate(data.splits):
        encoder = SpatialPyramid(WORDS, LEVELS, seed=seed)
        known = single_levels(encoder.fit_transform(features[train]))
        unseen = single_levels(encoder.transform(features[test]))
        kernels = [
            np.vstack([similarity(a, None, "intersection"), similarity(b, a, "intersection")])
            for a, b in zip(known, unseen, strict=True)
        ]
        yield from table_rows(data, (train, test), kernels)


def classifier(method: str, data: Dataset, words_from: Path | None) -> Results:
    """`ImageClassifier(method)`, or with `words_from` its two halves, to encode only once."""
    model, samples = ImageClassifier(method, area=None), data.images
    if words_from:
        encoder, model = model._parts()
        samples = encoder.fit(words_from).transform(data.images)
    for train, test in data.splits:
        predicted = model.fit(samples[train], data.codes[train]).predict(samples[test])
        yield f"ImageClassifier({method!r})", data.accuracy(test, predicted)


def learned(data: Dataset, _: Path | None) -> Results:
    """The two halves of `ImageClassifier("learned")`, to embed each grey picture only once."""
    encoder, model = ImageClassifier("learned")._parts()
    used = np.unique(np.concatenate([rows for split in data.splits for rows in split]))
    samples = np.zeros((len(data.images), encoder.width_), np.float32)
    samples[used] = encoder.fit_transform(
        decode(image.source).pixels for image in data.images[used]
    )
    for train, test in data.splits:
        predicted = model.fit(samples[train], data.codes[train]).predict(samples[test])
        yield "ImageClassifier('learned')", data.accuracy(test, predicted)


def speed(data: Dataset) -> None:
    """One split at level 2, from files to accuracy, beside the script that people write."""
    paths, (train, test) = np.array([image.source for image in data.images]), data.splits[0]

    def ours(known: np.ndarray, labels: np.ndarray, unseen: np.ndarray) -> np.ndarray:
        return ImageClassifier("pyramid", WORDS, 2, area=None).fit(known, labels).predict(unseen)

    seconds = []
    for name, run in ("visword", ours), ("the usual script", usual_scripts.spatial_pyramid):
        start = time.perf_counter()
        accuracy = data.accuracy(test, run(paths[train], data.codes[train], paths[test]))
        seconds.append(time.perf_counter() - start)
        print(f"{data.name}, one split, {name}: {seconds[-1]:.1f} s, accuracy {accuracy:.1f}")
    print(f"visword is {seconds[1] / seconds[0]:.1f} times as fast\n", flush=True)


PARTS: dict[str, Callable[[Dataset, Path | None], Results]] = {
    "weak": weak,
    "strong": strong,
    "bayes": functools.partial(classifier, "bayes"),
    "fisher": functools.partial(classifier, "fisher"),
    "learned": learned,
}


def report(data: Dataset, part: str, words_from: Path | None) -> None:
    start, rows = time.perf_counter(), defaultdict(list)
    for name, accuracy in PARTS[part](data, words_from):
        rows[name].append(accuracy)
    pyramids, singles = PAPER.get((data.name, part), ((), ()))
    paper = {f"level {level}, pyramid": figure for level, figure in enumerate(pyramids)}
    paper |= {f"level {level}, single": figure for level, figure in enumerate(singles)}
    print(f"{data.name}, {part}: {len(data.splits)} splits in {time.perf_counter() - start:.0f} s")
    for name, accuracies in rows.items():
        mean = np.mean(accuracies)
        beside = f"   paper {paper[name]:.1f}  {mean - paper[name]:+.1f}" if name in paper else ""
        print(f"  {name:30}{mean:.1f} ± {np.std(accuracies):.1f}{beside}")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scenes", type=Path, help="15 Scenes, a folder for each class")
    parser.add_argument("--caltech", type=Path, help="Caltech-101, a folder for each class")
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--only", nargs="+", choices=["speed", *PARTS], default=["speed", *PARTS])
    parser.add_argument(
        "--words-from",
        type=Path,
        help="learn words once, from these unrelated images, and not in each split",
    )
    options = parser.parse_args()
    folders = {name: folder for name in PROTOCOLS if (folder := getattr(options, name))}
    if not folders:
        parser.error("give --scenes, --caltech or both")
    for name, folder in folders.items():
        data = load(name, folder, options.splits)
        if name == "scenes" and "speed" in options.only:
            speed(data)
        for part in PARTS:
            if part in options.only:
                report(data, part, options.words_from)


if __name__ == "__main__":
    main()
