"""Histograms, pyramids and Fisher vectors, and their comparison, against plain formulas."""

import numpy as np
import pytest
import scipy.sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import norm
from sklearn.pipeline import make_pipeline

from visword.errors import ImageError, OptionError
from visword.features.extract import extract_with
from visword.features.model import Features
from visword.recognition import (
    BagOfWords,
    FisherVectors,
    SpatialPyramid,
    TfIdf,
    fisher,
    nearest,
    similarity,
)

SMALL = {"features": "dense-sift", "area": None}


@pytest.fixture(scope="module")
def bag(known):
    return BagOfWords(20, **SMALL).fit(known.paths)


def test_rows_count_each_images_words_in_order(bag, unseen):
    images = [*unseen.paths[:3], np.zeros((5, 5), np.uint8), unseen.paths[0]]
    counts = bag.transform(images)
    assert scipy.sparse.issparse(counts)
    for row in 0, 1, 2, 4:
        words = bag.vocabulary_.quantize(extract_with(bag.extraction_, images[row]).descriptors)
        assert (counts.toarray()[row] == np.bincount(words, minlength=20)).all()
    assert not counts.toarray()[3].any()


def test_an_unreadable_image_is_named(bag, unseen, broken):
    with pytest.raises(ImageError, match=r"broken\.jpg"):
        bag.transform([unseen.paths[0], broken])


def test_a_saved_vocabulary_serves_another_collection(bag, unseen, tmp_path):
    bag.vocabulary_.save(tmp_path / "words")
    other = BagOfWords(vocabulary=tmp_path / "words", area=None).fit_transform(unseen.folder)
    assert (other != bag.transform(unseen.paths)).nnz == 0
    with pytest.raises(OptionError, match="dense-sift words, not orb"):
        BagOfWords(features="orb", vocabulary=bag.vocabulary_).fit(unseen.paths)


def test_fit_transform_is_fit_then_transform(known):
    steps = make_pipeline(BagOfWords(20, **SMALL), TfIdf())
    assert (steps.fit_transform(known.paths) != steps.transform(known.paths)).nnz == 0


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (BagOfWords(5000, clustering="mean-shift"), "at most 1,000 words"),
        (BagOfWords(features="hog"), "features must be"),
        (BagOfWords(area="big"), "area must be"),
        (SpatialPyramid(levels=4), "levels must be"),
        (FisherVectors(0), "words must be"),
    ],
)
def test_bad_options_are_refused_before_any_image_is_read(encoder, message, broken):
    with pytest.raises(OptionError, match=message):
        encoder.fit([broken])


def test_tfidf_is_the_textbook_formula():
    counts = scipy.sparse.csr_array([[2.0, 1, 0, 0], [1, 0, 3, 0], [4, 0, 1, 0]])
    weights = TfIdf().fit(counts)
    expected = counts.toarray() * [0, np.log(3), np.log(1.5), 0]
    assert weights.transform(counts).toarray() == pytest.approx(expected)
    assert counts[0, 0] == 2
    with pytest.raises(OptionError, match="4 columns"):
        weights.transform(np.ones((1, 5)))


@pytest.mark.parametrize("levels", range(4))
def test_pyramid_intersection_is_the_papers_kernel(bag, unseen, levels):
    """Its first form: matches that are new at a level count half as much as at the next."""
    pair = [extract_with(bag.extraction_, path) for path in unseen.paths[:2]]

    def matches(level):
        bins = [np.linspace(0, end, 2**level + 1) for end in (96, 80)] + [np.arange(21)]
        a, b = (
            np.histogramdd(np.c_[f.keypoints[:, :2], bag.vocabulary_.quantize(f.descriptors)], bins)
            for f in pair
        )
        return np.minimum(a[0], b[0]).sum() / len(pair[0])

    new = [(matches(i) - matches(i + 1)) / 2 ** (levels - i) for i in range(levels)]
    for single, expected in (False, matches(levels) + sum(new)), (True, matches(levels)):
        encoder = SpatialPyramid(levels=levels, single_level=single, vocabulary=bag.vocabulary_)
        vectors = encoder.fit_transform(pair)
        assert vectors.shape[1] == 20 * (4**levels if single else (4 ** (levels + 1) - 1) // 3)
        kernel = similarity(vectors, metric="intersection")
        assert kernel == pytest.approx(np.array([[1, expected], [expected, 1]]), abs=1e-5)


def test_edge_channels_are_the_words(known):
    edges = BagOfWords(features="edges", area=None)
    counts = edges.fit_transform(known.paths[0]).toarray()[0]
    assert (counts == extract_with(edges.extraction_, known.paths[0]).descriptors.sum(0)).all()


def test_fisher_vector_is_the_normalized_gradient(monkeypatch):
    random = np.random.default_rng(0)
    points = random.normal(size=(1500, 6)) + 2 * random.integers(2, size=(1500, 6))
    keypoints = np.c_[random.uniform(0, 50, (1500, 2)), np.ones((1500, 2))]
    encoder = FisherVectors(3, 1, features="custom").fit(Features(keypoints, points, (50, 50)))
    points = points * 0.7 + 0.5
    (vector,) = encoder.transform(Features(keypoints, points, (50, 50)))
    mixture = encoder.mixture_
    x = (points @ mixture.basis - mixture.offset)[:, None]
    deviations = np.sqrt(mixture.variances)
    shares = softmax(norm.logpdf(x, mixture.means, deviations).sum(2) + np.log(mixture.priors), 1)
    z = (x - mixture.means) / deviations
    each = shares[..., None] * np.concatenate([z[..., :1] ** 0, z, (z**2 - 1) / np.sqrt(2)], axis=2)

    def cell(inside):
        gradient = each[inside].sum(axis=0) / np.sqrt(mixture.priors)[:, None]
        rooted = np.sign(gradient) * np.sqrt(abs(gradient))
        rooted /= np.sqrt(np.linalg.norm(rooted, axis=1, keepdims=True))
        return rooted.ravel() / np.linalg.norm(rooted)

    quarter = (keypoints[:, :2] >= 25) @ [1, 2]
    expected = np.concatenate([cell(quarter >= 0), *(cell(quarter == i) / 2 for i in range(4))])
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)
    assert vector @ expected / np.sqrt(2) > 0.999

    monkeypatch.setattr(fisher, "machine_bytes", lambda: 2000)
    with pytest.raises(OptionError, match="of 1 images, not 2"):
        encoder.transform([Features(keypoints, points, (50, 50))] * 2)


REFERENCES = {
    "cosine": lambda a, b: np.nan_to_num(1 - cdist(a, b, "cosine")),
    "euclidean": cdist,
    "dot": lambda a, b: a @ b.T,
    "intersection": lambda a, b: np.minimum(a[:, None], b).sum(axis=2),
}


@pytest.mark.parametrize("metric", REFERENCES)
@pytest.mark.parametrize("density", [0.03, 0.6])
def test_similarity_and_nearest_agree_with_plain_numpy(metric, density, monkeypatch):
    monkeypatch.setattr("visword.recognition.comparison.SCORES_AT_ONCE", 5000)
    a, b = (
        scipy.sparse.random_array((rows, 90), density=density, format="csr", rng=rows)
        for rows in (150, 70)
    )
    a.data[: a.indptr[1]] = 0
    expected = REFERENCES[metric](a.toarray(), a.toarray())
    across = REFERENCES[metric](b.toarray(), a.toarray())
    np.testing.assert_allclose(similarity(a, metric=metric), expected, atol=1e-4)
    np.testing.assert_allclose(similarity(b.toarray(), a, metric), across, atol=1e-4)

    sign = 1 if metric == "euclidean" else -1
    np.fill_diagonal(expected, sign * np.inf)
    for queries, scores in (None, expected), (b, across):
        found = nearest(a, 4, queries=queries, metric=metric)
        np.testing.assert_allclose(found.scores, sign * np.sort(sign * scores)[:, :4], atol=1e-4)
        np.testing.assert_allclose(np.take_along_axis(scores, found.rows, 1), found.scores, 0, 1e-4)


def test_nearest_gives_what_there_is():
    assert nearest(np.eye(3), 10).rows.tolist() == [[1, 2], [0, 2], [0, 1]]
    assert nearest(np.ones((1, 3))).rows.shape == (1, 0)
    vectors = scipy.sparse.csr_array(np.eye(3))
    assert nearest(vectors, 1, queries=vectors[2]).rows.tolist() == [[2]]


@pytest.mark.parametrize(
    ("a", "b", "metric", "message"),
    [
        ([[1, 2]], [[1, 2, 3]], "intersection", "2 columns"),
        ([[1, -2]], None, "intersection", "negative"),
        ([[1, np.nan]], None, "cosine", "NaN"),
        (["a.jpg"], None, "cosine", "matrix of numbers"),
        ([[1, 2]], None, "manhattan", "metric must be"),
    ],
)
def test_similarity_refuses(a, b, metric, message):
    with pytest.raises(OptionError, match=message):
        similarity(a, b, metric)
