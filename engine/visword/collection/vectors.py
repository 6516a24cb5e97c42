"""A collection's bags of words as a sparse matrix."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from visword.backend.protocol import Backend
from visword.options import check_choice
from visword.search.weighting import idf
from visword_storage.catalogue.filters import Filter
from visword_storage.store import IMAGES_AT_ONCE

WEIGHTINGS = ("tfidf", "frequency")


@dataclass(frozen=True, eq=False)
class Vectors:
    keys: list[str]
    matrix: scipy.sparse.csr_matrix  # float32, a row for each key and a column for each word


def vectors(backend: Backend, words: int, weighting: str) -> Vectors:
    check_choice("weighting", weighting, WEIGHTINGS)
    keys = [entry.key for entry in backend.scan(Filter())]
    blocks = [scipy.sparse.csr_matrix((0, words), dtype=np.float32)]
    for first in range(0, len(keys), IMAGES_AT_ONCE):
        terms = backend.terms(keys[first : first + IMAGES_AT_ONCE])
        arrays = (terms.counts.astype(np.float32), terms.words, terms.starts)
        blocks.append(scipy.sparse.csr_matrix(arrays, (len(terms.starts) - 1, words)))
    matrix = scipy.sparse.vstack(blocks, "csr")
    if weighting == "tfidf":
        rarity = idf(np.bincount(matrix.indices, minlength=words), len(keys))
        matrix.data *= rarity.astype(np.float32)[matrix.indices]
    return Vectors(keys, matrix)
