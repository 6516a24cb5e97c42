import numpy as np
import pytest

import visword
from tests import invented
from tests.photos import photo
from visword.features.sift import embed
from visword.vocabulary.sample import sample_descriptors
from visword.vocabulary.vocabulary import DEFAULT_FILE
from visword_storage.file.checksum import seal, unseal


@pytest.fixture(scope="module")
def extracted(photos):
    return [visword.extract(path) for path in sorted(photos.iterdir())]


def exact_nearest(values, centroids):
    return (values @ centroids.T - np.square(centroids).sum(axis=1) / 2).argmax(axis=1)


def test_the_default_vocabulary_finds_the_nearest_word_nine_times_in_ten(extracted):
    vocabulary, descriptors = visword.Vocabulary.default(), extracted[0].descriptors[:400]
    assert vocabulary.centroids.shape == (100_000, 128)
    assert DEFAULT_FILE.stat().st_size <= 20e6
    nearest = exact_nearest(embed(descriptors), vocabulary.centroids)
    assert np.mean(vocabulary.quantize(descriptors) == nearest) >= 0.9


@pytest.mark.parametrize("method", ["hierarchical", "minibatch"])
@pytest.mark.parametrize("words", [16, 2500])
def test_training_is_seeded_and_beats_random_words(extracted, method, words):
    first, again, other = (
        visword.Vocabulary.train(extracted, words, method=method, seed=seed) for seed in (1, 1, 2)
    )
    assert len(first) == words
    assert first.to_bytes() == again.to_bytes() != other.to_bytes()
    descriptors = np.concatenate([features.descriptors for features in extracted])
    values = embed(descriptors)
    drawn = values[np.random.default_rng(0).choice(len(values), words, replace=False)]
    error = np.square(values - first.centroids[first.quantize(descriptors)]).sum()
    assert error < 0.85 * np.square(values - drawn[exact_nearest(values, drawn)]).sum()


def test_kernels_agree_with_numpy():
    vocabulary = invented.vocabulary()
    descriptors = invented.features(np.random.default_rng(5), 301).descriptors
    points = vocabulary.grid.points(descriptors).astype(np.int64)
    centroids = vocabulary.quantizer.centroids.astype(np.int64)
    distances = np.square(centroids).sum(axis=1) // 2 - points @ centroids.T
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :3]

    bag = vocabulary.bag(descriptors, assignments=3)
    assert bag.nearest.tolist() == nearest[:, 0].tolist()
    assert bag.words.tolist() == np.unique(nearest).tolist()
    for word, signature in zip(bag.words, bag.signatures, strict=True):
        residuals = points[(nearest == word).any(axis=1)] - centroids[word]
        mean = np.float32(residuals.sum(axis=0)) * np.float32(1 / len(residuals))
        bits = vocabulary.projection.astype(np.int64) @ mean.astype(np.int64) > 0
        assert np.packbits(bits, bitorder="little").view(np.uint64)[0] == signature


def test_too_few_descriptors_says_how_many_images_would_do():
    images = [invented.features(np.random.default_rng(n), 100) for n in range(5)]
    with pytest.raises(visword.VocabularyError, match="About 40 such images would do"):
        visword.Vocabulary.train(images, 1000, features="custom")


@pytest.mark.parametrize(
    "options", [{"words": 15}, {"words": 2_000_000}, {"method": "magic"}, {"features": "hog"}]
)
def test_impossible_training_is_refused_before_any_work(options):
    with pytest.raises(visword.OptionError, match=next(iter(options))):
        visword.Vocabulary.train("no such folder", **options)


def test_the_sample_is_bounded_and_even():
    def images():
        for number in range(200):
            keypoints = np.tile([1, 1, 2, 0], (50, 1))
            yield visword.Features(keypoints, np.full((50, 4), number, np.uint8), (9, 9))

    sample = sample_descriptors(images(), "custom", 1000, np.random.default_rng(0), False)
    assert (sample.descriptors.shape, sample.found) == ((1000, 4), 10_000)
    assert np.histogram(sample.descriptors[:, 0], 4, (0, 200))[0] == pytest.approx(
        [250] * 4, abs=50
    )


def test_save_and_load(tmp_path):
    path = tmp_path / "toy.vocab"
    invented.vocabulary().save(path)
    assert visword.Vocabulary.load(path).to_bytes() == invented.vocabulary().to_bytes()
    with pytest.raises(visword.OutputError, match="exists already"):
        invented.vocabulary().save(path)
    invented.vocabulary().save(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]


def test_any_damage_to_a_vocabulary_is_an_error():
    data, random = invented.vocabulary().to_bytes(), np.random.default_rng(0)
    for at in random.integers(len(data), size=200):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            with pytest.raises(visword.VocabularyError):
                visword.Vocabulary.from_bytes(damaged)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(b'"version": 1', b'"version": 3', "upgrade"), (b'"words": 64', b'"words": 99', "damaged")],
)
def test_a_header_with_a_right_checksum_is_still_checked(old, new, message):
    magic, _, sealed = invented.vocabulary().to_bytes().partition(b"\n")
    with pytest.raises(visword.VocabularyError, match=message):
        visword.Vocabulary.from_bytes(magic + b"\n" + seal(bytes(unseal(sealed)).replace(old, new)))


def test_keypoints_are_in_pixels_of_the_full_picture():
    small = photo("astronaut")
    first, second = visword.extract(small), visword.extract(small.resize((2048, 2048)))
    assert (second.size, len(second), second.descriptors.dtype) == ((2048, 2048), 1200, np.uint8)
    gaps = np.linalg.norm(first.keypoints[:50, None, :3] * 4 - second.keypoints[:, :3], axis=2)
    assert np.median(gaps.min(axis=1)) < 1
