"""Comparing the vectors of images: the whole matrix, or each image's nearest few."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from visword.choices import Metric
from visword.options import check_choice, check_count
from visword.recognition.intersection import intersections
from visword.recognition.vectors import as_matrix, as_sparse, check_width, densified

SCORES_AT_ONCE = 1 << 23


def _dot(a: Any, b: Any) -> np.ndarray:
    return safe_sparse_dot(a, b.T, dense_output=True)


METRICS: dict[str, Callable[[Any, Any], np.ndarray]] = {
    "cosine": _dot,
    "euclidean": euclidean_distances,
    "dot": _dot,
    "intersection": intersections,
}


@dataclass(frozen=True, eq=False)
class Neighbours:
    rows: np.ndarray  # (queries, k), nearest first
    scores: np.ndarray  # (queries, k)


def similarity(a: Any, b: Any = None, metric: Metric = "cosine") -> np.ndarray:
    """Compare each row of `a` with each row of `b`, or of `a` itself.

    "euclidean" gives distances, where less is closer. A zero vector has cosine 0 with any other.
    """
    left, right = _prepared(a, b, metric)
    return METRICS[metric](left, right)


def nearest(
    vectors: Any, k: int = 5, *, queries: Any = None, metric: Metric = "cosine"
) -> Neighbours:
    """The `k` rows of `vectors` closest to each query, or all of them if there are fewer.

    Without `queries`, each row is one, and is not its own neighbour.
    """
    check_count("k", k)
    rows, asked = _prepared(vectors, queries, metric)
    k = min(k, rows.shape[0] - (queries is None))
    sign = 1 if metric == "euclidean" else -1
    found = np.empty((asked.shape[0], k), np.int64)
    scores = np.empty(found.shape)
    step = max(1, SCORES_AT_ONCE // rows.shape[0])
    for first in range(0, len(found), step):
        piece = slice(first, first + step)
        costs = METRICS[metric](asked[piece], rows)
        costs *= sign
        if queries is None:
            np.fill_diagonal(costs[:, first:], np.inf)
        best = np.sort(np.argpartition(costs, max(k - 1, 0))[:, :k])
        found[piece] = np.take_along_axis(
            best, np.take_along_axis(costs, best, 1).argsort(kind="stable"), 1
        )
        scores[piece] = sign * np.take_along_axis(costs, found[piece], 1)
    return Neighbours(found, scores)


def _prepared(a: Any, b: Any, metric: Metric) -> tuple[Any, Any]:
    check_choice("metric", metric, METRICS)
    left = _for_metric(a, metric)
    right = left if b is None else _for_metric(b, metric)
    check_width(right, left.shape[1])
    return left, right


def _for_metric(vectors: Any, metric: Metric) -> Any:
    if metric == "intersection":
        return as_sparse(vectors)
    matrix = densified(as_matrix(vectors))
    return normalize(matrix) if metric == "cosine" else matrix
