import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import visword
from tests.photos import photo
from visword.cluster import ShardedIndex, split


def plain(shape, colour, shift=0):
    """A blurred shape, which has no features."""
    picture = Image.new("RGB", (320, 240), (150, 150, 150))
    box = (80 + shift, 40, 240 + shift, 200)
    getattr(ImageDraw.Draw(picture), shape)(box, fill=colour)
    return picture.filter(ImageFilter.GaussianBlur(2))


RED, GREEN = (255, 106, 100), (60, 205, 100)  # as bright as the background


@pytest.fixture(scope="module")
def index(network, photos, tmp_path_factory):
    path = tmp_path_factory.mktemp("learned") / "learned.db"
    with visword.Index.create(path, preset="learned") as index:
        for file in sorted(photos.iterdir()):
            index.put(file.stem, file, {"kind": "photo"})
        index.put("red disc", plain("ellipse", RED), {"kind": "plain"})
        index.put("green square", plain("rectangle", GREEN), {"kind": "plain"})
        yield index


def keys(results):
    return [hit.key for hit in results]


def test_a_plain_object_is_a_look_alike_and_never_a_match(index):
    query = plain("ellipse", RED, shift=20)
    assert len(index.extract(query)) == 0
    for options in (
        {},
        {"mirror": True},
        {"expand": True},
        {"verify": False},
        {"scoring": "tfidf"},
    ):
        results = index.search(query, **options)
        assert keys(results)[0] == "red disc"
        assert not results.matches
    assert keys(index.search_key("red disc"))[0] == "green square"


def test_filters_and_groups_hold_for_the_embedding_s_candidates(index):
    query = plain("ellipse", RED)
    assert len(index.search(query, 20, where={"kind": "photo"})) == 12
    assert keys(index.search(query, prefix="green")) == ["green square"]
    groups = index.search(query, group_by="kind")
    assert [hit.metadata["kind"] for hit in groups] == ["plain", "photo"]


def test_a_region_is_embedded_alone(index):
    both = Image.new("RGB", (640, 240))
    both.paste(plain("ellipse", RED))
    both.paste(plain("rectangle", GREEN), (320, 0))
    assert keys(index.search(both, region=(0, 0, 320, 240)))[0] == "red disc"
    assert keys(index.search(both, region=(320, 0, 320, 240)))[0] == "green square"


def test_matches_are_those_of_the_words_alone(index):
    features = index.extract(photo("motorcycle_right"))
    fused, words = (index.search(f) for f in (features, replace(features, embedding=None)))
    assert keys(fused.matches) == keys(words.matches) == ["motorcycle_left"]
    assert fused[0] == words[0]


def test_a_side_that_shares_no_words_is_found_by_its_looks(index):
    query = ImageOps.mirror(photo("motorcycle_right")).resize((120, 81))
    features = index.extract(query)
    fused, words = (index.search(f, 14) for f in (features, replace(features, embedding=None)))
    assert (fused[0].key, fused[0].match) == ("motorcycle_left", False)
    assert fused[0].score > 10 * fused[1].score
    assert all(fused[0].score > hit.score for hit in words)


def test_a_mirrored_copy_is_found_as_one(index):
    hit = index.search(ImageOps.mirror(photo("astronaut")), mirror=True)[0]
    assert (hit.key, hit.match, hit.mirrored) == ("astronaut", True, True)


def test_features_without_an_embedding_are_searched_as_by_default(index, photos, tmp_path):
    with_embedding = index.extract(photo("motorcycle_right"))
    without = replace(with_embedding, embedding=None)
    with visword.Index.create(tmp_path / "default.db") as default:
        for key in index:
            default.put(key, index.get(key).source or plain("ellipse", RED))
        wanted = [(hit.key, hit.score) for hit in default.search(without)]
        assert [(hit.key, hit.score) for hit in default.search(with_embedding)] == wanted
    assert [(hit.key, pytest.approx(hit.score)) for hit in index.search(without)] == wanted


def test_explain_gives_the_score_of_a_search(index):
    query = photo("motorcycle_right")
    for hit in index.search(query, 3):
        assert index.explain(query, hit.key).hit.score == pytest.approx(hit.score, rel=1e-4)


def test_shards_give_the_answers_of_one_file(index, tmp_path):
    split(index, tmp_path / "shards", 3)
    with ShardedIndex.open(tmp_path / "shards") as shards:
        for ask in (
            lambda it: it.search(photo("motorcycle_right"), 14),
            lambda it: it.search(plain("ellipse", RED), where={"kind": "photo"}),
            lambda it: it.search_key("red disc"),
        ):
            found, wanted = ask(shards), ask(index)
            assert keys(found) == keys(wanted)
            np.testing.assert_allclose([h.score for h in found], [h.score for h in wanted], 1e-4)


def test_rebuilding_adds_the_embedding_and_removal_takes_it(network, photos, tmp_path):
    (tmp_path / "disk").mkdir()
    plain("ellipse", RED).save(disc := tmp_path / "disk" / "disc.png")
    shutil.copy(photos / "coffee.jpg", tmp_path / "disk")
    with visword.Index.create(tmp_path / "default.db") as default:
        default.add(tmp_path / "disk")
        default.rebuild(tmp_path / "learned.db", preset="learned")
    with visword.Index.open(tmp_path / "learned.db") as learned:
        assert keys(learned.search(disc))[0] == str(disc)
        learned.remove(str(disc))
        assert keys(learned.search(disc)) == [str(tmp_path / "disk" / "coffee.jpg")]
