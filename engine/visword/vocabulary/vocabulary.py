"""The vocabulary: what turns descriptors into words and signatures."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from xxhash import xxh3_128_hexdigest

from visword.choices import Clustering, FeatureKind
from visword.errors import ImageError
from visword.features.registry import embed, newest_version
from visword.progress import Progress
from visword.threads import parallel, shares
from visword.vocabulary import file
from visword.vocabulary.kernels import group, in_blocks, sign_residuals
from visword.vocabulary.quantizer import Grid, Quantizer

if TYPE_CHECKING:
    from visword.features.batch import Images

DEFAULT_FILE = Path(__file__).with_name("default.vocab")


@dataclass(frozen=True, eq=False)
class Bag:
    """Descriptors gathered by word. Word `words[i]` has `members[starts[i] : starts[i + 1]]`."""

    words: np.ndarray  # (m,) int32, ascending
    signatures: np.ndarray  # (m,) uint64
    members: np.ndarray  # rows of the descriptors
    starts: np.ndarray  # (m + 1,)
    nearest: np.ndarray  # (n,) int32: each descriptor's nearest word
    choices: np.ndarray | int = 1  # (m,): a word is some descriptor's nth nearest, at best


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Visual words for one kind of features. Get one from `train`, `load` or `default`."""

    features: str
    features_version: int  # of the extractor that it was trained on, which its indexes use too
    grid: Grid
    quantizer: Quantizer
    projection: np.ndarray  # (64, d) int16

    @classmethod
    def train(
        cls,
        images: Images,
        words: int = 100_000,
        *,
        method: Clustering = "hierarchical",
        features: FeatureKind = "sift",
        seed: int = 0,
        samples: int | None = None,
        progress: Progress = None,
    ) -> Vocabulary:
        """Learn `words` words from images, folders or `Features`.

        At most `samples` descriptors are kept, drawn evenly from all images.
        """
        from visword.vocabulary.train import train

        trained = train(images, words, method, features, seed, samples, progress)
        return cls(features, newest_version(features), *trained)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Vocabulary:
        """Read a file that `save` wrote."""
        return cls.from_bytes(file.read(path), os.fspath(path))

    @staticmethod
    @functools.cache
    def default() -> Vocabulary:
        """The SIFT vocabulary that ships with visword."""
        return Vocabulary.load(DEFAULT_FILE)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "the vocabulary") -> Vocabulary:
        """The inverse of `to_bytes`. `name` is for error messages."""
        return cls(*file.unpack(data, name))

    def to_bytes(self) -> bytes:
        """The contents of a vocabulary file. Equal vocabularies give equal bytes."""
        return file.pack(
            self.features, self.features_version, self.grid, self.quantizer, self.projection
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the vocabulary to a file."""
        file.write(path, self.to_bytes(), overwrite)

    def __len__(self) -> int:
        return len(self.quantizer.centroids)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} {self.features} words>"

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the words."""
        return xxh3_128_hexdigest(np.ascontiguousarray(self.quantizer.centroids).data)

    @property
    def width(self) -> int:
        """The dimensions of the space that words lie in."""
        return len(self.grid.offset)

    @property
    def centroids(self) -> np.ndarray:
        """(words, d) float32, in the features' own space: unit RootSIFT for SIFT."""
        return self.grid.values(self.quantizer.centroids)

    def quantize(self, descriptors: np.ndarray) -> np.ndarray:
        """The word id of each descriptor, as indexing would store it."""
        return self.quantizer.nearest(self._points(descriptors)).ravel()

    def bag(self, descriptors: np.ndarray, assignments: int = 1) -> Bag:
        """Give each descriptor to its `assignments` nearest words, and sign each word."""
        points = self._points(descriptors)
        assigned = self.quantizer.nearest(points, assignments)
        found = np.flatnonzero(assigned.ravel() >= 0)
        words, ranks = np.unique(assigned.ravel()[found], return_inverse=True)
        order, starts = group(ranks.astype(np.int32), len(words))
        members = found[order] // assignments
        signatures = np.empty(len(words), np.uint64)
        projection = in_blocks(self.projection)

        def sign(part: slice) -> None:
            bounds, centroids = starts[part.start : part.stop + 1], self.quantizer.centroids
            sign_residuals(
                points, members, bounds, words[part], centroids, projection, signatures[part]
            )

        parallel(sign, shares(len(words), 1500))
        choices = 1 + np.minimum.reduceat(found[order] % assignments, starts[:-1])
        return Bag(words, signatures, members, starts, assigned[:, 0].copy(), choices)

    def _points(self, descriptors: np.ndarray) -> np.ndarray:
        values = embed(self.features, descriptors)
        if values.shape[1] != self.width:
            raise ImageError(
                f"the vocabulary's descriptors are {self.width} wide, "
                f"and these are {values.shape[1]}"
            )
        return self.grid.points(values)


def as_vocabulary(given: Vocabulary | str | os.PathLike[str] | None) -> Vocabulary:
    """A vocabulary, the one in a file, or the default."""
    if given is None:
        return Vocabulary.default()
    return given if isinstance(given, Vocabulary) else Vocabulary.load(given)
