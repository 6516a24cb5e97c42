"""Improved Fisher vectors (Perronnin, Sánchez and Mensink 2010) over a spatial pyramid."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from visword.choices import FeatureKind
from visword.errors import ImageError, OptionError, VocabularyError
from visword.features.batch import Source
from visword.features.model import Features
from visword.features.registry import embed
from visword.memory import machine_bytes
from visword.options import check_count
from visword.progress import Progress, progress_bar
from visword.recognition.encoder import Area, Encoder, extracted, extraction
from visword.recognition.pyramid import MOST_LEVELS, cell_of, cells_before
from visword.recognition.sources import OnFailure
from visword_storage.compiled import kernel

DIMENSIONS = 64  # that descriptors are reduced to
MOST_GAUSSIANS = 1024
SAMPLE_IMAGES = 300
SAMPLE_DESCRIPTORS = 60_000
LEAST_DESCRIPTORS_A_GAUSSIAN = 10
EM_STEPS = 20
VARIANCE_FLOOR = 0.02  # of the mean variance: blank patches would otherwise collapse a Gaussian
NEGLIGIBLE = 5.0  # a Gaussian this many nats less likely than a point's best gets none of it
POINTS_AT_ONCE = 1024  # stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Mixture:
    """Diagonal Gaussians over `descriptors @ basis - offset`. All arrays are float32."""

    basis: np.ndarray  # (width, d)
    offset: np.ndarray  # (d,)
    priors: np.ndarray  # (k,)
    means: np.ndarray  # (k, d)
    variances: np.ndarray  # (k, d)

    @classmethod
    def learn(cls, values: np.ndarray, gaussians: int, seed: int) -> Mixture:
        if not np.ptp(values, axis=0).any():
            raise VocabularyError("the images are blank: all their descriptors are the same")
        pca = PCA(min(DIMENSIONS, *values.shape), svd_solver="covariance_eigh")
        points = pca.fit_transform(values.astype(np.float64))
        scale = 1 / points.std()
        model = GaussianMixture(
            gaussians,
            covariance_type="diag",
            reg_covar=VARIANCE_FLOOR,
            max_iter=EM_STEPS,
            init_params="k-means++",
            random_state=seed % 2**32,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit((points * scale).astype(np.float32))
        basis = pca.components_.T * scale
        arrays = basis, pca.mean_ @ basis, model.weights_, model.means_, model.covariances_
        return cls(*(np.ascontiguousarray(array, np.float32) for array in arrays))

    @cached_property
    def quadratic(self) -> tuple[np.ndarray, np.ndarray]:
        """`[x, x²] @ first + second` is ln(prior * density) of each Gaussian, up to a constant."""
        spread = (self.means**2 / self.variances + np.log(self.variances)).sum(axis=1)
        terms = np.hstack([self.means / self.variances, -0.5 / self.variances])
        return np.ascontiguousarray(terms.T), np.log(self.priors) - spread / 2

    def gradients(self, masses: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """By priors, means and deviations, (cells, k, 1 + 2d), from sums of 1 and of [x, x²].

        The first is often left out, but it alone tells classes that have Gaussians to themselves.
        """
        first, second = np.split(moments, 2, axis=2)
        masses = masses[..., None]
        centred = first - masses * self.means
        by_deviation = (second - self.means * (first + centred)) / self.variances - masses
        parts = masses, centred / np.sqrt(self.variances), by_deviation / math.sqrt(2)
        return np.concatenate(parts, axis=2) / np.sqrt(self.priors)[:, None]


class FisherVectors(Encoder):
    """Images to dense unit vectors for a linear classifier.

    Each cell of the pyramid tells how its descriptors depart from a mixture of `words` Gaussians.
    The other options are those of `SpatialPyramid`.
    """

    FEATURES = "multiscale-sift"

    def __init__(
        self,
        words: int = 32,
        levels: int = 2,
        *,
        features: FeatureKind | None = None,
        area: Area = "auto",
        seed: int = 0,
        progress: Progress = None,
    ) -> None:
        self.words = words
        self.levels = levels
        self.features = features
        self.area = area
        self.seed = seed
        self.progress = progress

    @property
    def width_(self) -> int:
        """The number of columns."""
        return cells_before(self.levels + 1) * (
            self.mixture_.priors.size + 2 * self.mixture_.means.size
        )

    def _learn(self, sources: list[Source], on_failure: OnFailure) -> list[Source]:
        check_count("words", self.words, 1, MOST_GAUSSIANS)
        check_count("levels", self.levels, 0, MOST_LEVELS)
        check_count("seed", self.seed, 0)
        settings = extraction(self.features or self.FEATURES, self.area)
        random = np.random.default_rng(self.seed)
        chosen = random.permutation(len(sources))[:SAMPLE_IMAGES]
        each = max(SAMPLE_DESCRIPTORS, 200 * self.words) // len(chosen)
        sample: list[np.ndarray] = []
        with progress_bar("Learning words", len(chosen), self.progress) as advance:
            for found in extracted(settings, sources, chosen, on_failure):
                advance(1)
                if found is not None:
                    rows = random.choice(len(found), min(len(found), each), replace=False)
                    sample.append(embed(settings.features, found.descriptors[rows]))
                    _check_width(sample[-1], sample[0].shape[1])
        count, needed = sum(map(len, sample)), LEAST_DESCRIPTORS_A_GAUSSIAN * self.words
        if count < needed:
            raise VocabularyError(
                f"{self.words:,} words need at least {needed:,} descriptors, "
                f"and these images have {count:,}"
            )
        with threadpool_limits(1):  # its matrices are too thin to gain from threads
            self.mixture_ = Mixture.learn(np.concatenate(sample), self.words, self.seed)
        self.extraction_ = settings
        return sources

    def _encode(self, features: Features) -> np.ndarray:
        masses, moments = self._sums(features)
        parts = []
        for level in range(self.levels, -1, -1):
            cells = _normalized(self.mixture_.gradients(masses, moments))
            parts.append(cells / math.sqrt(len(cells) * (self.levels + 1)))  # levels count alike
            if level:
                masses, moments = _coarser(masses), _coarser(moments)
        return np.concatenate(parts[::-1], axis=None)

    def _sums(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """For each cell of the finest grid and each Gaussian, its share of 1 and of [x, x²]."""
        mixture, cells = self.mixture_, cell_of(features, self.levels)
        terms, constants = mixture.quadratic
        masses = np.zeros((4**self.levels, len(constants)), np.float32)
        moments = np.zeros((*masses.shape, len(terms)), np.float32)
        for first in range(0, len(features), POINTS_AT_ONCE):
            piece = slice(first, first + POINTS_AT_ONCE)
            values = embed(self.extraction_.features, features.descriptors[piece])
            _check_width(values, len(mixture.basis))
            powers = _with_squares(values @ mixture.basis, mixture.offset)
            _accumulate(powers, powers @ terms, constants, cells[piece], masses, moments)
        return masses, moments

    def _stack(self, rows: Iterator[np.ndarray | None], count: int) -> np.ndarray:
        most = machine_bytes() // 2 // (4 * self.width_)
        if count > most:
            raise OptionError(
                f"half of this machine's memory holds the Fisher vectors of {most:,} images, not "
                f"{count:,}; each level fewer makes them a quarter as long"
            )
        matrix = np.zeros((count, self.width_), np.float32)
        for position, row in enumerate(rows):
            if row is not None:
                matrix[position] = row
        return matrix


def _check_width(values: np.ndarray, width: int) -> None:
    if values.shape[1] != width:
        raise ImageError(f"descriptors are {width} and {values.shape[1]} wide")


def _normalized(gradients: np.ndarray) -> np.ndarray:
    """Give each cell unit length, after square roots of each value and of each Gaussian's length.

    The roots keep a repeated texture from drowning out the rest.
    """
    sizes = np.abs(gradients)
    lengths = np.sqrt(sizes.sum(axis=2, keepdims=True))
    sizes /= np.maximum(lengths * lengths.sum(axis=1, keepdims=True), 1e-12)
    return np.copysign(np.sqrt(sizes, out=sizes), gradients, out=sizes)


def _coarser(sums: np.ndarray) -> np.ndarray:
    """Add up each 2 x 2 cells of a square grid that lies along the first axis."""
    half = math.isqrt(len(sums)) // 2
    return sums.reshape(half, 2, half, 2, -1).sum(axis=(1, 3)).reshape(-1, *sums.shape[1:])


@kernel
def _with_squares(points: np.ndarray, offset: np.ndarray) -> np.ndarray:
    powers = np.empty((len(points), 2, points.shape[1]), np.float32)
    for row in range(len(points)):
        for column in range(points.shape[1]):
            value = points[row, column] - offset[column]
            powers[row, 0, column], powers[row, 1, column] = value, value * value
    return powers.reshape(len(points), -1)


@kernel
def _accumulate(
    powers: np.ndarray,
    likelihoods: np.ndarray,
    constants: np.ndarray,
    cells: np.ndarray,
    masses: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Add each row of `powers` to its cell, shared among its likely Gaussians by posterior."""
    likely, shares = np.empty(len(constants), np.uint32), np.empty(len(constants), np.float32)
    for row in range(len(powers)):
        best = np.float32(-np.inf)
        for gaussian in range(len(constants)):
            shares[gaussian] = likelihoods[row, gaussian] + constants[gaussian]
            best = shares[gaussian] if shares[gaussian] > best else best
        count, least = 0, best - np.float32(NEGLIGIBLE)
        for gaussian in range(len(constants)):
            likely[count] = gaussian
            count += shares[gaussian] >= least
        total = np.float32(0)
        for gaussian in likely[:count]:
            shares[gaussian] = np.exp(shares[gaussian] - best)
            total += shares[gaussian]
        cell = np.uint32(cells[row])
        for gaussian in likely[:count]:
            posterior = shares[gaussian] / total
            masses[cell, gaussian] += posterior
            for column in range(powers.shape[1]):
                moments[cell, gaussian, column] += posterior * powers[row, column]
