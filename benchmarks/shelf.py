"""Features kept on disk, so that each image is extracted once however many runs use it."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_hexdigest

from visword import Features, ImageError
from visword.features.batch import extract_many
from visword.features.extract import extract_with
from visword.features.settings import Extraction
from visword.images.decode import Region
from visword.progress import progress_bar
from visword.sources.files import describe


class Shelf:
    def __init__(self, work: Path, settings: Extraction) -> None:
        self.settings = settings
        self.folder = (
            work
            / f"features-{settings.features}{settings.version}-{settings.area}-{settings.limit}"
        )
        self.folder.mkdir(parents=True, exist_ok=True)

    def stock(self, images: Iterable[str]) -> list[str]:
        """Extract what is missing, and return the images that have features."""
        images = list(images)
        missing = [image for image in images if not self._path(image).exists()]
        with progress_bar("Extracting", len(missing), None) as advance:
            for image, features in extract_many(self.settings, missing):
                advance(1)
                if isinstance(features, ImageError):
                    print(f"skipped {image!r}: {features}", file=sys.stderr)
                else:
                    self._save(self._path(str(image)), features)
        return [image for image in images if self._path(image).exists()]

    def get(self, image: str, region: Region | None = None) -> Features:
        path = self._path(image, region)
        if not path.exists():
            self._save(path, extract_with(self.settings, image, region))
        with path.open("rb") as stream:
            return Features(np.load(stream), np.load(stream), tuple(np.load(stream)))

    def items(self, images: Iterable[str]) -> Iterator[tuple[str, Features]]:
        return ((image, self.get(image)) for image in self.stock(images))

    def _path(self, image: str, region: Region | None = None) -> Path:
        return self.folder / xxh3_128_hexdigest(ascii((describe(image), region)).encode())

    def _save(self, path: Path, features: Features) -> None:
        with path.with_suffix(".part").open("wb") as stream:
            for array in (features.keypoints, features.descriptors, np.array(features.size)):
                np.save(stream, array)
        path.with_suffix(".part").replace(path)
