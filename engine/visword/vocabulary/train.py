"""Training a vocabulary: sample, cluster, and learn the signature's projection."""

import math
from collections.abc import Callable

import numpy as np

from visword.errors import OptionError, VocabularyError
from visword.features.batch import Images
from visword.features.registry import embed, extractor
from visword.options import check_choice, check_count
from visword.progress import Advance, Progress, progress_bar
from visword.threads import parallel
from visword.vocabulary import kmeans, small
from visword.vocabulary.file import MOST_WIDTH, MOST_WORDS
from visword.vocabulary.kernels import SIGNATURE_BITS
from visword.vocabulary.quantizer import POINTS_AT_ONCE, Grid, Quantizer, padded
from visword.vocabulary.sample import Sample, sample_descriptors

# A method takes int16 points, the number of words, a seed, and a counter of `kmeans.STEPS` steps.
METHODS: dict[str, Callable[[np.ndarray, int, int, Advance], Quantizer]] = {
    "hierarchical": kmeans.hierarchical,
    "minibatch": kmeans.minibatch,
    "mean-shift": small.mean_shift,
    "agglomerative": small.agglomerative,
}
LEAST_WORDS = 16
LEAST_DESCRIPTORS_A_WORD = 4
STATISTICS_SAMPLE = 100_000  # descriptors that set the lattice and the projection


def train(
    images: Images,
    words: int,
    method: str,
    features: str,
    seed: int,
    samples: int | None,
    progress: Progress,
) -> tuple[Grid, Quantizer, np.ndarray]:
    extractor(features)
    check_choice("method", method, METHODS)
    check_count("words", words, LEAST_WORDS, MOST_WORDS)
    small.check_words(method, words)
    check_count("seed", seed, 0)
    if samples is None:
        samples = min(max(100 * words, 100_000), 16_000_000)
    check_count("samples", samples, LEAST_DESCRIPTORS_A_WORD * words)

    random = np.random.default_rng(seed)
    sample = sample_descriptors(images, features, samples, random, progress)
    _require_enough(sample, words)
    descriptors = sample.descriptors
    few = random.choice(len(descriptors), min(len(descriptors), STATISTICS_SAMPLE), replace=False)
    values = embed(features, descriptors[few])
    if not 0 < values.shape[1] <= MOST_WIDTH:
        raise OptionError(f"descriptors must be 1 to {MOST_WIDTH} wide, not {values.shape[1]}")
    grid = Grid.around(values)
    points = np.empty((len(descriptors), padded(values.shape[1])), np.int16)

    def convert(first: int) -> None:
        piece = slice(first, first + POINTS_AT_ONCE)
        points[piece] = grid.points(embed(features, descriptors[piece]))

    parallel(convert, range(0, len(points), POINTS_AT_ONCE))
    with progress_bar("Clustering", kmeans.STEPS, progress) as advance:
        quantizer = METHODS[method](points, int(words), int(seed), advance)
    residuals = points[few] - quantizer.centroids[quantizer.nearest(points[few]).ravel()]
    return grid, quantizer, _projection(residuals.astype(np.float32), random)


def _require_enough(sample: Sample, words: int) -> None:
    needed = LEAST_DESCRIPTORS_A_WORD * words
    if not sample.images:
        raise VocabularyError("found no image with features to train on")
    if sample.found < needed:
        raise VocabularyError(
            f"{words:,} words need at least {needed:,} descriptors, and these {sample.images:,} "
            f"images have {sample.found:,}. About "
            f"{math.ceil(needed * sample.images / sample.found):,} such images would do, and ten "
            f"times as many is better; or ask for at most "
            f"{sample.found // LEAST_DESCRIPTORS_A_WORD:,} words"
        )


def _projection(residuals: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The residuals' principal directions, half whitened, then rotated so bits carry as much."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    scales = (np.maximum(variances, 0) + variances[-1] / 100 + 1) ** -0.25
    directions = (axes * scales).T[::-1][:SIGNATURE_BITS]
    rotation = np.linalg.qr(random.standard_normal((SIGNATURE_BITS, SIGNATURE_BITS)))[0]
    projection = rotation[:, : len(directions)] @ directions
    return np.rint(127 * projection / np.abs(projection).max()).astype(np.int16, order="C")
