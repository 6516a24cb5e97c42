"""One-against-all support vector machines: with the intersection kernel, and linear."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
import scipy.sparse
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from visword.errors import OptionError
from visword.recognition.intersection import intersections
from visword.recognition.vectors import as_matrix, as_sparse, check_width
from visword.threads import parallel
from visword_storage.compiled import kernel

MOST_KERNEL_IMAGES = 20_000  # the kernel matrix of these takes 4.8 GB while it is built
ROWS_AT_ONCE = 4096  # whose kernel or Gram matrix is built in one piece
BLOCK = 256  # rows that the linear solver optimizes together, where there are more
TOLERANCE = 0.01  # on the dual gradient within a block, in units of the margin
PASS_TOLERANCE = 0.05  # and over all blocks
MOST_PASSES = 100


def check_positive(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise OptionError(f"{name} must be a number above 0, not {value!r}")


def check_kernel_size(images: int) -> None:
    if images > MOST_KERNEL_IMAGES:
        raise OptionError(
            f"a kernel SVM trains on at most {MOST_KERNEL_IMAGES:,} images, not {images:,}; "
            "the fisher method grows linearly"
        )


def check_label_count(labels: np.ndarray, images: int) -> None:
    if labels.shape != (images,):
        raise OptionError(f"{images:,} images need as many labels, not shape {labels.shape}")


def checked_labels(labels: Any, images: int) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each image's position among them."""
    labels = np.asarray(labels)
    check_label_count(labels, images)
    try:
        if type_of_target(labels) not in ("binary", "multiclass"):
            raise ValueError("they are fractions or objects")
        classes, codes = np.unique(labels, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise OptionError(f"labels must be all strings or all whole numbers: {error}") from error
    if len(classes) < 2:
        raise OptionError("a classifier needs images of at least two classes")
    return classes, codes


def margins(scores: np.ndarray) -> np.ndarray:
    """Scores by class, or for two classes one number that favours the second, as is usual."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


class _OneAgainstAll(ClassifierMixin, BaseEstimator):
    classes_: np.ndarray

    def __init__(self, C: float = 10.0) -> None:
        self.C = C

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return margins(self._scores(X))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.classes_[self._scores(X).argmax(axis=1)]

    def _scores(self, vectors: Any) -> np.ndarray:
        raise NotImplementedError


class IntersectionSVM(_OneAgainstAll):
    """libsvm with the histogram intersection kernel. Its cost is quadratic in the images."""

    def fit(self, X: Any, y: Any) -> Self:
        check_positive("C", self.C)
        histograms = as_sparse(X)
        check_kernel_size(histograms.shape[0])
        self.classes_, codes = checked_labels(y, histograms.shape[0])
        gram = intersections(histograms, histograms)
        coefficients, self.intercept_ = solve_kernel(gram, codes, self.C)
        supports = np.flatnonzero(coefficients.any(axis=0))
        self.support_vectors_, self.dual_coef_ = histograms[supports], coefficients[:, supports]
        return self

    def _scores(self, vectors: Any) -> np.ndarray:
        histograms = as_sparse(vectors)
        check_width(histograms, self.support_vectors_.shape[1])
        firsts = range(0, histograms.shape[0], ROWS_AT_ONCE)
        pieces = (histograms[first : first + ROWS_AT_ONCE] for first in firsts)
        scores = [self.dual_coef_ @ intersections(self.support_vectors_, piece) for piece in pieces]
        return np.hstack(scores).T + self.intercept_


def solve_kernel(gram: np.ndarray, codes: np.ndarray, C: float) -> tuple[np.ndarray, np.ndarray]:
    """Dual coefficients (classes, images) and intercepts, from the images' kernel matrix."""
    gram = np.ascontiguousarray(gram, np.float64)
    coefficients = np.zeros((codes.max() + 1, len(codes)), np.float32)

    def solve(code: int) -> float:
        with sklearn.config_context(assume_finite=True):  # or each class would scan the matrix
            machine = SVC(kernel="precomputed", C=C).fit(gram, codes == code)
        coefficients[code, machine.support_] = machine.dual_coef_[0]
        return machine.intercept_[0]

    return coefficients, np.array(parallel(solve, range(len(coefficients))))


class LinearSVM(_OneAgainstAll):
    """The problem that scikit-learn's `LinearSVC` solves, for long dense vectors.

    liblinear would copy them at four times the size, and read them for each class and sweep.
    Here random blocks of rows are optimized in turn, through their Gram matrices, so that all
    classes share a few matrix products. A pass is linear in the images.
    """

    def fit(self, X: Any, y: Any) -> Self:
        check_positive("C", self.C)
        vectors = as_matrix(X)
        if scipy.sparse.issparse(vectors):
            raise OptionError("LinearSVM takes dense vectors; for sparse ones, use LinearSVC")
        vectors = np.ascontiguousarray(vectors, np.float32)
        self.classes_, codes = checked_labels(y, len(vectors))
        self.coef_ = np.zeros((len(self.classes_), vectors.shape[1]), np.float32)
        self.intercept_ = np.zeros(len(self.classes_), np.float32)
        signs = np.where(codes == np.arange(len(self.classes_))[:, None], 1, -1).astype(np.float32)
        duals = np.zeros_like(signs)

        def improve(rows: np.ndarray | slice) -> float:
            """Optimize the duals of these rows, and return how far from optimal they were."""
            block, sides, own = vectors[rows], signs[:, rows].copy(), duals[:, rows].copy()
            gram = block @ block.T + 1  # the intercept is a feature that is always 1
            scores = self.coef_ @ block.T + self.intercept_[:, None]
            ridge = np.float32(0.5 / self.C)
            violations = parallel(
                lambda c: _descend(gram, sides[c], ridge, own[c], scores[c]), range(len(scores))
            )
            change, duals[:, rows] = (own - duals[:, rows]) * sides, own
            self.coef_ += change @ block
            self.intercept_ += change.sum(axis=1)
            return max(violations)

        if len(vectors) <= ROWS_AT_ONCE:
            improve(slice(None))
            return self
        random = np.random.default_rng(0)
        for _ in range(MOST_PASSES):
            # The same blocks in every pass would take many times as many passes.
            order = random.permutation(len(vectors))
            blocks = np.array_split(order, math.ceil(len(order) / BLOCK))
            if max(map(improve, blocks)) < PASS_TOLERANCE:
                break
        return self

    def _scores(self, vectors: Any) -> np.ndarray:
        matrix = as_matrix(vectors)
        check_width(matrix, self.coef_.shape[1])
        return matrix @ self.coef_.T + self.intercept_


@kernel
def _descend(
    gram: np.ndarray, signs: np.ndarray, ridge: float, duals: np.ndarray, scores: np.ndarray
) -> float:
    """Dual coordinate descent on the squared hinge loss (Hsieh et al. 2008), in place.

    Returns the largest projected gradient of the first sweep.
    """
    order, state, at_first = np.arange(len(duals)), 1, 0.0
    for sweep in range(10 * MOST_PASSES):
        for place in range(len(order)):  # a fixed order converges far more slowly
            state = state * 48271 % 2147483647
            other = state % (place + 1)
            order[place], order[other] = order[other], order[place]
        worst = 0.0
        for row in order:
            gradient = signs[row] * scores[row] - 1 + ridge * duals[row]
            if duals[row] > 0 or gradient < 0:
                worst = max(worst, abs(gradient))
                step = max(-gradient / (gram[row, row] + ridge), -duals[row])
                duals[row] += step
                change = np.float32(step * signs[row])
                for column in range(len(scores)):
                    scores[column] += change * gram[row, column]
        if sweep == 0:
            at_first = worst
        if worst < TOLERANCE:
            break
    return at_first
