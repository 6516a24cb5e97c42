"""Fitting and evidence, on made-up features whose true mapping is known."""

import functools

import numba
import numpy as np
import pytest

import visword
from visword.matching import fitting
from visword.matching.probe import Probe
from visword.matching.verification import inlier_points, project, verify
from visword.vocabulary import geometry
from visword_storage.postings.records import Encoded

SIZE, WORDS = (640, 480), 2000
TILT = np.array([[0.8, 0.15, 20], [-0.12, 0.85, 60], [1e-4, 2e-4, 1]])
HALF = np.diag([0.5, 0.5, 1])
CORNERS = np.array([(0, 0), (640, 0), (640, 480), (0, 480)], float)


@functools.cache
def vocabulary():
    points = np.random.default_rng(0).normal(size=(4 * WORDS, 24))
    features = visword.Features(np.ones((len(points), 4)), points, SIZE)
    return visword.Vocabulary.train([features], WORDS, features="custom", progress=False)


def scattered(seed, count, box=(0, 0, *SIZE), words=WORDS):
    """Rows of x, y, size, degrees and word."""
    x, y, w, h = box
    low, high = (x, y, 4, 0, 0), (x + w, y + h, 24, 360, words)
    return np.random.default_rng(seed).uniform(low, high, (count, 5))


def moved(rows, mapping):
    points = project(mapping, rows[:, :2])
    step = (project(mapping, rows[:, :2] + (1, 0)) - points) @ (1, 1j)
    frames = rows[:, 2] * np.abs(step), rows[:, 3] + np.degrees(np.angle(step))
    return np.column_stack([points, *frames, rows[:, 4]])


def probe(*parts):
    rows = np.concatenate(parts)
    rows = rows[np.argsort(rows[:, 4])]
    words, packed = rows[:, 4].astype(np.int32), geometry.pack(rows[:, :4], SIZE)
    return Probe.of_encoded(Encoded(words, packed, np.empty(0, np.uint64)), SIZE)


def verdict(query, found):
    return verify(query, found.as_record(), [SIZE], vocabulary())[0]


@numba.njit
def fit(pairs, model, agree):
    fitting.best_similarity(pairs, len(agree), model, agree)
    return fitting.refine(pairs, len(agree), model, agree)


def test_fitting_finds_a_homography_among_three_times_as_many_outliers():
    truth = np.array([[0.9, 0.2, 0.05], [-0.25, 0.8, -0.1], [0.2, -0.1, 1]])
    random = np.random.default_rng(0)
    points = random.uniform(-0.5, 0.5, (160, 2))
    targets = project(truth, points)
    steps = (project(truth, points + np.array([1e-4, 0])) - targets) * 1e4
    targets[40:] = random.uniform(-0.5, 0.5, (120, 2))
    steps[40:] = random.normal(size=(120, 2))
    pairs = np.array([*points.T, *targets.T, *steps.T, np.ones(160)], np.float32)
    model, agree = np.empty(9), np.empty(160, np.uint8)
    assert fit(pairs, model, agree) == 40
    assert agree[:40].all()
    assert np.allclose(model.reshape(3, 3), truth, atol=2e-3)


@pytest.mark.parametrize(("mapping", "is_copy"), [(TILT, False), (HALF, True)])
def test_a_mapping_is_recovered_in_clutter(mapping, is_copy):
    thing = scattered(1, 120)
    query, found = probe(thing, scattered(2, 80)), probe(moved(thing, mapping), scattered(3, 80))
    result = verdict(query, found)
    assert (result.match, result.copy) == (True, is_copy)
    assert np.allclose(project(result.mapping, CORNERS), project(mapping, CORNERS), atol=1)
    own, other = inlier_points(query, found.as_record(), SIZE, vocabulary())
    assert 110 <= len(own) == result.inliers <= 122
    assert np.median(np.abs(project(mapping, own[:, :2]) - other[:, :2])) < 0.5


def test_the_same_words_in_other_places_are_no_match():
    thing, shuffled = scattered(1, 400), scattered(2, 400)
    shuffled[:, 4] = thing[:, 4]
    result = verdict(probe(thing), probe(shuffled))
    assert not result.match
    assert result.inliers < 8


def test_a_few_shared_words_gather_the_similar_ones():
    centroids = vocabulary().centroids
    thing = scattered(1, 100)
    seen = moved(thing, TILT)
    distances = np.linalg.norm(centroids[thing[10:, 4].astype(int), None] - centroids, axis=2)
    seen[10:, 4] = np.argsort(distances, axis=1)[:, 1]
    assert verdict(probe(thing), probe(seen)).inliers > 60


def test_repeated_shapes_match_only_in_the_same_arrangement():
    def page(seed):
        letters = scattered(seed, 1200, words=12)
        letters[:, 1:4] = np.column_stack([letters[:, 1] // 20 * 20 + 10, [8] * 1200, [0] * 1200])
        return letters

    other = verdict(probe(page(1)), probe(page(2)))
    assert other.inliers > 100
    assert not other.match
    assert verdict(probe(page(1)), probe(page(1))).match


def test_a_stamp_matches_only_a_query_that_is_all_stamp():
    stamp = scattered(1, 100, (10, 10, 150, 100))
    stamped = probe(stamp, scattered(2, 500))
    assert not verdict(probe(stamp, scattered(3, 500)), stamped).match
    assert verdict(probe(moved(stamp, np.diag([3.0, 3, 1]))), stamped).match


def test_a_view_is_found_beside_a_stamp_with_more_inliers():
    stamp, thing = scattered(1, 150, (10, 10, 150, 100)), scattered(2, 100, (100, 150, 500, 300))
    query = probe(stamp, thing, scattered(3, 200))
    result = verdict(query, probe(stamp, moved(thing, TILT), scattered(4, 200)))
    assert np.allclose(project(result.mapping, CORNERS), project(TILT, CORNERS), atol=3)


def test_inliers_that_only_follow_a_shape_are_no_match():
    shape, random = scattered(1, 22, (100, 60, 440, 360)), np.random.default_rng(0)
    alike = shape.copy()
    alike[:, :2] += random.uniform(-9, 9, (len(shape), 2))
    assert verdict(probe(shape), probe(moved(shape, TILT))).match
    loose = verdict(probe(shape), probe(moved(alike, TILT)))
    assert loose.inliers >= 15 and not loose.match


def test_a_resized_copy_may_have_many_loose_inliers():
    """As a page of text has, whose letters pair with others nearby."""
    page, random = scattered(1, 400), np.random.default_rng(0)
    smaller = moved(page, HALF)
    turns = random.uniform(0, 2 * np.pi, 180)
    smaller[:180, :2] += 3 * np.c_[np.cos(turns), np.sin(turns)]
    result = verdict(probe(page), probe(smaller))
    assert result.inliers > 350 and result.copy
