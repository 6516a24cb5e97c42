"""Bag of visual words as it is commonly written, with no visword: the baselines for timing."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2, vq
from sklearn.cluster import KMeans
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

WORDS = 200
SAMPLE = 100_000  # descriptors that are clustered; all of them would take far longer


def spatial_pyramid(known: Sequence[str], labels: np.ndarray, unseen: Sequence[str]) -> np.ndarray:
    """OpenCV's `compute` on a grid, scikit-learn's k-means and SVC, and a numpy kernel."""
    sift = cv2.SIFT.create()

    def describe(path: str) -> tuple[np.ndarray, np.ndarray]:
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        height, width = grey.shape
        grid = [(x, y) for y in range(8, height - 7, 8) for x in range(8, width - 7, 8)]
        # OpenCV's patch is six times the keypoint's size. The common size=16 is much slower.
        _, descriptors = sift.compute(grey, [cv2.KeyPoint(x, y, 16 / 6, 0) for x, y in grid])
        return np.array(grid) / (width, height), descriptors

    def pyramid(places: np.ndarray, descriptors: np.ndarray) -> np.ndarray:
        words, levels = kmeans.predict(descriptors), []
        for side, weight in (1, 0.25), (2, 0.25), (4, 0.5):
            x, y = (places * side).astype(int).T
            bins = (y * side + x) * WORDS + words
            levels.append(weight * np.bincount(bins, minlength=side * side * WORDS) / len(words))
        return np.concatenate(levels, dtype=np.float32)

    def kernel(rows: np.ndarray) -> np.ndarray:
        return np.array([np.minimum(row, train).sum(axis=1) for row in rows])

    described = [describe(path) for path in known]
    kmeans = KMeans(WORDS, random_state=0).fit(_sample([found for _, found in described]))
    train = np.array([pyramid(*image) for image in described])
    test = np.array([pyramid(*describe(path)) for path in unseen])
    machine = OneVsRestClassifier(SVC(kernel="precomputed", C=10)).fit(kernel(train), labels)
    return machine.predict(kernel(test))


def nearest_five(paths: Sequence[str], sift: cv2.SIFT) -> np.ndarray:
    """SIFT, 200 words by `scipy.cluster.vq`, tf-idf, and each image's five nearest by cosine."""
    described = []
    for path in paths:
        _, found = sift.detectAndCompute(cv2.imread(path, cv2.IMREAD_GRAYSCALE), None)
        described.append(np.empty((0, 128), np.float32) if found is None else np.float32(found))
    # Tutorials call `kmeans`, whose 20 restarts are far slower than these 20 steps.
    codebook, _ = kmeans2(_sample(described), WORDS, iter=20, minit="points", seed=0)
    counts = np.zeros((len(paths), WORDS), np.float32)
    for row, found in enumerate(described):
        if len(found):
            counts[row] = np.bincount(vq(found, codebook)[0], minlength=WORDS)
    vectors = counts * np.log(len(paths) / np.maximum((counts > 0).sum(axis=0), 1))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    return np.argsort(-cosines)[:, :5]


def _sample(described: list[np.ndarray]) -> np.ndarray:
    descriptors = np.concatenate(described)
    return descriptors[np.random.default_rng(0).permutation(len(descriptors))[:SAMPLE]]
