"""Two ways to k-means at up to a million words. Both take int16 points on the lattice."""

from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import scipy.sparse

from visword.progress import Advance
from visword.threads import parallel
from visword.vocabulary.kernels import group
from visword.vocabulary.quantizer import Quantizer, to_lattice

MOST_FLAT_WORDS = 2048  # up to here, searching every word costs no more than probing cells
ITERATIONS = 10
MINIBATCH_EPOCHS = 2
STEPS = 100  # what a method reports to `advance` in all


def hierarchical(points: np.ndarray, words: int, seed: int, advance: Advance) -> Quantizer:
    """Cluster into cells, then each cell into a share of the words that follows its population."""
    if words <= MOST_FLAT_WORDS:
        centroids = _lloyd(points, words, seed, 2 * ITERATIONS)
        advance(STEPS)
        return Quantizer.flat(centroids)

    cells = _lloyd(points, _cell_count(words), seed, ITERATIONS)
    advance(STEPS // 4)
    order, starts = group(Quantizer.flat(cells).nearest(points).ravel(), len(cells))
    advance(STEPS // 4)
    quotas = _apportion(words, np.diff(starts))

    def split(cell: int) -> np.ndarray:
        members = points[order[starts[cell] : starts[cell + 1]]]
        return _lloyd(members, int(quotas[cell]), seed + cell, ITERATIONS, one_core=True)

    used, parts = np.flatnonzero(quotas), []
    for batch in np.array_split(used, STEPS // 2):
        parts += parallel(split, batch.tolist())
        advance(1)
    return Quantizer(cells[used], np.cumsum(np.r_[0, quotas[used]]), np.concatenate(parts))


def minibatch(points: np.ndarray, words: int, seed: int, advance: Advance) -> Quantizer:
    """Each word is the running mean of the points that random batches gave it (Sculley 2010)."""
    random = np.random.default_rng(seed)
    means = points[random.choice(len(points), words, replace=False)].astype(np.float32)
    seen = np.ones(words, np.float32)
    cells = _cells_over(means, seed)
    size = max(4096, 2 * words)
    batches = max(10, MINIBATCH_EPOCHS * len(points) // size)
    for step in range(batches):
        quantizer, order = _arrange(means, cells)
        batch = points[random.integers(len(points), size=size)]
        labels = order[quantizer.nearest(batch).ravel()]
        ones = np.ones(size, np.float32)
        membership = scipy.sparse.csr_array((ones, (labels, np.arange(size))), (words, size))
        counts = membership @ ones
        seen += counts
        means += (membership @ batch - counts[:, None] * means) / seen[:, None]
        advance(STEPS * (step + 1) // batches - STEPS * step // batches)
    return _arrange(means, _cells_over(means, seed))[0]


def _lloyd(
    points: np.ndarray, count: int, seed: int, iterations: int, one_core: bool = False
) -> np.ndarray:
    if len(points) > 256 * count:  # faiss would use no more; sampling first saves a float copy
        points = points[np.random.default_rng(seed).choice(len(points), 256 * count, replace=False)]
    kmeans = faiss.Kmeans(
        points.shape[1], count, niter=iterations, seed=seed % 2**31, min_points_per_centroid=1
    )

    def train() -> None:
        if one_core:
            faiss.omp_set_num_threads(1)  # for this thread alone
        kmeans.train(points.astype(np.float32))

    # OpenMP keeps a team for each thread that has called it. A fork copies that thread without its
    # team, which it would then wait for for ever. A new thread has none, and leaves none behind.
    thread = ThreadPoolExecutor(1)
    trained = thread.submit(train)
    thread.shutdown(wait=False)
    trained.result()
    return to_lattice(np.asarray(kmeans.centroids))


def _cell_count(words: int) -> int:
    """Balances scanning the cells against scanning the words of the probed ones."""
    return round((10 * words) ** 0.5)


def _apportion(total: int, populations: np.ndarray) -> np.ndarray:
    """Share out `total` in proportion, by largest remainder. No share exceeds its population."""
    quotas, remainders = np.divmod(total * populations, populations.sum())
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return quotas


def _cells_over(means: np.ndarray, seed: int) -> np.ndarray:
    count = 1 if len(means) <= MOST_FLAT_WORDS else _cell_count(len(means))
    return _lloyd(means, count, seed, ITERATIONS)


def _arrange(means: np.ndarray, cells: np.ndarray) -> tuple[Quantizer, np.ndarray]:
    """Group words by nearest cell. Word w of the quantizer is `means[order[w]]`."""
    centroids = to_lattice(means)
    homes = Quantizer.flat(cells).nearest(centroids.astype(np.int16)).ravel()
    order, starts = group(homes, len(cells))
    return Quantizer(cells[np.diff(starts) > 0], np.unique(starts), centroids[order]), order
