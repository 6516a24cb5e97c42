"""What visword assumes of Pillow, and what it keeps from reaching Pillow or the user."""

import io
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image

import visword
from tests.media import saved
from tests.photos import photo
from visword.errors import ImageError
from visword.images.decode import decode
from visword.images.given import PictureIn
from visword.images.thumbnail import thumbnail

CAT = photo("chelsea").resize((120, 80))
TURN = Image.Exif()
TURN[0x0112] = 6
XMP_TURN = b'<rdf:Description tiff:Orientation="6"/>'


def encoded(kind, **options):
    stream = io.BytesIO()
    CAT.save(stream, kind, **options)
    return stream.getvalue()


def with_exif_last(png):
    chunk = b"eXIf" + TURN.tobytes()[6:]
    return (
        png[:-12]
        + struct.pack(">I", len(chunk) - 4)
        + chunk
        + zlib.crc32(chunk).to_bytes(4)
        + png[-12:]
    )


@pytest.mark.parametrize(
    ("content", "is_turned"),
    [  # as Chromium 156 shows them, but for TIFF, which it does not read
        *((encoded(kind, exif=TURN), True) for kind in ("JPEG", "PNG", "AVIF", "TIFF")),
        *((encoded(kind, xmp=XMP_TURN), False) for kind in ("JPEG", "WEBP", "AVIF")),
        (encoded("TIFF", tiffinfo={700: XMP_TURN}), False),
        (encoded("WEBP", exif=TURN), False),
        (with_exif_last(encoded("PNG")), False),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_pictures_are_turned_as_browsers_turn_them(content, is_turned):
    pixels = decode(content, colour=True).pixels.astype(int)
    assert np.abs(pixels - (CAT.rotate(-90, expand=True) if is_turned else CAT)).mean() < 8


def test_pillows_warnings_stay_inside_and_the_callers_own_do_not():
    corrupt = encoded("JPEG", exif=TURN.tobytes()[:-9])
    with warnings.catch_warnings(record=True, action="always") as heard:
        decode(corrupt)
        assert not heard
        Image.open(io.BytesIO(corrupt)).getexif()
        assert heard


@pytest.mark.parametrize("number", [np.uint8, np.int16, np.int64, np.float16, np.float32])
def test_numpy_values_give_what_pythons_do(number):
    for file in (encoded("JPEG"), encoded("PNG"), saved([CAT, CAT], "PDF")):
        plain = decode(file, region=(10, 20, 100, 50), area=200, enlarge=2)
        for region in (np.array([10, 20, 100, 50], number), tuple(map(number, (10, 20, 100, 50)))):
            given = decode(file, region=region, area=number(200), enlarge=number(2))
            assert np.array_equal(given.pixels, plain.pixels)
            assert {type(each) for each in (*given.region, *given.size)} == {int, float}
        assert thumbnail(file, number(100)) == thumbnail(file, 100)
    assert decode(PictureIn(saved([CAT, CAT], "TIFF"), page=number(2))).size == CAT.size


def test_file_objects_are_read_whole_and_left_as_they_were(tmp_path):
    CAT.save(tmp_path / "cat.png")
    with open(tmp_path / "cat.png", "rb") as file:
        file.read(9)
        assert np.array_equal(decode(file, colour=True).pixels, CAT) and file.tell() == 9
        assert len(visword.extract(file))
    with pytest.raises(ImageError, match="closed"):
        decode(file)
    with open(tmp_path / "cat.png") as text, pytest.raises(ImageError, match='"rb"'):
        decode(text)


def test_the_undocumented_names_that_visword_reads():
    """given.py tells an untouched image by these, and deep_colour.py rewrites the tiles."""
    stream = io.BytesIO(encoded("JPEG"))
    image = Image.open(stream)
    assert image.fp is stream and image.tile and not image.decoderconfig
    image.draft("L", (30, 20))
    assert image.decoderconfig
    image.load()
    assert not image.tile

    image = Image.open(io.BytesIO(encoded("PNG")))
    assert image.tile[0].args == "RGB"
    image.tile = [image.tile[0]._replace(args="BGR")]
    assert np.array_equal(np.asarray(image)[..., ::-1], CAT)
    assert Image.open(io.BytesIO(encoded("TIFF"))).tile[0].args[0] == "RGB"
    image.close()
    assert image.fp is None
