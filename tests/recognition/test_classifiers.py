import functools
import json
import pickle
import shutil

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC

from visword.errors import ImageError, OptionError, OutputError
from visword.features.model import Features
from visword.recognition import (
    Evaluation,
    ImageClassifier,
    IntersectionSVM,
    LinearSVM,
    ModelError,
    SpatialPyramid,
    labelled_images,
    svm,
)
from visword.sources.files import Skipped

OPTIONS = {"fisher": {"words": 4, "levels": 1}, "pyramid": {"words": 30}, "bayes": {"words": 60}}


@pytest.fixture(scope="module")
def trained(known):
    @functools.cache
    def train(method):
        classifier = ImageClassifier(method, area=None, **OPTIONS[method])
        return classifier.fit(known.paths, known.labels)

    return train


@pytest.mark.parametrize("method", OPTIONS)
def test_classifies_unseen_images_and_survives_saving(method, trained, unseen, tmp_path):
    classifier = trained(method)
    assert classifier.predict(unseen.paths).tolist() == unseen.labels
    classifier.save(tmp_path / "model")
    scores = classifier.decision_function(unseen.paths)
    for copy in ImageClassifier.load(tmp_path / "model"), pickle.loads(pickle.dumps(classifier)):
        assert copy.get_params() == classifier.get_params()
        assert copy.decision_function(unseen.paths) == pytest.approx(scores, abs=1e-5)
    assert hasattr(classifier, "predict_proba") == (method == "bayes")
    with pytest.raises(OutputError, match="exists"):
        classifier.save(tmp_path / "model")


def test_bayes_posteriors_follow_priors_smoothing_and_absent_words(known, unseen):
    paths, labels = known.paths[4:], np.array(known.labels[4:])  # two bricks, six of the others
    classifier = ImageClassifier("bayes", 16, smoothing=3, area=None).fit(paths, labels)
    seen, asked = (classifier.encoder_.transform(p).toarray() > 0 for p in (paths, unseen.paths))
    joint = []
    for name in classifier.classes_:
        mine = seen[labels == name]
        present = (mine.sum(axis=0) + 3) / (len(mine) + 6)
        joint.append(len(mine) / len(seen) * np.where(asked, present, 1 - present).prod(axis=1))
    expected = (joint / np.sum(joint, axis=0)).T
    assert classifier.predict_proba(unseen.paths) == pytest.approx(expected, abs=1e-5)
    assert classifier.classify(unseen.paths[0])[0].score == pytest.approx(expected[0].max(), 1e-5)


def test_works_in_grid_search_and_pipelines(known, unseen):
    grid = {"levels": np.array([0, 1]), "method": ["pyramid"]}
    search = GridSearchCV(ImageClassifier(words=16, area=None), grid, cv=2, error_score="raise")
    assert search.fit(np.array(known.paths), known.labels).score(unseen.paths, unseen.labels) == 1
    steps = make_pipeline(SpatialPyramid(16, 1, area=None), IntersectionSVM())
    assert steps.fit(known.paths, known.labels).score(unseen.paths, unseen.labels) == 1


@pytest.mark.parametrize("method", OPTIONS)
def test_takes_own_features_and_two_numbered_classes(method, tmp_path):
    random = np.random.default_rng(0)
    images = [
        Features(random.uniform(1, 9, (60, 4)), random.normal(3 * (i % 2), size=(60, 7)), (9, 9))
        for i in range(12)
    ]
    labels = np.array([10, 7] * 6)
    classifier = ImageClassifier(method, np.int64(16), 0, features="custom")
    classifier.fit(images[:8], labels[:8]).save(tmp_path / "model")
    loaded = ImageClassifier.load(tmp_path / "model")
    assert loaded.predict(images[8:]).tolist() == [10, 7, 10, 7]
    assert (loaded.decision_function(images[8:]) > 0).tolist() == [True, False, True, False]


def test_unusable_images_are_skipped_by_name_and_shift_no_label(known, unseen, broken, caplog):
    tiny = np.zeros((4, 4), np.uint8)
    classifier = ImageClassifier("pyramid", 16, area=None)
    classifier.fit([broken, tiny, *known.paths], ["grass", "coins", *known.labels])
    assert [skipped.key for skipped in classifier.skipped_] == [broken, "image 1"]
    assert "broken.jpg" in caplog.text

    results = classifier.classify([unseen.paths[0], broken, tiny, unseen.paths[-1]])
    assert [isinstance(result, Skipped) for result in results] == [False, True, True, False]
    assert (results[3].key, results[3].label) == (unseen.paths[-1], "grass")
    evaluation = classifier.evaluate([broken, *unseen.paths], ["grass", *unseen.labels])
    assert (evaluation.confusion == 4 * np.eye(3)).all()
    assert len(evaluation.skipped) == 1
    with pytest.raises(ImageError, match=r"broken\.jpg"):
        classifier.predict([broken])
    with pytest.raises(ImageError, match="'lost' has no usable image"):
        classifier.fit([broken, *known.paths], ["lost", *known.labels])


def test_predicting_in_batches_keeps_order(trained, unseen, broken, monkeypatch):
    monkeypatch.setattr("visword.recognition.classifier.IMAGES_AT_ONCE", 5)
    *results, last = trained("fisher").classify([*unseen.paths, broken])
    assert [result.label for result in results] == unseen.labels
    assert last.key == broken


def test_refusals(trained, broken, monkeypatch):
    images = [broken] * 3
    for classifier, labels, message in [
        (ImageClassifier("forest"), "abc", "method must be"),
        (ImageClassifier(C=0), "abc", "C must be"),
        (ImageClassifier(vocabulary="words"), "abc", "learns its own words"),
        (ImageClassifier(), "ab", "3 images need as many labels"),
        (ImageClassifier(), "aaa", "two classes"),
        (ImageClassifier(), [0.5, 1.5, 2], "whole numbers"),
    ]:
        with pytest.raises(OptionError, match=message):
            classifier.fit(images, list(labels))
    with pytest.raises(OptionError, match="not trained on 'sand'"):
        trained("bayes").evaluate(broken, ["sand"])
    with pytest.raises(NotFittedError):
        ImageClassifier().predict(images)
    monkeypatch.setattr(svm, "MOST_KERNEL_IMAGES", 2)
    with pytest.raises(OptionError, match="at most 2 images"):
        ImageClassifier("pyramid").fit(images, list("abc"))


def test_bad_model_files_are_refused(trained, tmp_path):
    good, bad = tmp_path / "good", tmp_path / "bad.npz"
    trained("pyramid").save(good)
    arrays = dict(np.load(good, allow_pickle=False))
    newer = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 3})
    for changes, message in [
        ({"header": np.frombuffer(newer.encode(), np.uint8)}, "newer visword"),
        ({"indices": arrays["indices"] + 10_000}, "damaged"),
        ({"intercept_": np.zeros(2)}, "damaged"),
        ({"intercept_": np.array([{}, {}, {}])}, "damaged"),
    ]:
        np.savez(bad, **arrays | changes)
        with pytest.raises(ModelError, match=message):
            ImageClassifier.load(bad)
    flipped = bytearray(good.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    for content in b"", pickle.dumps({}), good.read_bytes()[:-100], flipped:
        bad.write_bytes(content)
        with pytest.raises(ModelError, match="damaged"):
            ImageClassifier.load(bad)
    with pytest.raises(ModelError, match="no such file"):
        ImageClassifier.load(tmp_path / "absent")


@pytest.mark.parametrize("at_once", [4096, 100])
def test_linear_svm_agrees_with_liblinear(at_once, monkeypatch):
    monkeypatch.setattr(svm, "ROWS_AT_ONCE", at_once)
    monkeypatch.setattr(svm, "BLOCK", 50)
    digits, labels = load_digits(return_X_y=True)
    order = np.argsort(labels[:400])
    vectors, labels = normalize(digits[order] - digits.mean(axis=0)), labels[order]
    ours = LinearSVM(C=1).fit(vectors, labels).decision_function(vectors)
    theirs = LinearSVC(C=1, tol=1e-6).fit(vectors, labels).decision_function(vectors)
    assert np.abs(ours - theirs).max() < 0.1


def test_intersection_svm_agrees_with_scikit_learn():
    digits, labels = load_digits(return_X_y=True)
    known, unseen = np.split(normalize(digits[:260], "l1"), [200])
    gram, across = (np.minimum(rows[:, None], known).sum(axis=2) for rows in (known, unseen))
    theirs = OneVsRestClassifier(SVC(kernel="precomputed", C=10)).fit(gram, labels[:200])
    ours = IntersectionSVM().fit(known, labels[:200])
    assert ours.decision_function(unseen) == pytest.approx(
        theirs.decision_function(across), abs=0.01
    )


def test_mean_class_accuracy_counts_classes_alike():
    evaluation = Evaluation.of(list("aaab"), list("aaac"))
    assert (evaluation.accuracy, evaluation.mean_class_accuracy) == (0.75, 0.5)
    assert evaluation.by_class == {"a": 1, "b": 0}
    assert evaluation.confusion[1, 2] == 1


def test_a_folder_names_its_class(known, tmp_path):
    for place in "cats/a.png", "cats/old/b.png", "dogs/c.png", ".cache/d.png", "loose.png":
        (tmp_path / place).parent.mkdir(exist_ok=True)
        shutil.copy(known.paths[0], tmp_path / place)
    images, labels = labelled_images(tmp_path)
    assert [image.key[-5] for image in images] == ["a", "b", "c"]
    assert labels == ["cats", "cats", "dogs"]
    with pytest.raises(OptionError, match="for each class"):
        labelled_images(tmp_path / "dogs")
