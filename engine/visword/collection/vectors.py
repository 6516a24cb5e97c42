"""A collection's bags of words as a sparse matrix."""

from dataclasses import dataclass
from itertools import batched
from typing import get_args

import numpy as np
import scipy.sparse

from visword.backend.protocol import Backend
from visword.choices import Weighting
from visword.options import check_choice
from visword.search.weighting import idf
from visword_storage.batch import IMAGES_AT_ONCE
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import WordCounts

WEIGHTINGS = get_args(Weighting)


@dataclass(frozen=True, eq=False)
class Vectors:
    keys: list[str]
    matrix: scipy.sparse.csr_matrix  # float32, a row for each key and a column for each word


def vectors(backend: Backend, words: int, weighting: str) -> Vectors:
    check_choice("weighting", weighting, WEIGHTINGS)
    keys: list[str] = []
    blocks = [scipy.sparse.csr_matrix((0, words), dtype=np.float32)]
    for some in batched((e.key for e in backend.scan(Filter())), IMAGES_AT_ONCE, strict=False):
        if found := backend.read(WordCounts(), some):  # others may be removing images
            present = sorted(found)
            distinct, counts = zip(*map(found.__getitem__, present), strict=True)
            starts = np.cumsum([0, *map(len, distinct)])
            arrays = (np.concatenate(counts, dtype=np.float32), np.concatenate(distinct), starts)
            blocks.append(scipy.sparse.csr_matrix(arrays, (len(present), words)))
            keys += present
    matrix = scipy.sparse.vstack(blocks, "csr")
    if weighting == "tfidf":
        rarity = idf(np.bincount(matrix.indices, minlength=words), len(keys))
        matrix.data *= rarity.astype(np.float32)[matrix.indices]
    return Vectors(keys, matrix)
