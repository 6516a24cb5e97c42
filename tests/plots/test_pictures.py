import io
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

import visword
from tests.photos import photo
from visword import plots
from visword.plots.photos import Photo, patch
from visword_storage.lookups import WordCounts

AWKWARD_KEY = "$\\frac{$ \x1b 写真"


@pytest.fixture(scope="module")
def index(photos, tmp_path_factory):
    with visword.Index.create(tmp_path_factory.mktemp("plots") / "photos.db") as index:
        index.add([photos / f"{name}.jpg" for name in ("astronaut", "coins", "motorcycle_left")])
        index.put(AWKWARD_KEY, photo("coffee"), thumbnail=True)
        index.put("bare", photo("camera"))
        yield index


@pytest.fixture(scope="module")
def found(index):
    return index.search(photo("motorcycle_right"))


def caption(axes):
    return axes.texts[-1].get_text()


def grey(axes):
    pixels = np.asarray(axes.images[0].get_array())
    return np.asarray(Image.fromarray(pixels).convert("L").resize((24, 24)), float).ravel()


def test_matches_stand_apart_from_other_hits(index, found):
    query, match, *rest = plots.results(found, index).axes
    others = [axes for axes in rest if axes.axison]
    assert "match" in caption(match)
    assert "motorcycle_left.jpg" in caption(match)
    assert np.allclose(match.lines[0].get_xydata()[:4], found[0].outline)
    assert np.allclose(query.lines[0].get_xydata()[:4], found[0].query_outline)
    assert len(others) == len(found) - 1 > 0
    for axes in others:
        assert "no match" in caption(axes)
        assert axes.get_position().y1 < match.get_position().y0


def test_a_thumbnail_stands_in_and_keys_stay_text(index, tmp_path, recwarn):
    figure = plots.results(index.search(photo("coffee"), 1), index)
    assert figure.axes[1].images[0].get_extent() == [0, 600, 400, 0]
    assert caption(figure.axes[1]).endswith("$\\frac{$ \\x1b 写真")
    plots.save(figure, tmp_path / "sheet.png")
    plots.save(plots.matches(photo("coffee"), AWKWARD_KEY, index=index), tmp_path / "pair.svg")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
    with pytest.raises(visword.OutputError):
        plots.save(figure, tmp_path / "sheet.png")


def test_a_file_that_was_replaced_is_not_outlined_as_the_hit(found, photos, tmp_path):
    hit = replace(found[0], source=str(shutil.copy(photos / "coins.jpg", tmp_path)))
    assert not plots.results(replace(found, hits=(hit,))).axes[1].images


def test_results_without_hits_verdicts_or_a_query_image(index):
    assert plots.results(visword.Results()).get_suptitle() == "no hits"
    figure = plots.results(index.search_key(AWKWARD_KEY, verify=False, scoring="tfidf"), index)
    assert "not verified" in figure.get_suptitle()
    assert figure.axes[0].images


def test_a_notebook_gets_a_picture_or_falls_back(index, found, monkeypatch):
    assert Image.open(io.BytesIO(found._repr_png_())).entropy() > 3
    assert index.search(photo("camera"), 1)._repr_png_() is None
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert found._repr_png_() is None
    with pytest.raises(visword.MissingExtraError, match=r"\[plots\]"):
        plots.results(found)


def test_lines_join_the_same_points():
    whole = photo("astronaut")
    figure = plots.matches(whole.crop((100, 50, 400, 350)), whole)
    shifts = [np.subtract(line.xy2, line.xy1) for line in figure.artists]
    assert len(shifts) > 20
    assert np.median(shifts, axis=0) == pytest.approx((100, 50), abs=2)
    assert "no match" in plots.matches(photo("rocket"), photo("brick")).get_suptitle()


def test_a_keypoint_shows_its_diameter_and_angle():
    features = visword.Features(np.array([[100, 60, 40, 90]]), np.zeros((1, 128)), (512, 512))
    (line,) = plots.keypoints(photo("camera"), features).axes[0].collections[-1].get_segments()
    assert np.allclose(line[:2], [(100, 60), (100, 80)])
    assert np.allclose(np.hypot(*(line[1:] - (100, 60)).T), 20)
    with pytest.raises(visword.OptionError, match="another size"):
        plots.keypoints(photo("coffee"), features)


def test_a_patch_turns_with_its_keypoint():
    upright = Photo.of(photo("astronaut"))
    turned = Photo.of(photo("astronaut").transpose(Image.Transpose.ROTATE_270))
    one = patch(upright, np.array([200.0, 120, 15, 30])).pixels.astype(int)
    other = patch(turned, np.array([512.0 - 120, 200, 15, 120])).pixels
    assert np.abs(one - other).mean() < 1 < one.std()


def test_the_patches_of_shared_words_look_alike_even_when_mirrored(index, photos):
    query, key = ImageOps.mirror(photo("astronaut")), photos / "astronaut.jpg"
    figure = plots.words(index, query, key, count=6, mirror=True)
    patches = [grey(axes) for axes in figure.axes[2:]]
    alike = [np.corrcoef(pair)[0, 1] for pair in zip(patches[::2], patches[1::2], strict=True)]
    assert len(alike) == 6
    assert np.median(alike) > 0.8
    strongest = index.explain(query, key, mirror=True).words[0].word
    assert f"word {strongest}\n" in figure.axes[3].get_xlabel()


def test_a_word_shows_patches_from_the_images_that_have_it(index, photos):
    bags = {key: bag[0] for key, bag in index.backend.read(WordCounts(), index.keys()).items()}
    keys = index.keys(prefix=str(photos))
    has = {key: bags[key] for key in keys}
    word = int(np.intersect1d(has[keys[0]], has[keys[2]])[0])
    captions = [caption(axes) for axes in plots.word(index, word).axes if axes.images]
    for key, words in has.items():
        assert any(text.endswith(key[-8:]) for text in captions) == (word in words)
    assert sum(len(axes.images) for axes in plots.word(index, word, count=1).axes) == 1
    absent = np.setdiff1d(np.arange(10_000), np.concatenate(list(bags.values())))[0]
    for bad in absent, -1, len(index.vocabulary):
        with pytest.raises(visword.OptionError):
            plots.word(index, bad)


def test_a_contact_sheet_survives_a_missing_file_and_needs_no_pyplot(photos):
    images = [photos / "coins.jpg", None, "missing.jpg"]
    figure = plots.contact_sheet(images, ["a", "", "b" * 500], columns=2, title="$")
    assert [len(axes.images) for axes in figure.axes] == [1, 0, 0]
    assert len(caption(figure.axes[2])) < 40
    assert figure.canvas.manager is None
    with pytest.raises(visword.OptionError, match="captions"):
        plots.contact_sheet(images, ["a"])
