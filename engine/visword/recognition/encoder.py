"""What every transformer from images to vectors shares: extraction, order and failures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from visword.errors import ImageError
from visword.features.batch import Images, Source, extract_many
from visword.features.model import Features
from visword.features.registry import extractor
from visword.features.settings import NEWEST, Extraction
from visword.options import check_count
from visword.progress import Progress, progress_bar
from visword.recognition.sources import OnFailure, listed, refuse_unreadable
from visword.threads import streamed

GRID_FEATURES = ("dense-sift", "multiscale-sift", "patches", "edges")
GRID_AREA = 300 * 240  # their patch sizes suit pictures of about this many pixels

type Area = int | str | None


def extraction(features: str, area: Area, version: int = NEWEST) -> Extraction:
    """With `area="auto"`, keypoints are extracted as a default index would extract them."""
    usual = Extraction.usual(features, version)
    extractor(features, usual.version)
    if features in GRID_FEATURES:
        usual = replace(usual, area=GRID_AREA, limit=None)
    if area == "auto":
        return usual
    if area is not None:
        check_count("area", area, 256)
    return replace(usual, area=None if area is None else int(area))


class Encoder(TransformerMixin, BaseEstimator):
    """Images in, a row an image out. Subclasses learn, encode one image, and stack the rows."""

    FEATURES: ClassVar[str]  # the default
    progress: Progress
    extraction_: Extraction

    def fit(self, X: Images, y: object = None) -> Self:
        sources = listed(X)
        self._learn(sources, refuse_unreadable(sources))
        return self

    def transform(self, X: Images) -> Any:
        """A row for each image. It is zero for an image without features."""
        check_is_fitted(self)
        sources = listed(X)
        return self._encode_all(sources, refuse_unreadable(sources))

    def fit_transform(self, X: Images, y: object = None) -> Any:
        sources = listed(X)
        on_failure = refuse_unreadable(sources)
        return self._encode_all(self._learn(sources, on_failure), on_failure)

    def _learn(self, sources: list[Source], on_failure: OnFailure) -> list[Source]:
        """Fit, and return the sources, of which some may now be their `Features`."""
        raise NotImplementedError

    def _read(self, sources: list[Source]) -> Iterator[tuple[Source, Any]]:
        """Each source with what `_encode` takes, or with the `ImageError` that it caused."""
        return extract_many(self.extraction_, sources)

    def _encode(self, features: Any) -> Any:
        raise NotImplementedError

    def _stack(self, rows: Iterator[Any], count: int) -> Any:
        """The matrix of what `_encode` gave, with zeros for None."""
        raise NotImplementedError

    def _encode_all(self, sources: list[Source], on_failure: OnFailure) -> Any:
        (matrix,) = self._encode_batches(sources, on_failure, len(sources))
        return matrix

    def _encode_batches(
        self, sources: list[Source], on_failure: OnFailure, size: int
    ) -> Iterator[Any]:
        """Matrices of at most `size` images each."""
        with progress_bar("Describing", len(sources), self.progress) as advance:

            def encode(features: Any) -> Any:
                row = None if features is None else self._encode(features)
                advance(1)
                return row

            found = _noting_failures(self._read(sources), range(len(sources)), on_failure)
            for first in range(0, len(sources), size):
                count = min(size, len(sources) - first)
                with threadpool_limits(1, "blas"):  # each core has an image of its own
                    matrix = self._stack(streamed(encode, islice(found, count)), count)
                yield matrix


def extracted(
    settings: Extraction,
    sources: list[Source],
    positions: Sequence[int] | np.ndarray,
    on_failure: OnFailure,
) -> Iterator[Features | None]:
    results = extract_many(settings, (sources[position] for position in positions))
    return _noting_failures(results, positions, on_failure)


def _noting_failures[Result](
    results: Iterator[tuple[Source, Result | ImageError]],
    positions: Sequence[int] | np.ndarray,
    on_failure: OnFailure,
) -> Iterator[Result | None]:
    for position, (_, result) in zip(positions, results, strict=True):
        if isinstance(result, ImageError):
            on_failure(int(position), result)
        yield None if isinstance(result, ImageError) else result
