import pytest

import visword
from tests import invented
from tests.photos import photo
from visword.search.weighting import weigh


def test_pairs_are_relative_and_come_once(synced_index, folder):
    photo("motorcycle_left").save(folder / "left.jpg")
    photo("motorcycle_right").save(folder / "sub" / "right.jpg")
    synced_index.add(folder)
    pairs = list(synced_index.pairs(3))
    assert ("left.jpg", "sub/right.jpg") in pairs
    assert len({frozenset(pair) for pair in pairs if len(set(pair)) == 2}) == len(pairs)
    assert ("disk/left.jpg", "disk/sub/right.jpg") in synced_index.pairs(1, root=folder.parent)
    with pytest.raises(visword.OptionError, match="not under the root"):
        synced_index.pairs(root=folder / "sub")


@pytest.mark.parametrize("key", ["two words", "#comment", "line\nbreak", "caf\udce9"])
def test_pairs_refuse_names_that_the_format_cannot_hold(toy_index, key):
    toy_index.put(key, invented.numbered(1))
    with pytest.raises(visword.OptionError, match="cannot hold"):
        toy_index.pairs()


def test_linked_files_are_named_as_the_root_shows_them(tmp_path):
    root, store = tmp_path / "images", tmp_path / "store"
    for folder in root / ".annex", store / "set":
        folder.mkdir(parents=True)
    picture = photo("coins")
    for path in "store/9f.jpg", "store/set/b.jpg", "images/.annex/3e.jpg", "images/d.jpg":
        picture.save(tmp_path / path)
    links = {"a.jpg": store / "9f.jpg", "sub": store / "set", "c.jpg": ".annex/3e.jpg"}
    for name, target in (links | {"alias.jpg": "d.jpg", "loop": "."}).items():
        (root / name).symlink_to(target)
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        assert index.add(root).added == 4
        named = {name for pair in index.pairs(root=root) for name in pair}
    assert named == {"a.jpg", "sub/b.jpg", "c.jpg", "d.jpg"}


def test_pairs_are_the_hits_by_words_and_identical_pictures_share_a_search(toy_index, monkeypatch):
    toy_index.put_many((f"{number:03}", invented.numbered(number % 40)) for number in range(200))
    expected = {
        frozenset((key, hit.key))
        for key in toy_index
        for hit in toy_index.search_key(key, 6, verify=False)
    }
    searches = []

    def counted(*arguments):
        searches.append(arguments)
        return weigh(*arguments)

    monkeypatch.setattr("visword.collection.pairs.weigh", counted)
    pairs = list(toy_index.pairs(6))
    assert (set(map(frozenset, pairs)), len(pairs)) == (expected, len(expected))
    assert len(searches) == 40


def test_an_empty_index_or_one_image_has_no_pairs(toy_index):
    assert list(toy_index.pairs()) == []
    toy_index.put("one", invented.numbered(1))
    assert list(toy_index.pairs()) == []
