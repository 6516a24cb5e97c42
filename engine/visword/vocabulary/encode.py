"""Features as an index stores them."""

import numpy as np

from visword.errors import ImageError
from visword.features.model import Features
from visword.vocabulary import geometry
from visword.vocabulary.vocabulary import Bag, Vocabulary
from visword_storage.postings.records import MOST_FEATURES, Encoded


def bag_of(vocabulary: Vocabulary, features: Features, assignments: int = 1) -> Bag:
    if len(features) > MOST_FEATURES:
        raise ImageError(f"an image may have {MOST_FEATURES:,} features, not {len(features):,}")
    return vocabulary.bag(features.descriptors, assignments)


def encode(vocabulary: Vocabulary, features: Features) -> Encoded:
    if not len(features):
        return Encoded.empty()
    bag = bag_of(vocabulary, features)
    packed = geometry.pack(features.keypoints, features.size)[bag.members]
    return Encoded(np.repeat(bag.words, np.diff(bag.starts)), packed, bag.signatures)


def stored_bag(image: Encoded) -> Bag:
    """A stored image's words. It has only the one word for each feature."""
    starts = np.flatnonzero(np.diff(image.words, prepend=-1, append=-1))
    members = np.arange(len(image.words))
    return Bag(image.words[starts[:-1]], image.signatures, members, starts, image.words)
