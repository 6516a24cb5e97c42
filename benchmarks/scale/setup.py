"""What every step of the scale benchmark starts from."""

import functools
import resource
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import datasets, peers
from benchmarks.shelf import Shelf
from benchmarks.synthetic import Mixer
from visword import Features, Index
from visword.presets import PRESETS
from visword_storage.lookups import WholeFiles


@dataclass(frozen=True)
class Setup:
    data: Path
    work: Path
    queries: int
    path: Path  # the index

    @functools.cached_property
    def dataset(self) -> datasets.Dataset:
        return datasets.mixed(self.data)

    @functools.cached_property
    def shelf(self) -> Shelf:
        return Shelf(self.work, PRESETS["default"].extraction)

    @property
    def unrelated(self) -> list[str]:
        return peers.unrelated_photos(self.dataset)

    @property
    def photos(self) -> list[str]:
        """Phone photos of covers and buildings, which are not in the index, in a fixed shuffle."""
        outside = sorted(set(self.dataset.images).difference(self.dataset.database))
        return np.random.default_rng(0).permutation(outside)[: self.queries].tolist()

    def features(self) -> list[Features]:
        return [self.shelf.get(photo) for photo in self.photos]

    def mixer(self, banned_words: Sequence[int] = ()) -> Mixer:
        with Index.open(self.work / "scale-mixed.db", readonly=True) as index:
            files = index.backend.read(WholeFiles(), self.unrelated)
        return Mixer([files[key][0] for key in sorted(files)], banned_words)


def peak_gigabytes() -> float:
    """Of this process. Linux's `ru_maxrss` would include the parent's from before the exec."""
    if sys.platform == "linux":
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def spread(name: str, times: Sequence[float]) -> dict[str, float]:
    median, p99 = np.percentile(times, [50, 99])
    return {f"{name}, median ms": float(median), f"{name}, p99 ms": float(p99)}
