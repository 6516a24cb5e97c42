"""Mean shift and agglomerative clustering, whose cost suits small vocabularies only."""

import numpy as np

from visword.errors import OptionError
from visword.progress import Advance
from visword.vocabulary.kmeans import STEPS
from visword.vocabulary.quantizer import Quantizer, to_lattice

MOST_WORDS = 1000
POINTS_A_WORD = 10
LEAST_POINTS = 4000
SEEDS = 8  # windows that climb at once, of which the densest becomes a word
MOST_SHIFTS = 10
COVERED = 0.8  # the share of points that windows take; the rest are outliers


def check_words(method: str, words: int) -> None:
    """Refuse a size that these methods cannot handle. Other methods pass."""
    if method in ("mean-shift", "agglomerative") and words > MOST_WORDS:
        raise OptionError(
            f"{method} clustering compares all pairs, so it makes at most {MOST_WORDS:,} words, "
            f"not {words:,}; the hierarchical and minibatch methods have no such limit"
        )


def agglomerative(points: np.ndarray, words: int, seed: int, advance: Advance) -> Quantizer:
    """Ward's merging, stopped at `words` clusters. Each word is a cluster's mean."""
    from scipy.cluster.hierarchy import DisjointSet, ward

    check_words("agglomerative", words)
    sample = _sample(points, words, np.random.default_rng(seed))
    clusters = DisjointSet(range(2 * len(sample) - words))  # merge i makes node len(sample) + i
    for node, children in enumerate(ward(sample)[: len(sample) - words, :2], len(sample)):
        for child in children:
            clusters.merge(node, int(child))
    _, labels = np.unique([clusters[row] for row in range(len(sample))], return_inverse=True)
    advance(STEPS)
    means = [sample[labels == word].mean(axis=0) for word in range(words)]
    return Quantizer.flat(to_lattice(np.array(means)))


def mean_shift(points: np.ndarray, words: int, seed: int, advance: Advance) -> Quantizer:
    """Climb to a mode of the density, make it a word, and remove the points around it.

    Without the removal (Jurie and Triggs 2005), nearly all descriptors climb to one mode. A window
    holds a fixed number of points, so that there is no bandwidth to choose.
    """
    check_words("mean-shift", words)
    random = np.random.default_rng(seed)
    left = _sample(points, words, random)
    window = max(1, int(COVERED * len(left) / words))
    modes = np.empty((words, left.shape[1]), np.float32)
    for word in range(words):
        modes[word], members = _densest_mode(left, window, random)
        left = np.delete(left, members, axis=0)
        advance(STEPS * (word + 1) // words - STEPS * word // words)
    return Quantizer.flat(to_lattice(modes))


def _densest_mode(
    points: np.ndarray, window: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A mode, and the rows of the `window` points whose mean it is."""
    half_norms = np.einsum("ij,ij->i", points, points) / 2
    centres = points[random.integers(len(points), size=SEEDS)]
    for _ in range(MOST_SHIFTS):
        members = np.argpartition(half_norms - centres @ points.T, window - 1)[:, :window]
        before, centres = centres, points[members].mean(axis=1)
        if np.abs(centres - before).max() < 0.5:
            break
    densest = points[members].var(axis=1).sum(axis=1).argmin()
    return centres[densest], members[densest]


def _sample(points: np.ndarray, words: int, random: np.random.Generator) -> np.ndarray:
    """Random points, all different where there are enough: copies would become equal words."""
    size = max(LEAST_POINTS, POINTS_A_WORD * words)
    drawn = points[random.permutation(len(points))[: 4 * size]]
    distinct = random.permutation(np.unique(drawn, axis=0))
    return (distinct if len(distinct) >= words else drawn)[:size].astype(np.float32)
