"""An even sample of the descriptors of any number of images, in bounded memory."""

import logging
from dataclasses import dataclass

import numpy as np

from visword.errors import ImageError
from visword.features.batch import Images, each_image, extract_many, is_listed
from visword.features.model import Features
from visword.features.registry import embed
from visword.features.settings import Extraction
from visword.progress import Progress, progress_bar
from visword.sources.files import ImageFile, Skipped

LEAST_FILES = 2000  # a sample draws on this many files, where there are as many
DESCRIPTORS_A_FILE = 400  # and otherwise on enough files that each gives about this many

log = logging.getLogger("visword")


@dataclass(frozen=True, eq=False)
class Sample:
    descriptors: np.ndarray  # as extracted
    images: int  # how many gave any
    found: int  # the descriptors that they had in all


def sample_descriptors(
    images: Images, features: str, size: int, random: np.random.Generator, progress: Progress
) -> Sample:
    """Reservoir sampling. Of a great many files, only a random part is extracted."""
    sources, total = each_image(images), None
    if is_listed(images):
        listed = list(sources)
        wanted = max(LEAST_FILES, size // DESCRIPTORS_A_FILE)
        if len(listed) > wanted and not isinstance(listed[0], Features):
            listed = [listed[i] for i in np.sort(random.choice(len(listed), wanted, replace=False))]
        sources, total = iter(listed), len(listed)

    kept, used, found = np.empty((0, 0)), 0, 0
    with progress_bar("Extracting", total, progress) as advance:
        for source, result in extract_many(Extraction.usual(features), sources):
            advance(1)
            if isinstance(result, ImageError):
                name = source.key if isinstance(source, ImageFile | Skipped) else "an image"
                log.warning("skipped %r: %s", name, result)
                continue
            rows = result.descriptors
            embed(features, rows[:1])  # refuses the wrong width
            if not used:
                kept = np.empty((size, rows.shape[1]), _storage_type(rows))  # filled page by page
            elif rows.shape[1] != kept.shape[1]:
                raise ImageError(f"descriptors are {kept.shape[1]} and {rows.shape[1]} wide")
            elif kept.dtype != np.float32 and _storage_type(rows) == np.float32:
                kept = kept.astype(np.float32)
            places = np.arange(found, found + len(rows))
            places = np.where(places < size, places, random.integers(places + 1))
            kept[places[places < size]] = rows[places < size]
            used, found = used + 1, found + len(rows)
    return Sample(kept[:found], used, found)


def _storage_type(rows: np.ndarray) -> type:
    return np.uint8 if rows.dtype == np.uint8 else np.float32
