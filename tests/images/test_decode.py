import io
import os
import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw, ImageOps

from tests.photos import photo
from visword.errors import ImageError, OptionError
from visword.images import limits, opening
from visword.images.decode import checked_region, decode
from visword.images.thumbnail import thumbnail

CAT = photo("chelsea")  # 451 x 300
RGB, GREY = np.asarray(CAT), np.asarray(CAT.convert("L"))


def encoded(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def tiff(samples, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, samples, **options)
    return stream.getvalue()


def png(width, height, rows, depth=8, colour_type=0):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row for row in rows), 1)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(10))
def test_regions_are_in_the_coordinates_that_a_viewer_shows(kind, orientation):
    content = encoded(CAT.crop((100, 50, 301, 200)), kind, exif=exif(orientation))
    shown = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    whole = decode(content, colour=True)
    assert (whole.size, whole.region) == (shown.size, (0, 0, *shown.size))
    assert np.array_equal(whole.pixels, shown)
    part = shown.crop((10, 25, 130, 115))
    assert np.array_equal(decode(content, region=(10, 25, 120, 90), colour=True).pixels, part)
    small = decode(content, region=(10, 25, 120, 90), area=40 * 30, colour=True)
    assert difference(small.pixels, part.resize((40, 30))) < 2


def test_damaged_exif_leaves_the_picture_upright():
    assert decode(encoded(CAT, "PNG", exif=b"Exif\0\0nonsense")).size == CAT.size


@pytest.mark.parametrize(
    "kind", ["GIF", "WEBP", "BMP", "AVIF", "JPEG2000", "PPM", "PCX", "TGA", "DDS", "QOI", "ICO"]
)
def test_formats_are_told_by_content(kind):
    small = CAT.resize((64, 64))
    assert difference(decode(encoded(small, kind), colour=True).pixels, small) < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_path_its_bytes_and_a_fresh_pil_image_agree(tmp_path, kind):
    path = tmp_path / "cat"
    CAT.save(path, kind, exif=exif(6))
    expected = decode(path, area=5000).pixels
    with Image.open(path) as fresh, Image.open(path) as twin, ThreadPoolExecutor(4) as pool:
        inputs = [str(path), path.read_bytes(), *[fresh] * 6]
        for picture in pool.map(lambda image: decode(image, area=5000), inputs):
            assert np.array_equal(picture.pixels, expected)
        assert np.array_equal(fresh, twin)
        assert difference(decode(fresh, area=5000).pixels, expected) < 2  # now that it is loaded
        assert np.array_equal(fresh, twin)


def test_an_animation_shows_its_first_frame_unless_the_caller_moved_on():
    dark, light = Image.new("L", (8, 8), 10), Image.new("L", (8, 8), 200)
    content = encoded(dark, "GIF", save_all=True, append_images=[light])
    assert (decode(content).pixels == 10).all()
    animation = Image.open(io.BytesIO(content))
    animation.seek(1)
    assert (decode(animation).pixels == 200).all()


@pytest.mark.parametrize(
    ("size", "options", "shape"),
    [
        ((400, 300), {"area": 1200}, (30, 40)),
        ((40, 30), {"area": 120_000}, (30, 40)),
        ((40, 30), {"area": 120_000, "enlarge": 2}, (60, 80)),
        ((1, 1), {"area": 100}, (1, 1)),
        ((60_000, 2), {"area": 1200}, (1, 6000)),
        ((20, 60_000), {"area": 12_000}, (6000, 2)),
    ],
)
def test_resizing_keeps_the_aspect(size, options, shape):
    picture = decode(encoded(Image.new("RGB", size, "white"), "JPEG"), **options)
    assert (picture.size, picture.pixels.shape) == (size, shape)
    assert picture.pixels.flags.c_contiguous and (picture.pixels == 255).all()


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_scans_in_16_bit_files_fill_the_range(bits):
    grey, rgb = (np.round(each / 255 * (2**bits - 1)).astype(np.uint16) for each in (GREY, RGB))
    for image in (grey, encoded(Image.fromarray(grey), "PNG"), tiff(grey, byteorder=">")):
        assert difference(decode(image).pixels, GREY) < 1
    deep_png = png(*CAT.size, [row.astype(">u2").tobytes() for row in rgb], 16, 2)
    for image in (rgb, deep_png, tiff(rgb), tiff(rgb, compression="zlib", byteorder=">")):
        assert difference(decode(image, colour=True).pixels, RGB) < 1


@pytest.mark.parametrize(("gain", "offset"), [(1 / 255, 0), (1, 0), (0.02, 0), (40, -3000)])
def test_float_samples_are_not_clipped(gain, offset):
    samples = GREY.astype(np.float32) * gain + offset
    samples[0, :2] = np.nan, np.finfo(np.float32).min
    pixels = decode(tiff(samples)).pixels
    assert np.corrcoef(pixels[1:].ravel(), GREY[1:].ravel())[0, 1] > 0.999
    assert pixels.max() > 100


@pytest.mark.parametrize("mode", ["CMYK", "P", "LAB", "YCbCr", "HSV", "RGBA", "RGBX", "I", "F"])
def test_every_mode_gives_the_same_grey(mode):
    assert difference(decode(CAT.convert(mode)).pixels, GREY) < (12 if mode == "P" else 2)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("inks", [(0, 0), (255, 255), (128, 128), (0, 255)])
def test_art_on_transparency_stays_visible(mode, inks):
    art = Image.new("RGBA", (90, 40), (*[inks[0]] * 3, 0))
    for left, ink in zip((10, 50), inks, strict=True):
        ImageDraw.Draw(art).rectangle((left, 10, left + 20, 30), (ink, ink, ink, 255))
    pixels = decode(encoded(art.convert(mode), "PNG")).pixels.astype(int)
    assert min(abs(pixels[20, 20] - pixels[0, 0]), abs(pixels[20, 60] - pixels[0, 0])) > 100


@pytest.mark.parametrize("array", [GREY, GREY[..., None], RGB, RGB / 255, np.asfortranarray(RGB)])
def test_arrays(array):
    assert np.array_equal(decode(array).pixels, GREY)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (RGB.transpose(2, 0, 1), r"shape .* not \(3, 300, 451\)"),
        (RGB[None], "shape"),
        (GREY.ravel(), "shape"),
        (GREY[:0], "empty"),
        (GREY.astype(np.int64), "not int64"),
        (GREY.astype(object), "not object"),
        (GREY.astype(np.float32), "from 0 to 1"),
        (np.full((4, 4), np.nan), "NaN"),
        (None, "not NoneType"),
        (b"", "empty"),
        (b"<html>", "not an image"),
        (encoded(CAT, "EPS"), "not an image"),
        (Image.open(io.BytesIO(encoded(CAT, "EPS"))), "Ghostscript"),
        (encoded(CAT, "JPEG")[:5000], "JPEG .* truncated"),
        (encoded(CAT, "PNG")[:5000], "PNG .* truncated"),
        ("missing.jpg", "missing.jpg.*no such file"),
        ("http://127.0.0.1:9/a.jpg", "not fetched"),
        (".", "a folder"),
        ("a\0b", "null"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\0" not in value else "",
)
def test_bad_input_names_its_cause(image, cause):
    with pytest.raises(ImageError, match=cause):
        decode(image)


@pytest.mark.skipif(sys.platform == "win32", reason="needs named pipes")
def test_pipes_and_devices_do_not_hang(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    for path in (tmp_path / "pipe.jpg", "/dev/zero"):
        with pytest.raises(ImageError, match="not a regular file"):
            decode(path)


@pytest.mark.parametrize(
    "region",
    [(-1, 0, 9, 9), (400, 0, 52, 9), (0, 0, 0, 9), (0, 0, np.nan, 9), (0, 0, np.inf, 9), (1,), "a"],
)
def test_bad_regions(region):
    with pytest.raises(OptionError, match="region"):
        decode(GREY, region=region)


def test_a_slight_overhang_is_clipped():
    region = (-0.9, 290, 452.8, 10.9)
    picture = decode(GREY, region=region)
    assert picture.region == checked_region(region, CAT.size) == (0, 290, 451, 10)
    assert np.array_equal(picture.pixels, GREY[290:])


@pytest.mark.filterwarnings("ignore")
def test_damaged_files_raise_only_image_errors():
    random = np.random.default_rng(0)
    refused = 0
    for kind in ("JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP"):
        content = np.frombuffer(encoded(CAT.resize((24, 16)), kind), np.uint8)
        for _ in range(40):
            damaged = content.copy()
            damaged[random.integers(24, len(content), 3)] = random.integers(0, 256, 3)
            try:
                decode(damaged[: random.choice([len(content), 100])].tobytes(), area=100)
            except ImageError:
                refused += 1
    assert 0 < refused < 240


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_the_header_is_enough_to_refuse_and_start_up_stays_light(tmp_path):
    jpeg = bytearray(encoded(CAT, "JPEG"))
    size = jpeg.index(b"\xff\xc0") + 5
    jpeg[size : size + 4] = struct.pack(">HH", 60_000, 60_000)
    (tmp_path / "a").write_bytes(jpeg)
    (tmp_path / "b").write_bytes(png(16_000, 16_000, [], colour_type=2))
    script = """
import resource, sys, psutil
from visword.images.decode import decode
cap = psutil.Process().memory_info().vms + (50 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name in "ab":
    try:
        decode(name)
    except Exception as error:
        print(repr(error))
assert "pillow_heif" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, timeout=60)
    assert output.count(b"the limit is 250 megapixels") == 2


def test_200_megapixels_pass_without_touching_pillows_limit():
    limit = Image.MAX_IMAGE_PIXELS
    blank = Image.new("L", (16_320, 12_240), None)
    scan = png(*blank.size, [bytes(blank.width // 8)] * blank.height, depth=1)
    for content in (encoded(blank, "JPEG"), scan):
        with warnings.catch_warnings(action="error"):
            picture = decode(content, area=640 * 480)
        assert (picture.size, picture.pixels.shape) == (blank.size, (480, 640))
    assert limit == Image.MAX_IMAGE_PIXELS


def test_large_tiffs_are_not_held_to_pillows_limit(monkeypatch):
    content = tiff(np.tile(RGB, (6, 6, 1)))
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2_200_000)
    assert decode(content, area=100).size == (451 * 6, 300 * 6)


def test_huge_images_take_turns(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "_HUGE_PIXELS", 100)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    content = encoded(CAT.resize((20, 20)), "PNG")
    with ThreadPoolExecutor(1) as pool:
        with opening.opened(content):
            waiting = pool.submit(decode, content)
            with pytest.raises(TimeoutError):
                waiting.result(0.1)
        assert waiting.result().size == (20, 20)


def test_a_thumbnail_is_upright_and_carries_no_metadata():
    small = Image.open(io.BytesIO(thumbnail(encoded(CAT, "JPEG", exif=exif(6)), 90)))
    assert (small.format, small.size, dict(small.getexif())) == ("JPEG", (60, 90), {})
