"""A query's features as words: what is scored and verified, and all that shards are sent."""

import functools
from dataclasses import dataclass

import numpy as np

from visword.features.model import flipped
from visword.features.sketch import Sketch
from visword.features.views import Views
from visword.images.decode import Region
from visword.vocabulary import geometry
from visword.vocabulary.encode import bag_of
from visword.vocabulary.vocabulary import Bag, Vocabulary
from visword_storage.postings.records import Encoded, Records


@dataclass(frozen=True, eq=False)
class Probe:
    bag: Bag
    keypoints: np.ndarray  # (n, 4) float32
    size: tuple[int, int]
    region: Region  # where the features come from
    mirrored: bool = False  # if so, keypoints and region are those of the flipped picture
    sketch: Sketch | None = None  # of the region, never flipped
    embedding: np.ndarray | None = None  # the same; flipping would change it little

    @classmethod
    def of_views(cls, vocabulary: Vocabulary, views: Views, assignments: int) -> list[Probe]:
        (x, y, w, h), size = views.region, views.features[0].size
        regions = views.region, (size[0] - x - w, y, w, h)
        bags = [bag_of(vocabulary, view, assignments) for view in views.features]
        whole = views.sketch, views.features[0].embedding
        return [
            cls(bags[i], view.keypoints, size, regions[i], i == 1, *whole)
            for i, view in enumerate(views.features)
        ]

    @classmethod
    def of_encoded(
        cls,
        image: Encoded,
        size: tuple[int, int],
        sketch: Sketch | None = None,
        embedding: np.ndarray | None = None,
    ) -> Probe:
        """A stored image as a query. It has only the one word for each feature."""
        starts = np.flatnonzero(np.diff(image.words, prepend=-1, append=-1))
        members = np.arange(len(image.words))
        bag = Bag(image.words[starts[:-1]], image.signatures, members, starts, image.words)
        keypoints = geometry.unpack(image.geometry, size)
        return cls(bag, keypoints, size, (0, 0, *size), False, sketch, embedding)

    # Verdicts use only what an index would store of the region, so that a picture gets the same
    # ones from its file as from its key.

    @functools.cached_property
    def stored_order(self) -> np.ndarray:
        return np.argsort(self.bag.nearest, kind="stable")

    @functools.cached_property
    def stored_words(self) -> np.ndarray:
        return self.bag.nearest[self.stored_order]

    @functools.cached_property
    def stored_geometry(self) -> np.ndarray:
        x, y, w, h = self.region
        keypoints = self.keypoints[self.stored_order] - np.array([x, y, 0, 0], np.float32)
        return geometry.pack(keypoints, (int(w), int(h)))

    @functools.cached_property
    def stored_points(self) -> np.ndarray:
        x, y, w, h = self.region
        return geometry.unpack(self.stored_geometry, (int(w), int(h)))[:, :2] + np.array([x, y])

    def as_record(self) -> Records:
        starts = np.array([0, len(self.keypoints)])
        return Records(starts, self.stored_words, self.stored_geometry)

    def as_shown(self, keypoints: np.ndarray) -> np.ndarray:
        """Some of this probe's keypoints, in the picture as the user gave it."""
        return flipped(keypoints, self.size[0]) if self.mirrored else keypoints
