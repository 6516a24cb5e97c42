"""Our own SIFT, against drawn truths and against OpenCV's."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import visword
from tests.photos import photo
from visword.features import sift
from visword.features.sift import scale_space as spaces
from visword.features.sift.description import describe, orient
from visword.features.sift.extrema import find_extrema


def grey(name):
    return np.asarray(photo(name).convert("L"))


def cosines(a, b):
    a, b = a.astype(float), b.astype(float)
    return np.vecdot(a, b) / np.sqrt(np.vecdot(a, a) * np.vecdot(b, b))


@pytest.mark.parametrize("sigma", [2.0, 3.3, 7.0, 16.0])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_blob_is_found_at_its_place_and_size(sigma, sign):
    y, x = np.mgrid[:200, :240]
    blob = np.exp(-((x - 120.3) ** 2 + (y - 95.6) ** 2) / (2 * sigma**2))
    keypoints, _ = sift.detect(np.rint(128 + sign * 120 * blob).astype(np.uint8), 1)
    assert keypoints[0, :2] == pytest.approx((120.3, 95.6), abs=0.06 * sigma)
    # A difference of two Gaussians is named after the finer, a sixth of an octave below its peak.
    assert keypoints[0, 2] == pytest.approx(2 * sigma * 2 ** (-1 / 6), rel=0.06)


def test_a_straight_edge_and_a_ramp_have_no_keypoints():
    x = np.arange(200)
    for row in np.where(x < 90, 30, 220), x:
        assert not len(sift.detect(np.tile(row.astype(np.uint8), (150, 1)), None)[0])


def test_descriptors_are_opencvs_at_the_same_keypoints():
    pixels = grey("astronaut")
    with spaces.scale_space_of(pixels) as space:
        keypoints, layers = orient(space, find_extrema(space), None)
        ours = describe(space, keypoints, layers)
    octaves, layers = np.divmod(layers, spaces.LAYERS)
    packed = (octaves | layers << 8).tolist()
    same = [cv2.KeyPoint(*row, 0, at) for row, at in zip(keypoints.tolist(), packed, strict=True)]
    theirs = cv2.SIFT.create(sigma=spaces.FIRST_SIGMA).compute(pixels, same)[1]
    assert len(ours) > 1000
    assert cosines(ours, theirs).mean() > 0.99


def test_mirrored_descriptors_are_those_of_the_flipped_picture():
    pixels = grey("astronaut")[:257, :257]  # so that every octave is symmetric
    keypoints, descriptors = sift.detect(pixels, None)
    flipped, wanted = sift.detect(pixels[:, ::-1], None)
    x, y, _, degrees = keypoints.T
    places = np.stack([256 - x, y, (180 - degrees) % 360], axis=1)
    gaps = np.abs(places[:, None] - flipped[:, [0, 1, 3]]).sum(axis=2)
    found = gaps.min(axis=1) < 1
    assert found.mean() > 0.9
    assert cosines(sift.mirror(descriptors), wanted[gaps.argmin(axis=1)])[found].min() > 0.98


@pytest.mark.parametrize("shape", [(8, 500), (9, 9), (9, 30_000), (30_000, 12), (1500, 1400)])
def test_any_shape_gives_keypoints_inside_it(shape):
    small = np.random.default_rng(0).integers(256, size=np.maximum(np.array(shape) // 3, 1))
    pixels = cv2.resize(small.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_CUBIC)
    keypoints, descriptors = sift.detect(pixels, 2000)
    assert descriptors.shape == (len(keypoints), 128)
    assert ((keypoints[:, :2] > 0) & (keypoints[:, :2] < shape[::-1])).all()
    assert (len(keypoints) > 100) == (min(shape) > 8 and max(shape) > 9)
    assert all(buffer.nbytes <= spaces.MOST_SPARE_BYTES for buffer in spaces._spare_buffers)


def test_reused_buffers_leak_nothing_between_pictures_or_threads():
    pictures = [grey("camera"), grey("coins")[:90], grey("gravel")[:300, :200]]
    alone = [sift.detect(pixels, 500) for pixels in pictures]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pixels: sift.detect(pixels, 500), pictures[::-1] * 4))
    for found, wanted in zip(together, alone[::-1] * 4, strict=True):
        assert np.array_equal(found[0], wanted[0]) and np.array_equal(found[1], wanted[1])


def repeated_and_matched(first, second, homography):
    """The share of features that are found again, and the number that match there."""
    mapped = cv2.perspectiveTransform(first.keypoints[None, :, :2], homography)[0]
    shown = ((mapped > 0) & (mapped < second.size)).all(axis=1)
    near = np.linalg.norm(mapped[:, None] - second.keypoints[:, :2], axis=2) < 3
    nearest = (sift.embed(first.descriptors) @ sift.embed(second.descriptors).T).argmax(axis=1)
    return near[shown].any(axis=1).mean(), near[np.arange(len(near)), nearest].sum()


def test_it_repeats_and_matches_as_well_as_opencvs(data):
    scores = {"sift": [], "opencv-sift": []}
    for scene in sorted((data / "affine").iterdir()):
        for name, rows in scores.items():
            first, second = (visword.extract(scene / f"img{n}.jpg", name) for n in (1, 3))
            rows.append(repeated_and_matched(first, second, np.loadtxt(scene / "H1to3p")))
    ratios = np.array(scores["sift"]) / scores["opencv-sift"]
    assert (ratios.mean(axis=0) > 0.95).all()
    assert ratios.min() > 0.75
