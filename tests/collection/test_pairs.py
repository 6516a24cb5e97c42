import pytest

import visword
from tests import invented
from tests.photos import photo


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
