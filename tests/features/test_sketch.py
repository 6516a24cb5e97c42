import io
import pickle

import numpy as np
import pytest
from PIL import Image

from tests.photos import photo
from visword.features.extract import decode_for
from visword.features.settings import Extraction
from visword.features.sketch import AREA, MOST_BYTES, Sketch, size_for


def sketch_of(image, region=None):
    return Sketch.of(decode_for(Extraction(), image, region))


def as_jpeg(image, **options):
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", **options)
    return encoded.getvalue()


def error(sketch, image):
    expected = image.resize(sketch.pixels.shape[1::-1], Image.Resampling.BOX)
    return np.abs(sketch.pixels - np.asarray(expected, float)).mean()


def test_a_sketch_shows_the_upright_picture_or_its_region():
    shown, exif = photo("coffee"), Image.Exif()
    exif[0x0112] = 6
    stored = as_jpeg(shown.transpose(Image.Transpose.ROTATE_90), exif=exif, quality=95)
    assert error(sketch_of(stored), shown) < 9
    assert error(sketch_of(stored, (100, 50, 200, 300)), shown.crop((100, 50, 300, 350))) < 9


@pytest.mark.parametrize("size", [(1, 1), (96, 96), (300, 200), (3, 9000), (20_000, 40)])
def test_noise_of_any_shape_fits(size):
    noise = np.random.default_rng(0).integers(0, 2, (*size[::-1], 3), np.uint8) * 255
    sketch = sketch_of(noise)
    assert len(sketch.data) <= MOST_BYTES
    assert sketch.grey.shape[::-1] == size_for(*size)
    assert sketch.grey.size == pytest.approx(AREA, rel=0.06)


def test_palettes_tell_colours_apart_and_say_nothing_of_grey():
    cat = photo("chelsea")
    grey = sketch_of(as_jpeg(cat.convert("L").convert("RGB")))
    others = [sketch_of(as_jpeg(cat.reduce(2))), sketch_of(photo("rocket")), grey, None]
    copy, unrelated, *unknown = sketch_of(cat).colour_similarities(others)
    assert copy > 0.9
    assert unrelated < 0.3
    assert np.isnan(unknown).all()
    assert not any(grey.palette)
    assert np.isnan(grey.colour_similarities(others)).all()


def test_a_sketch_travels_without_its_pixels():
    sketch = sketch_of(photo("chelsea"))
    assert sketch.pixels.size > 3 * MOST_BYTES
    assert len(pickle.dumps(sketch)) < MOST_BYTES + 100
    assert pickle.loads(pickle.dumps(sketch)) == sketch
