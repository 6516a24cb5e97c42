"""Small things in large queries, on large pages, and in long strips."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import visword
from tests.photos import photo
from visword.features.extract import decode_for
from visword.features.settings import Extraction
from visword.presets import PRESETS
from visword.search import detail

NAMES = ("astronaut", "chelsea", "coffee", "motorcycle_left")
CORNERS = [(150 + 640 * place, 200 + 330 * place) for place in range(len(NAMES))]
SIZE = (420, 315)


def cluttered(size):
    """Print of high contrast, which competes for the features."""
    page, random = Image.new("RGB", size, "white"), np.random.default_rng(0)
    for top in range(0, size[1], 44):
        line = "".join(map(chr, random.integers(97, 123, size[0] // 17)))
        ImageDraw.Draw(page).text((0, top), line, "black", font_size=36)
    return page


@pytest.fixture(scope="module")
def shelf():
    wall = cluttered((2800, 1800))
    for name, corner in zip(NAMES, CORNERS, strict=True):
        wall.paste(photo(name).resize(SIZE), corner)
    return wall


@pytest.fixture(scope="module")
def covers(tmp_path_factory):
    with visword.Index.create(tmp_path_factory.mktemp("covers") / "a.db") as index:
        for name in (*NAMES, "rocket"):
            index.put(name, photo(name).resize((480, 360)), {"kind": "cover"})
        yield index


def test_a_closer_look_outlines_each_small_thing(covers, shelf):
    assert len(covers.search(shelf, detail=False, confirm=False).matches) < 2
    found = {hit.key: hit for hit in covers.search(shelf, confirm=False).matches}
    assert set(found) == set(NAMES)
    for name, corner in zip(NAMES, CORNERS, strict=True):
        middle = np.mean(found[name].query_outline, axis=0)
        assert np.abs(middle - corner - np.divide(SIZE, 2)).max() < 15
    assert len(covers.search(shelf, group_by="kind", confirm=False)) == 1


def test_every_way_of_asking_looks_closer(covers, shelf):
    stream = io.BytesIO()
    shelf.save(stream, "JPEG", quality=90)
    (many,) = covers.search_many([stream.getvalue()], confirm=False)
    assert many.hits == covers.search(stream, confirm=False).hits and len(many.matches) == len(
        NAMES
    )
    assert covers.explain(stream, "coffee").hit.match
    assert visword.compare(stream, photo("coffee").resize((480, 360))).match


def test_a_query_that_is_small_or_filled_by_a_match_pays_nothing(covers, monkeypatch):
    monkeypatch.setattr(detail, "extract_views", lambda *_: pytest.fail("it looked closer"))
    assert covers.search(photo("coffee").resize((2000, 1500)))[0].key == "coffee"
    assert not covers.search(photo("coins")).matches


def test_detail_needs_pixels_and_verification(covers):
    with pytest.raises(visword.OptionError, match="needs pixels"):
        covers.search(visword.extract(photo("coffee")), detail=True)
    with pytest.raises(visword.OptionError, match="needs verify"):
        covers.search(photo("coffee"), detail=True, verify=False)


def test_the_detailed_preset_finds_a_small_picture_on_a_page(tmp_path, shelf):
    with visword.Index.create(tmp_path / "a.db", preset="detailed") as index:
        index.put("page", shelf)
        assert index.info().features == 14_400
        for name in NAMES:
            assert index.search(photo(name).resize((480, 360)), confirm=False).matches


@pytest.mark.parametrize("preset", PRESETS)
def test_a_strip_keeps_its_short_side_unless_the_index_is_older(preset):
    strip, settings = np.zeros((12_000, 600), np.uint8), PRESETS[preset].extraction
    across = (settings.area / 2.5) ** 0.5
    assert decode_for(settings, strip, None).pixels.shape[1] >= across - 1
    assert (
        decode_for(replace(settings, growth=1), strip[:1200], None).pixels.size
        < 1.01 * settings.area
    )
    older = Extraction.from_stored({"features": "sift", "area": 480 * 360, "limit": 1200})
    assert decode_for(older, strip, None).pixels.shape == (1859, 93)
