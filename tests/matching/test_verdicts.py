import numpy as np
import pytest
from PIL import Image, ImageOps

import visword
from benchmarks import edits
from tests.photos import PHOTO_NAMES, photo
from visword.matching.verification import project

TILT = np.array([[1.1, 0.25, -120], [-0.2, 1.2, -10], [2e-4, 3e-4, 1]])  # query to original


def tilted(picture):
    return picture.transform((640, 560), Image.PERSPECTIVE, TILT.ravel()[:8], Image.BICUBIC)


def corners(x, y, w, h):
    return np.array([(x, y), (x + w, y), (x + w, y + h), (x, y + h)], float)


def names(hits):
    return [hit.key.rpartition("/")[2].removesuffix(".jpg") for hit in hits]


def test_another_view_matches_and_is_no_copy(photo_index):
    results = photo_index.search(photo("motorcycle_right"))
    assert names(results.matches) == names(results[:1]) == ["motorcycle_left"]
    assert results[0].score > 1 > results[1].score
    assert (results[0].copy, results[0].mirrored, results[1].outline) == (False, False, None)


def test_nothing_matches_when_the_object_is_absent(photo_index):
    for name in ("page", "retina", "text"):
        assert photo_index.search(photo(name), 20).matches == []


def test_outlines_follow_the_perspective(photo_index):
    (hit,) = photo_index.search(tilted(photo("astronaut"))).matches
    assert not hit.copy
    assert np.allclose(hit.outline, project(TILT, corners(0, 0, 640, 560)), atol=3)
    inward = project(np.linalg.inv(TILT), corners(0, 0, 512, 512))
    assert np.allclose(hit.query_outline, inward, atol=3)


def test_unverified_hits_have_no_verdict(photo_index):
    hit = photo_index.search(photo("coffee"), verify=False)[0]
    assert [hit.match, hit.copy, hit.inliers, hit.mirrored, hit.outline] == 5 * [None]


@pytest.mark.parametrize(
    "edit",
    [
        edits.recompressed,
        edits.shrunk,
        edits.turned,
        edits.captioned,
        lambda picture: edits.cropped(picture, np.random.default_rng(0)),
        lambda picture: edits.pasted(picture, photo("retina"), np.random.default_rng(0)),
    ],
)
def test_edits_are_copies(photo_index, edit):
    hits = photo_index.search(edit(photo("motorcycle_left"))).matches
    assert (names(hits), hits[0].edited) == (["motorcycle_left"], edit is edits.captioned)
    assert hits[0].copy != hits[0].edited


def test_a_mirrored_detail_is_found_and_placed(photo_index):
    flipped = ImageOps.mirror(photo("chelsea"))
    assert not any(hit.copy for hit in photo_index.search(flipped))
    (hit,) = photo_index.search(flipped, mirror=True, region=(51, 40, 200, 180)).matches
    assert (names([hit]), hit.mirrored, hit.copy) == (["chelsea"], True, True)
    assert np.allclose(hit.outline, [(400, 40), (200, 40), (200, 220), (400, 220)], atol=2)
    assert np.allclose(hit.query_outline, [(451, 0), (0, 0), (0, 300), (451, 300)], atol=3)


def test_several_objects_in_one_photo_are_each_located(photo_index):
    table = Image.new("RGB", (1200, 700), "grey")
    table.paste(photo("coffee"), (20, 250))
    table.paste(photo("astronaut"), (660, 30))
    hits = photo_index.search(table).matches
    places = dict(zip(names(hits), (hit.query_outline for hit in hits), strict=True))
    assert places.keys() == {"coffee", "astronaut"}
    assert np.allclose(places["coffee"], corners(20, 250, 600, 400), atol=6)
    assert np.allclose(places["astronaut"], corners(660, 30, 512, 512), atol=6)


def test_a_small_region_is_extracted_at_full_size(photo_index):
    wall = photo("retina").resize((5000, 4000))
    wall.paste(photo("camera").resize((200, 200)), (3000, 1000))
    assert photo_index.search(wall).matches == []
    assert names(photo_index.search(wall, region=(3000, 1000, 200, 200)).matches) == ["camera"]


def test_a_shared_logo_and_caption_join_nothing_but_the_logo_is_found(tmp_path):
    pictures = {name: edits.captioned(edits.stamped(photo(name))) for name in PHOTO_NAMES}
    with visword.Index.create(tmp_path / "index.db") as index:
        index.put_many(pictures.items())
        for name, results in zip(pictures, index.search_many(pictures.values(), 20), strict=True):
            assert names(results.matches) == [name]
        assert len(index.search(edits.logo(), 20).matches) >= len(pictures) - 2
        other_view = edits.captioned(edits.stamped(photo("motorcycle_right")))
        assert names(index.search(other_view).matches) == ["motorcycle_left"]


def test_a_line_of_text_alone_is_no_match(data, tmp_path):
    paths = sorted((data / "photos").glob("*.jpg"))[:40]
    pictures = {path.name: edits.watermarked(Image.open(path)) for path in paths}
    with visword.Index.create(tmp_path / "index.db") as index:
        index.put_many(pictures.items())
        for name, results in zip(pictures, index.search_many(pictures.values(), 40), strict=True):
            assert [hit.key for hit in results.matches] == [name]


def test_all_500_copies_are_returned(tmp_path):
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        features = index.extract(photo("coffee"))
        index.put_many((f"copy{n}", features) for n in range(500))
        index.put("other", photo("rocket"))
        assert len(index.search(edits.shrunk(photo("coffee")), 600).matches) == 500
        assert [len(group) for group in index.duplicates(confirm=False)] == [500]


def test_compare_and_explain_give_the_verdict_of_a_search(photo_index, photos):
    query, key = tilted(photo("astronaut")), str(photos / "astronaut.jpg")
    hits = [
        photo_index.search(query)[0],
        photo_index.search(query, scoring="tfidf")[0],
        visword.compare(query, key),
        (why := photo_index.explain(query, key)).hit,
    ]
    assert len({(hit.key, hit.match, hit.inliers, hit.outline) for hit in hits}) == 1
    assert len(why.keypoints) == hits[0].inliers
    misses = project(TILT, why.query_keypoints[:, :2]) - why.keypoints[:, :2]
    assert np.median(np.abs(misses)) < 1
    unverified = photo_index.search(query, verify=False)[0].score
    assert sum(word.contribution for word in why.words) == pytest.approx(unverified, rel=1e-4)
    assert not visword.compare(photo("coffee"), photo("rocket")).match


def test_expansion_reaches_an_image_through_a_match(tmp_path):
    """The query lacks the half of the features that the far image has; the bridge has all."""
    with visword.Index.create(tmp_path / "index.db") as index:
        bridge = index.extract(photo("astronaut"))

        def half(first, matrix):
            keypoints = bridge.keypoints[first::2].copy()
            keypoints[:, :2] = project(matrix, keypoints[:, :2])
            return visword.Features(keypoints, bridge.descriptors[first::2], (700, 512))

        query = half(0, np.array([[1, 0.2, 0], [0, 1, 0], [0, 0, 1]]))
        index.put_many([("bridge", bridge), ("far", half(1, np.eye(3))), ("x", photo("coffee"))])
        plain, wider = ({h.key: h for h in index.search(query, expand=e)} for e in (False, True))
        assert wider["far"].score % 1 > 3 * (plain["far"].score % 1)
        assert wider["far"].match == plain["far"].match


def test_search_many_keeps_order_and_reports_failures(photo_index, photos):
    queries = [photos / "coins.jpg", b"junk", "https://example.invalid/a.jpg", photo("rocket")]
    coins, junk, url, rocket = photo_index.search_many(queries)
    assert (coins, rocket) == (photo_index.search(queries[0]), photo_index.search(queries[3]))
    assert isinstance(junk.error, visword.ImageError) and not junk
    assert "never fetched" in url.to_dict()["error"]


def test_search_key_needs_no_file_and_leaves_itself_out(tmp_path):
    with visword.Index.create(tmp_path / "index.db") as index:
        index.put_many((name, photo(name)) for name in ("motorcycle_left", "motorcycle_right"))
        assert names(index.search_key("motorcycle_left").matches) == ["motorcycle_right"]
        with pytest.raises(visword.OptionError, match="need pixels"):
            index.search_key("motorcycle_left", mirror=True)


def test_phone_photos_find_their_covers(data, tmp_path):
    covers = sorted((data / "dvd" / "reference").iterdir())[:12]
    with visword.Index.create(tmp_path / "index.db") as index:
        index.add(covers)
        queries = [data / "dvd" / "query" / f"{cover.stem}_droid.jpg" for cover in covers]
        found = [names(results.matches) for results in index.search_many(queries)]
    assert found == [[cover.stem] for cover in covers]
