"""Other features in the search index, and vectors that come straight from an index."""

import subprocess
import sys

import numpy as np
import pytest

import visword
from tests.photos import photo
from visword.recognition import BagOfWords, TfIdf

NAMES = ("astronaut", "camera", "coffee", "chelsea")


def small(name):
    picture = photo(name)
    picture.thumbnail((220, 220))
    return picture


@pytest.mark.parametrize("kind", ["orb", "surf"])
def test_keypoint_extractors_find_a_turned_picture(kind, tmp_path):
    features = [visword.extract(small(name), kind) for name in NAMES]
    vocabulary = visword.Vocabulary.train(features, 256, features=kind)
    with visword.Index.create(tmp_path / "index.db", vocabulary=vocabulary) as index:
        index.put_many(zip(NAMES, features, strict=True))
        best, *others = index.search(small("camera").rotate(25))
    assert (best.key, best.match) == ("camera", True)
    assert not any(hit.match for hit in others)


@pytest.mark.parametrize("width", [5, 70, 300])
def test_own_features_of_any_width_are_searched_and_counted(width, tmp_path):
    random = np.random.default_rng(0)
    images = [
        visword.Features(
            random.uniform(5, 200, (150, 4)), random.normal(size=(150, width)), (200, 200)
        )
        for _ in range(6)
    ]
    noisy = images[4].descriptors + random.normal(0, 0.02, (150, width))
    vocabulary = visword.Vocabulary.train(images, 128, features="custom")
    with visword.Index.create(tmp_path / "index.db", vocabulary=vocabulary) as index:
        index.put_many((str(number), image) for number, image in enumerate(images))
        best = index.search(visword.Features(images[4].keypoints, noisy, (200, 200)))[0]
        frequencies, weighted = index.vectors("frequency"), index.vectors("tfidf")
    assert (best.key, best.match) == ("4", True)
    counts = BagOfWords(vocabulary=vocabulary).fit_transform(images)
    assert frequencies.keys == list("012345")
    assert (frequencies.matrix.toarray() == counts.toarray()).all()
    expected = TfIdf().fit_transform(counts).toarray()
    np.testing.assert_allclose(weighted.matrix.toarray(), expected, rtol=1e-5)


def test_missing_extras_are_named():
    script = """
import sys
sys.modules["sklearn"] = sys.modules["mahotas"] = None
import numpy, visword
for use in lambda: visword.recognition, lambda: visword.extract(numpy.eye(40), "surf"):
    try:
        use()
    except visword.MissingExtraError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert '".[recognition]"' in output
    assert '".[surf]"' in output
