"""Overlapping views of real photos, and what it means for two indexes to agree on them."""

import numpy as np
import pytest

from tests.photos import PHOTO_NAMES, photo
from visword import Features, Vocabulary
from visword.features.extract import extract_with
from visword.features.settings import Extraction

SMALL = Extraction(area=200 * 200, limit=250)


def view(name, left, top, turn=0):
    picture = photo(name).resize((320, 320))
    return extract_with(SMALL, picture.rotate(turn).crop((left, top, left + 240, top + 240)))


class Samples:
    def __init__(self):
        places = [(0, 0), (70, 10, 8), (20, 70, -12), (60, 60, 25)]
        self.items = [
            (f"{name}/{number}", view(name, *place), {"photo": name, "view": number})
            for name in PHOTO_NAMES
            for number, place in enumerate(places)
        ]
        self.keys = sorted(key for key, _, _ in self.items)
        self.queries = [view(name, 40, 40, 4) for name in ("astronaut", "chelsea", "coins")]
        self.vocabulary = Vocabulary.train([features for _, features, _ in self.items], 2000)

    def reached(self, index):
        """The sorted keys found by a query that has some features of every sample."""
        keypoints = np.concatenate([features.keypoints[:8] for _, features, _ in self.items])
        descriptors = np.concatenate([features.descriptors[:8] for _, features, _ in self.items])
        query = Features(keypoints, descriptors, (240, 240))
        return sorted(hit.key for hit in index.search(query, 99, scoring="tfidf", verify=False))


def assert_same_results(found, wanted):
    def verdicts(results):
        return [(h.key, h.match, h.copy, h.inliers, h.mirrored, h.metadata) for h in results]

    assert len(wanted) > 0
    assert verdicts(found) == verdicts(wanted)
    assert [hit.score for hit in found] == pytest.approx([hit.score for hit in wanted], abs=1e-4)
    assert found.missing_shards == ()


def assert_same(index, single, samples):
    assert len(index) == len(single)
    assert list(index.entries()) == list(single.entries())
    for query in samples.queries:
        for scoring in ("signature", "tfidf"):
            found, wanted = (each.search(query, scoring=scoring) for each in (index, single))
            assert_same_results(found, wanted)
