"""A query's features as words: what is scored and verified, and all that shards are sent."""

from dataclasses import dataclass

import numpy as np

from visword.features.model import flipped
from visword.features.views import Views
from visword.images.decode import Region
from visword.vocabulary import geometry
from visword.vocabulary.encode import bag_of
from visword.vocabulary.vocabulary import Bag, Vocabulary
from visword_storage.postings.records import Encoded


@dataclass(frozen=True, eq=False)
class Probe:
    bag: Bag
    keypoints: np.ndarray  # (n, 4) float32
    size: tuple[int, int]
    region: Region  # where the features come from
    mirrored: bool = False  # if so, keypoints and region are those of the flipped picture

    @classmethod
    def of_views(cls, vocabulary: Vocabulary, views: Views, assignments: int) -> list[Probe]:
        (x, y, w, h), size = views.region, views.features[0].size
        regions = views.region, (size[0] - x - w, y, w, h)
        return [
            cls(bag_of(vocabulary, view, assignments), view.keypoints, size, regions[i], i == 1)
            for i, view in enumerate(views.features)
        ]

    @classmethod
    def of_encoded(cls, image: Encoded, size: tuple[int, int]) -> Probe:
        """A stored image as a query. It has only the one word for each feature."""
        starts = np.flatnonzero(np.diff(image.words, prepend=-1, append=-1))
        members = np.arange(len(image.words))
        bag = Bag(image.words[starts[:-1]], image.signatures, members, starts, image.words)
        return cls(bag, geometry.unpack(image.geometry, size), size, (0, 0, *size))

    def as_shown(self, keypoints: np.ndarray) -> np.ndarray:
        """Some of this probe's keypoints, in the picture as the user gave it."""
        return flipped(keypoints, self.size[0]) if self.mirrored else keypoints
