"""Files of format 1 keep OpenCV's SIFT. Commit 23fcac6 wrote the frozen ones, and the answers."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import visword
from tests.photos import photo
from visword.features.extract import extract_with
from visword.features.settings import Extraction
from visword.presets import Settings
from visword.recognition import BagOfWords, ImageClassifier

FROZEN = Path(__file__).parents[1] / "frozen"
ANSWERS = dict(np.load(FROZEN / "format1_answers.npz"))
NAMES = "astronaut.png chelsea.png coffee.png rocket.jpg retina.jpg hubble_deep_field.jpg"
PICTURES = [str(files("skimage") / "data" / name) for name in NAMES.split()]
ROCKET = PICTURES[3]


def assert_as_in_format_1(features):
    assert features.keypoints[:50] == pytest.approx(ANSWERS["keypoints"], abs=0.01)
    assert features.descriptors[:50] == pytest.approx(ANSWERS["descriptors"].astype(int), abs=1)


def test_an_index_of_an_old_vocabulary_extracts_as_before(tmp_path):
    vocabulary = visword.Vocabulary.load(FROZEN / "format1.vocab")
    assert (vocabulary.features, vocabulary.features_version) == ("sift", 1)
    assert vocabulary.to_bytes() == (FROZEN / "format1.vocab").read_bytes()
    assert (vocabulary.quantize(ANSWERS["descriptors"]) == ANSWERS["words"]).all()
    visword.Index.create(tmp_path / "index.db", vocabulary=vocabulary).close()
    with visword.Index.open(tmp_path / "index.db") as index:
        assert_as_in_format_1(index.extract(ROCKET))
    encoder = BagOfWords(vocabulary=vocabulary, features="sift").fit([ROCKET])
    assert_as_in_format_1(extract_with(encoder.extraction_, ROCKET))


def test_settings_without_a_version_mean_the_first():
    stored = b"""{"preset": "default", "assignments": 5, "shortlist": 100, "expand": false,
                  "extraction": {"features": "sift", "area": 172800, "limit": 1200}}"""
    again = Settings.from_bytes(Settings.from_bytes(stored).to_bytes())
    assert_as_in_format_1(extract_with(again.extraction, ROCKET))


def test_opencv_sift_has_a_name():
    assert_as_in_format_1(visword.extract(ROCKET, features="opencv-sift"))


def test_an_old_classifier_scores_as_before_and_when_saved_again(tmp_path):
    old = ImageClassifier.load(FROZEN / "format1.classifier")
    old.save(tmp_path / "again")
    for classifier in old, ImageClassifier.load(tmp_path / "again"):
        scores = [classifier.decision_function([picture])[0] for picture in PICTURES[2:4]]
        assert np.array(scores) == pytest.approx(ANSWERS["scores"][2:4], abs=1e-3)


def test_a_classifier_of_release_0_2_0_scores_as_it_did():
    frozen = ImageClassifier.load(FROZEN / "format2.classifier")
    scores = frozen.decision_function([photo("rocket"), photo("chelsea")])
    assert scores == pytest.approx([-0.552, -2.001], abs=0.02)


def test_new_vocabularies_keep_the_newest_version():
    trained = visword.Vocabulary.train([ROCKET], words=16)
    for vocabulary in (
        visword.Vocabulary.default(),
        visword.Vocabulary.from_bytes(trained.to_bytes()),
    ):
        assert Settings.of("default", vocabulary).extraction.version == 2


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(visword.OptionError, match="no version 3 of sift; upgrade"):
        extract_with(Extraction(version=3), ROCKET)
