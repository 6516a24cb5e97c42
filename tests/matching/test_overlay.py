import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageEnhance, ImageFilter

from tests.versions import receipt, saved, scaled, small_photo, written
from visword.matching.alignment import corners, moved, scaling
from visword.matching.overlay import Overlay
from visword.matching.planes import Planes

PHOTO = small_photo()
ORIGINAL = saved(PHOTO, quality=92)
ROUGH = np.array([[1.003, 0.002, -1.2], [-0.002, 0.998, 0.9], [0, 0, 1]])


def overlay(first, second, mapping=None):
    a, b = Planes.read(first), Planes.read(second)
    return Overlay(a, b, (scaling(a.size, b.size) if mapping is None else mapping) @ ROUGH)


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


@pytest.mark.parametrize(
    "copy",
    [
        saved(PHOTO, quality=25),
        saved(Image.open(io.BytesIO(saved(PHOTO, quality=40))), "PNG"),
        saved(scaled(PHOTO, 0.6), quality=70),
        saved(scaled(PHOTO, 64 / PHOTO.width), quality=75),
        saved(scaled(PHOTO, 2), quality=90),
        saved(scaled(scaled(PHOTO, 0.4), 5), quality=90),
    ],
    ids=["recompressed", "then lossless", "smaller", "thumbnail", "enlarged", "enlarged thumbnail"],
)
def test_the_original_is_better_than_its_copies_and_holds_them(copy):
    forth, back = overlay(ORIGINAL, copy), overlay(copy, ORIGINAL)
    assert (forth.differs, forth.changes(), forth.holds(0), forth.better()) == (False, (), True, 0)
    assert (back.holds(1), back.better()) == (True, 1)


@pytest.mark.parametrize(
    "edited",
    [
        written(PHOTO, ".", 20),
        scaled(written(PHOTO, "ok", 14), 0.6),
        written(PHOTO, "(c) Stock", 30, opacity=30),
        ImageEnhance.Brightness(PHOTO).enhance(1.08),
        ImageEnhance.Color(PHOTO).enhance(1.3),
        PHOTO.convert("L"),
    ],
    ids=["a dot", "small text", "a faint watermark", "brighter", "more colour", "grey"],
)
def test_neither_holds_the_other_after_a_visible_edit(edited):
    found = overlay(ORIGINAL, saved(edited, quality=85))
    assert (found.differs, found.holds(0), found.holds(1)) == (True, False, False)
    assert found.changes()


def test_one_digit_is_boxed_in_the_second_picture():
    original = saved(receipt(126), "PNG")
    assert not overlay(original, saved(scaled(receipt(126), 0.75), quality=75)).differs
    ((x, y, width, height),) = overlay(saved(scaled(receipt(128), 0.75)), original).changes()
    digit = np.argwhere(np.asarray(receipt(126)) != np.asarray(receipt(128)))[:, 1::-1].mean(axis=0)
    assert x < digit[0] < x + width < x + 30
    assert y < digit[1] < y + height < y + 30


def test_a_crop_is_laid_exactly_and_is_spare_only_beside_a_whole_as_clear():
    crop = saved(PHOTO.crop((31, 17, 250, 200)), "PNG")
    found = overlay(ORIGINAL, crop, shift(-31, -17))
    assert moved(found.mapping, corners((1, 1)))[0] == pytest.approx((-31, -17))
    assert (found.holds(0), found.holds(1)) == (True, False)
    for poor, share in (saved(PHOTO, quality=15), 1), (saved(scaled(PHOTO, 0.5)), 0.5):
        found = overlay(poor, crop, shift(-31, -17) @ np.diag([1 / share, 1 / share, 1]))
        assert (found.differs, found.holds(0), found.holds(1)) == (False, False, False)


def test_a_picture_pasted_into_another_is_no_crop_of_it():
    poster = Image.new("RGB", (PHOTO.width + 80, PHOTO.height + 80), "white")
    poster.paste(PHOTO, (40, 40))
    found = overlay(saved(poster, "PNG"), ORIGINAL, shift(-40, -40))
    assert (found.differs, found.holds(0), found.holds(1)) == (False, False, False)


@pytest.mark.parametrize("linear", [[[1, 0.01], [-0.01, 1]], [[0.98, 0], [0, 0.98]]])
def test_a_second_shot_of_a_still_scene_is_no_copy(linear):
    (a, b), (c, d) = linear
    scene = PHOTO.filter(ImageFilter.GaussianBlur(1))
    moved_camera = (a, b, 12, c, d, 14)
    second = scene.transform((320, 200), Image.AFFINE, moved_camera, Image.BICUBIC)
    mapping = np.linalg.inv([[a, b, 2], [c, d, 4], [0, 0, 1]])
    assert overlay(saved(scene.crop((10, 10, 330, 210))), saved(second), mapping).changes()


def test_transparency_counts():
    cut_out = PHOTO.convert("RGBA")
    cut_out.paste((255, 255, 255, 0), (0, 0, 60, 60))
    original, flattened = saved(cut_out, "PNG"), saved(cut_out.convert("RGB"), "PNG")
    assert overlay(original, flattened).differs
    assert overlay(original, saved(scaled(cut_out, 0.5), "PNG")).holds(0)


def test_a_soft_original_is_not_taken_for_an_enlargement_of_its_sharpened_export():
    soft, camera = PHOTO.filter(ImageFilter.GaussianBlur(1.2)), Image.Exif()
    camera[ExifTags.Base.Make] = "Acme"
    export = scaled(soft, 0.5).filter(ImageFilter.UnsharpMask(0.8, 60, 0))
    assert not overlay(saved(soft, quality=95, exif=camera), saved(export, quality=95)).holds(1)


@pytest.mark.parametrize(
    ("content", "is_richer"),
    [
        *((saved(PHOTO, kind), False) for kind in ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP")),
        *((saved(Image.new("I;16", (9, 9), 40_000), kind), True) for kind in ("PNG", "TIFF")),
        (saved(PHOTO.convert("CMYK")), True),
        (ORIGINAL + b"\0\0\0\x18ftypmp42 a clip", True),
    ],
    ids=range(10),
)
def test_files_with_more_than_their_decoded_pixels_are_known(content, is_richer):
    assert Planes.read(content).traits.is_richer == is_richer


def test_a_change_to_a_small_part_of_a_large_picture_is_placed_in_either():
    dotted, canvas = PHOTO.copy(), Image.new("RGB", (2400, 1800), "grey")
    dotted.paste("red", (100, 60, 112, 72))
    canvas.paste(dotted, (1501, 907))
    large, place = saved(canvas, "PNG"), shift(1501, 907)
    assert not overlay(saved(dotted, "PNG"), large, place).differs
    original = saved(PHOTO, "PNG")
    back = overlay(large, original, np.linalg.inv(ROUGH @ place))
    for laid, middle in (overlay(original, large, place), (1607, 973)), (back, (106, 66)):
        ((x, y, width, height),) = laid.changes()
        assert x < middle[0] < x + width < x + 64 and y < middle[1] < y + height < y + 64
