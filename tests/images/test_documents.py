"""Pages, frames, camera raw files and JPEG XL."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.media import dng, saved
from tests.photos import photo
from visword.errors import ImageError
from visword.images import limits, pdf
from visword.images.contents import holds_more, pictures, spans
from visword.images.decode import decode
from visword.images.given import PictureIn

NAMES = ("chelsea", "coffee", "astronaut", "rocket", "ihc", "coins")
PHOTOS = [photo(name).resize((240, 160)) for name in NAMES]
CAT, COFFEE = PHOTOS[:2]
PDF = saved(PHOTOS, "PDF", resolution=300, quality=95)


def shows(image, expected, **options):
    pixels = decode(image, colour=True, **options).pixels
    return np.abs(pixels - np.asarray(expected.resize(pixels.shape[1::-1]), float)).mean() < 9


def pages(content):
    return [place.page for span in spans(content) for place, _ in pictures(content, span)]


def one_page(content, form=b"", box=b"0 0 200 200"):
    """A PDF of drawing commands, in which /F is a form."""
    stream = b"<<%s/Length %d>>stream\n%s\nendstream"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[%s]/Contents 4 0 R" % box
        + b"/Resources<</XObject<</F 5 0 R>>>>>>",
        stream % (b"", len(content), content),
        stream % (b"/Subtype/Form/BBox[0 0 200 200]", len(form), form),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>"


@pytest.mark.parametrize("kind", ["PDF", "TIFF", "GIF", "PNG", "WEBP", "AVIF"])
def test_each_page_is_listed_and_can_be_read_again(kind):
    content = PDF if kind == "PDF" else saved(PHOTOS, kind, speed=10)
    assert pages(content) == [1, 2, 3, 4, 5, 6] and holds_more(content)
    for span in spans(content):
        for place, canvas in pictures(content, span):
            assert shows(canvas, PHOTOS[place.page - 1], area=5000)
    assert shows(content, CAT) and shows(PictureIn(content, page=5), PHOTOS[4])
    for page in (0, 7):
        with pytest.raises(ImageError, match=f"no page {page}"):
            decode(PictureIn(content, page=page))


@pytest.mark.parametrize("kind", ["JPEG", "TIFF", "GIF", "PNG", "WEBP", "BMP"])
def test_a_still_has_no_pages(kind):
    stream = io.BytesIO()
    CAT.save(stream, kind)
    assert spans(stream.getvalue()) == [] and not holds_more(stream.getvalue())
    with pytest.raises(ImageError, match="no page 2"):
        decode(PictureIn(stream.getvalue(), page=2))


def test_a_motion_photo_holds_more_than_its_still():
    stream = io.BytesIO()
    CAT.save(stream, "JPEG", xmp=b'<rdf:Description GCamera:MotionPhoto="1"/>')
    assert holds_more(stream.getvalue())


def test_an_animation_gives_only_its_distinct_frames():
    blink = CAT.copy()
    blink.paste("red", (0, 0, 9, 9))
    assert pages(saved([CAT, blink, COFFEE, CAT, PHOTOS[2]], "GIF")) == [1, 3, 5]


def test_previews_and_masks_in_a_tiff_are_not_pages():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as file:
        file.write(np.asarray(CAT)[::4, ::4], subfiletype=1)
        file.write(np.asarray(CAT))
        file.write(np.ones((160, 240), bool), subfiletype=4, photometric=4)
        file.write(np.asarray(COFFEE.rotate(90, expand=True)), extratags=[(274, "H", 1, 6)])
    content = stream.getvalue()
    assert pages(content) == [1, 2] and decode(content).size == CAT.size
    assert shows(PictureIn(content, page=2), COFFEE)


def test_a_region_of_a_page_is_rendered_where_it_lies():
    assert decode(PDF).size == CAT.size
    assert shows(PDF, CAT.crop((100, 20, 220, 110)), region=(100, 20, 120, 90), area=60 * 45)


def test_threads_read_different_pdfs_at_once(tmp_path):
    paths = [tmp_path / f"{name} é.pdf" for name in NAMES]
    for path, picture in zip(paths, PHOTOS, strict=True):
        picture.save(path)
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda *pair: shows(*pair, area=4000), paths * 3, PHOTOS * 3))


def test_a_sheet_of_five_metres_has_a_bounded_size():
    picture = decode(one_page(b"0 0 7200 14400 re f", box=b"0 0 14400 14400"), area=100)
    assert picture.size == (6000, 6000) and picture.pixels[0, ::9].tolist() == [0, 255]


def test_damaged_and_locked_pdfs_say_so():
    lock = b"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O(%s)/U(%s)>>/Root" % (b"o" * 32, b"u" * 32)
    with pytest.raises(ImageError, match="needs a password"):
        decode(one_page(b"").replace(b"/Root", lock))
    with pytest.raises(ImageError, match="damaged or cut off"):
        decode(PDF[:40])


def test_a_pdf_that_takes_for_ever_costs_only_itself(monkeypatch):
    endless = one_page(b"/F Do " * 3000, form=b"0 0 m 200 200 l 0 200 l B* " * 3000)
    with monkeypatch.context() as patch:
        patch.setattr(pdf, "MOST_SECONDS", 0.3)
        with pytest.raises(ImageError, match="page 1: the PDF takes too long"):
            decode(endless)
    assert shows(PDF, CAT)


@pytest.mark.parametrize("kind", ["PDF", "TIFF", "GIF"])
def test_too_many_pages_are_refused(monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_PAGES", 4)
    with pytest.raises(ImageError, match=r"too many (pages|frames): the limit is 4"):
        spans(saved(PHOTOS, kind))


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_raw_files_are_read_by_their_preview_where_it_is_large_enough(orientation):
    content = dng(CAT.resize((480, 320)), preview=COFFEE, orientation=orientation)
    degrees = {1: 0, 3: 180, 6: 270, 8: 90}[orientation]
    preview, sensor = (each.rotate(degrees, expand=True) for each in (COFFEE, CAT))
    assert shows(content, preview, area=200 * 130) and holds_more(content)
    developed = decode(content)
    assert developed.size == (2 * sensor.width, 2 * sensor.height)
    expected = np.asarray(sensor.convert("L").resize(developed.size))
    assert np.corrcoef(developed.pixels.ravel(), expected.ravel())[0, 1] > 0.95


def test_a_cut_off_raw_file_is_not_taken_for_its_preview():
    with pytest.raises(ImageError, match=r"cut off|damaged"):
        decode(dng(CAT.resize((480, 320)))[:20_000])


def test_a_scanners_tiff_with_a_cameras_tags_is_still_a_tiff():
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream) as file:
        file.write(np.asarray(CAT), subifds=1, extratags=[(271, "s", 0, "Acme")])
        file.write(np.asarray(CAT)[::2, ::2], subfiletype=1)
    assert np.array_equal(decode(stream.getvalue(), colour=True).pixels, CAT)


@pytest.mark.parametrize("container", [False, True])
@pytest.mark.parametrize("size", [(240, 160), (64, 64), (601, 35)])
def test_jpeg_xl_is_measured_before_it_is_decoded(monkeypatch, size, container):
    codecs = pytest.importorskip("imagecodecs")
    content = codecs.jpegxl_encode(np.asarray(CAT.resize(size)), effort=1, usecontainer=container)
    assert shows(content, CAT) and not holds_more(content)
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    with pytest.raises(ImageError, match=f"too large: {size[0]} x {size[1]}"):
        decode(content)


def test_jpeg_xl_keeps_a_jpegs_turn_and_owns_to_its_frames():
    codecs = pytest.importorskip("imagecodecs")
    tags, stream = Image.Exif(), io.BytesIO()
    tags[274] = 6
    CAT.save(stream, "JPEG", exif=tags)
    assert shows(codecs.jpegxl_encode_jpeg(stream.getvalue()), CAT.rotate(-90, expand=True))
    animation = codecs.jpegxl_encode(np.stack(PHOTOS[:2]), effort=1)
    assert shows(animation, CAT) and holds_more(animation)


@pytest.mark.parametrize(
    ("module", "head", "extra"),
    [("imagecodecs", b"\xff\x0a", "jxl"), ("av", b"\x1aE\xdf\xa3", "video")],
)
def test_a_missing_extra_is_named(monkeypatch, module, head, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImageError, match=rf'pip install ".*\[{extra}\]"'):
        decode(head + bytes(99))
