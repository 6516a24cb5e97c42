"""Plain numpy versions of what the kernels compute."""

import numpy as np


def cosines(vocabulary, images, query):
    """The dense textbook tf-idf cosine of the query with each of `images`, by key."""

    def counts(features):
        return np.bincount(vocabulary.quantize(features.descriptors), minlength=len(vocabulary))

    matrix = np.array([counts(image) for image in images.values()]).reshape(-1, len(vocabulary))
    frequencies = (matrix > 0).sum(axis=0)
    idf = np.log(max(len(images), 1) / np.maximum(frequencies, 1)) * (frequencies > 0)
    vectors, asked = matrix * idf, counts(query) * idf
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(asked)
    return dict(zip(images, vectors @ asked / np.where(lengths > 0, lengths, 1), strict=True))


def signature_scores(vocabulary, images, query, assignments):
    bags = {key: vocabulary.bag(image.descriptors) for key, image in images.items()}
    frequencies = np.zeros(len(vocabulary))
    for bag in bags.values():
        frequencies[bag.words] += 1
    idf = np.log((len(images) + 1) / (frequencies + 0.5))
    asked = vocabulary.bag(query.descriptors, assignments)
    own = np.unique(asked.nearest)
    found = {}
    for key, bag in bags.items():
        words, here, there = np.intersect1d(asked.words, bag.words, return_indices=True)
        distances = np.bitwise_count(asked.signatures[here] ^ bag.signatures[there])
        total = (idf[words] * (1 - distances / 32) ** 3 * (distances <= 24)).sum()
        found[key] = total * np.sqrt(len(own) / len(bag.words)) / idf[own].sum()
    return found


def assert_same_scores(found, expected, tolerance=1e-4):
    """An image that is not found scores 0."""
    assert found.keys() <= expected.keys()
    for key, score in expected.items():
        assert abs(found.get(key, 0) - score) <= tolerance, key
