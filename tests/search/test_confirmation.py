import pytest
from PIL import ImageOps

import visword
from benchmarks import edits
from tests.versions import saved, scaled, small_photo, written

PHOTO = small_photo("astronaut")
QUERY = saved(scaled(PHOTO, 0.8), quality=80)


@pytest.fixture
def index(tmp_path):
    pictures = {"same": PHOTO, "dot": written(PHOTO, ".", 20), "caption": edits.captioned(PHOTO)}
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        for key, picture in pictures.items():
            picture.save(tmp_path / f"{key}.png")
            index.put(key, tmp_path / f"{key}.png")
        yield index


def verdicts(hits):
    return {hit.key: (hit.copy, hit.edited, hit.confirmed) for hit in hits}


def test_files_tell_copies_from_edits_in_every_call(index, tmp_path):
    edited = {"dot": (False, True, True), "caption": (False, True, True)}
    assert verdicts(index.search_key("same")) == edited
    hits = index.search(QUERY)
    assert verdicts(hits) == {"same": (True, False, True), **edited}
    assert verdicts(index.search_many([QUERY])[0]) == verdicts(hits)
    changes = {hit.key: hit.changes for hit in hits}
    ((x, y, width, height),) = changes["dot"]
    assert (x, y) == pytest.approx((0.55 * PHOTO.width, 0.3 * PHOTO.height + 16), abs=8)
    assert max(width, height) < 20
    assert changes["same"] == ()
    assert changes["caption"][0][1] == pytest.approx(PHOTO.height * 5 / 6, abs=16)
    assert index.explain(QUERY, "dot").hit.changes == changes["dot"]
    assert visword.compare(QUERY, tmp_path / "dot.png", preset="fast").edited


def test_regions_and_mirrors_are_confirmed(index):
    above_the_caption = verdicts(index.search(PHOTO, region=(20, 10, 260, 200)))
    assert (above_the_caption["caption"][0], above_the_caption["dot"][0]) == (True, False)
    flipped = verdicts(index.search(ImageOps.mirror(PHOTO), mirror=True))
    assert (flipped["same"], flipped["dot"]) == ((True, False, True), (False, True, True))


def test_without_the_files_sketches_judge_and_say_so(index, tmp_path):
    by_sketch = verdicts(index.search(QUERY, confirm=False))
    assert (by_sketch["same"], by_sketch["caption"]) == ((True, False, False), (False, True, False))
    (tmp_path / "same.png").unlink()
    (tmp_path / "dot.png").unlink()
    PHOTO.save(tmp_path / "caption.png")
    assert verdicts(index.search(QUERY)) == by_sketch
