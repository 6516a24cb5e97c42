"""A small vocabulary of custom features, and images invented for it, for tests with no pixels."""

import functools

import numpy as np

import visword

WIDTH = 24
WORDS = 64


@functools.cache
def vocabulary():
    random = np.random.default_rng(0)
    training = [features(random, 400) for _ in range(10)]
    return visword.Vocabulary.train(training, WORDS, features="custom")


def features(random, count=None):
    """Features around a few themes, so that words repeat within images and between them."""
    count = count or int(random.integers(1, 40))
    themes = np.random.default_rng(1).normal(size=(WORDS, WIDTH))
    chosen = (random.zipf(1.3, count) + random.integers(4)) % WORDS
    descriptors = themes[chosen] + random.normal(0, 0.3, (count, WIDTH))
    keypoints = random.uniform((0, 0, 2, 0), (640, 480, 20, 360), (count, 4))
    return visword.Features(keypoints, descriptors.astype(np.float32), (640, 480))


def numbered(number):
    """The same image for the same number, in any process."""
    return features(np.random.default_rng([2, number]))


def scores(index, query, scoring):
    hits = index.search(query, k=10**6, scoring=scoring, verify=False)
    return {hit.key: hit.score for hit in hits}
