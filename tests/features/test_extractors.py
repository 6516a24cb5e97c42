import cv2
import numpy as np
import pytest

from tests.photos import photo
from visword.errors import ImageError, OptionError
from visword.features import dense_sift
from visword.features.extract import extract_with
from visword.features.model import Features
from visword.features.registry import embed, extractor
from visword.features.settings import Extraction
from visword.vocabulary.vocabulary import Vocabulary

KINDS = ["sift", "opencv-sift", "orb", "surf", "dense-sift", "multiscale-sift", "patches", "edges"]


@pytest.fixture(scope="module")
def grey():
    return np.asarray(photo("astronaut").convert("L").resize((256, 256)))


def own_size(kind, pixels, limit=None):
    return extract_with(Extraction(kind, None, limit), pixels)


@pytest.mark.parametrize("kind", KINDS)
def test_keeps_to_its_limit_and_width(kind, grey):
    features = own_size(kind, grey, 100)
    assert 25 <= len(features) <= 100 < len(own_size(kind, grey))
    assert features.descriptors.shape[1] == extractor(kind).WIDTH
    assert embed(kind, features.descriptors).dtype == np.float32


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 3), (17, 19), (45, 41)])
def test_odd_pictures_give_valid_features(kind, shape):
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for pixels in noise, np.zeros_like(noise):
        features = Features(*extractor(kind).detect(pixels, 50), shape[::-1])
        assert np.isfinite(embed(kind, features.descriptors)).all()


@pytest.mark.parametrize("kind", ["sift", "orb", "surf"])
def test_keypoints_turn_clockwise_with_the_picture(kind, grey):
    turn = cv2.getRotationMatrix2D((128, 128), -60, 1)
    a, b = (own_size(kind, p, 300) for p in (grey, cv2.warpAffine(grey, turn, (256, 256))))
    matcher = cv2.BFMatcher(crossCheck=True)
    matches = matcher.match(embed(kind, a.descriptors), embed(kind, b.descriptors))
    best = sorted(matches, key=lambda match: match.distance)[:30]
    before, after = a.keypoints[[m.queryIdx for m in best]], b.keypoints[[m.trainIdx for m in best]]
    misses = np.linalg.norm(before[:, :2] @ turn[:, :2].T + turn[:, 2] - after[:, :2], axis=1)
    assert (misses < 4).mean() > 0.8
    assert np.median((after[:, 3] - before[:, 3]) % 360) == pytest.approx(60, abs=5)


def test_dense_sift_is_rootsift_of_each_patch(grey):
    features = own_size("dense-sift", grey)
    assert len(features) == 31 * 31
    assert features.keypoints[[0, 1, 31], :3].tolist() == [[8, 8, 16], [16, 8, 16], [8, 16, 16]]
    down, across = np.gradient(grey.astype(float))
    eighths = np.arctan2(down, across)[..., None] * 4 / np.pi - np.arange(8)
    votes = np.hypot(down, across)[..., None] * np.maximum(1 - abs((eighths + 4) % 8 - 4), 0)
    falloff = np.exp(-((np.arange(4) - 1.5) ** 2) / 8)[:, None]

    def cells(centre):
        offsets = np.arange(256) + 0.5 - (centre + np.array([-6, -2, 2, 6]))[:, None]
        return falloff * np.maximum(1 - abs(offsets) / 4, 0)

    for row in 200, 333, 480, 700:
        x, y = features.keypoints[row, :2]
        bins = np.einsum("iy,jx,yxo->ijo", cells(y), cells(x), votes, optimize=True).ravel()
        expected = np.sqrt(bins / max(bins.sum(), dense_sift.FAINT * 16 * falloff.sum() ** 2))
        assert embed("dense-sift", features.descriptors)[row] == pytest.approx(expected, abs=0.006)


def test_patches_are_the_pixels_around_their_keypoints(grey):
    features = own_size("patches", grey)
    x, y = features.keypoints[500, :2].astype(int)
    assert (features.descriptors[500] == grey[y - 5 : y + 6, x - 5 : x + 6].ravel()).all()
    patch = features.descriptors[500:501].astype(float)
    assert embed("patches", patch * 2 + 9) == pytest.approx(embed("patches", patch), abs=1e-5)


def test_edges_fall_in_the_channel_of_their_direction_at_both_scales():
    step = np.zeros((64, 64), np.uint8)
    step[:, 32:] = 200
    for pixels, channels in (step, {0, 8}), (200 - step, {0, 8}), (step.T, {4, 12}):
        assert set(own_size("edges", pixels).descriptors.argmax(axis=1)) == channels


def test_orb_distance_is_hamming_distance():
    a, b = embed("orb", np.array([[0b1011] + [0] * 31, [0b0110] + [0] * 30 + [255]]))
    assert ((a - b) ** 2).sum() == 3 + 8
    with pytest.raises(ImageError, match="bytes"):
        embed("orb", np.full((1, 32), 0.5))


@pytest.mark.parametrize("method", ["mean-shift", "agglomerative"])
def test_small_methods_find_separate_clusters(method):
    random = np.random.default_rng(0)
    centres = random.uniform(0, 100, (16, 10))
    points = np.repeat(centres, 40, axis=0) + random.normal(size=(640, 10))
    features = Features(np.ones((640, 4)), points, (9, 9))
    vocabulary = Vocabulary.train(features, 16, method=method, features="custom")
    found = vocabulary.centroids[vocabulary.quantize(centres)]
    assert len(vocabulary) == 16
    assert np.abs(found - centres).max() < 1.5


@pytest.mark.parametrize("method", ["mean-shift", "agglomerative"])
def test_small_methods_bear_copies_and_refuse_large_vocabularies(method):
    same = Features(np.ones((5000, 4)), np.tile(np.eye(2), (2500, 1)), (9, 9))
    vocabulary = Vocabulary.train(same, 16, method=method, features="custom", samples=200)
    assert len(set(vocabulary.quantize(np.eye(2)))) == 2
    with pytest.raises(OptionError, match="at most 1,000 words"):
        Vocabulary.train(same, 1001, method=method, features="custom")
