"""Checks on the matrices that callers pass: a row an image, dense or sparse."""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from visword.errors import OptionError

DENSE_SHARE = 0.05  # with more nonzeros than this, dense products are the faster


def as_matrix(vectors: Any) -> Any:
    """A finite floating-point matrix, CSR if it was sparse. One vector becomes one row."""
    try:
        if np.ndim(vectors) == 1:
            vectors = vectors.reshape(1, -1) if scipy.sparse.issparse(vectors) else [vectors]
        return check_array(vectors, accept_sparse="csr", dtype=(np.float64, np.float32))
    except (TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise OptionError(f"expected a matrix of numbers, a row an image: {cause}") from error


def as_sparse(histograms: Any) -> scipy.sparse.csr_array:
    """A CSR matrix with each entry stored once, and none below zero."""
    matrix = scipy.sparse.csr_array(as_matrix(histograms))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if matrix.nnz and matrix.data.min() < 0:
        raise OptionError("histograms cannot hold negative values")
    return matrix


def densified(matrix: Any) -> Any:
    """The matrix in the form that multiplies fastest."""
    full = scipy.sparse.issparse(matrix) and matrix.nnz > DENSE_SHARE * np.prod(matrix.shape)
    return matrix.toarray() if full else matrix


def check_width(matrix: Any, width: int) -> None:
    if matrix.shape[1] != width:
        raise OptionError(
            f"expected vectors of {width:,} columns, and these have {matrix.shape[1]:,}; "
            "they must come from the same vocabulary"
        )
