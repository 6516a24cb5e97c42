import json

import numpy as np
import pytest

import visword
from visword.errors import ImageError, OptionError, WeightsError
from visword.features.extract import extract_with
from visword.recognition import Embeddings, ImageClassifier, Themes

pytestmark = pytest.mark.usefixtures("network")


@pytest.fixture(scope="module")
def classifier(network, known):
    return ImageClassifier("learned").fit(known.paths, known.labels)


def test_a_saved_classifier_knows_unseen_images(classifier, unseen, broken, tmp_path):
    classifier.save(tmp_path / "model.npz")
    *results, last = ImageClassifier.load(tmp_path / "model.npz").classify([*unseen.paths, broken])
    assert [result.label for result in results] == unseen.labels
    assert isinstance(last, visword.Skipped)


def test_a_classifier_refuses_other_weights(classifier, unseen, tmp_path):
    classifier.save(tmp_path / "model.npz")
    arrays = dict(np.load(tmp_path / "model.npz"))
    header = json.loads(arrays["header"].tobytes())
    header["extraction"]["weights"] = "0" * 64
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(WeightsError, match="0000"):
        ImageClassifier.load(tmp_path / "other.npz").predict(unseen.paths[:1])


def test_rows_are_the_embeddings_that_an_index_extracts(known):
    path = known.paths[0]
    encoder = Embeddings().fit([path])
    from_pixels, from_features = encoder.transform([path, extract_with(encoder.extraction_, path)])
    assert (from_pixels == from_features).all()
    assert np.linalg.norm(from_pixels) == pytest.approx(1)
    with pytest.raises(ImageError, match="no embedding"):
        encoder.transform([visword.extract(path)])


def test_themes_are_the_classes(known, unseen, broken):
    themes = Themes(3, method="learned").fit([*known.paths, broken])
    theme_of = dict(zip(known.labels, themes.labels_, strict=False))
    assert themes.labels_.tolist() == [*map(theme_of.get, known.labels), -1]
    assert themes.predict(unseen.paths).tolist() == list(map(theme_of.get, unseen.labels))


@pytest.mark.parametrize(
    "estimator", [ImageClassifier("learned", words=9), Themes(2, method="learned", features="orb")]
)
def test_options_about_words_are_refused(known, estimator):
    with pytest.raises(OptionError, match="no visual words"):
        estimator.fit(known.paths, known.labels)
