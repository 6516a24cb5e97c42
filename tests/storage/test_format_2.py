"""Release 0.2.0 wrote the frozen files. Never make them again: they stand for what users have."""

import lzma
import shutil
from pathlib import Path

import pytest

import visword
from tests.photos import photo
from visword.cluster import open_index

FROZEN = Path(__file__).parent / "frozen"
FILES = ["/photos/blank.png", "/photos/book.tif", "/photos/book.tif#page=2"]
NAMES = ["astronaut", "chelsea", "coffee", "motorcycle_left", "rocket"]


@pytest.fixture(params=["file", "shards"])
def frozen(request, tmp_path):
    if request.param == "file":
        (tmp_path / "file").write_bytes(lzma.decompress((FROZEN / "2.db.xz").read_bytes()))
    else:
        shutil.unpack_archive(FROZEN / "2.shards.tar.xz", tmp_path, filter="data")
    return tmp_path / request.param


def assert_whole(index):
    index.check()
    assert index.vocabulary.fingerprint == visword.Vocabulary.load(FROZEN / "2.vocab").fingerprint
    assert (index.settings.preset, index.settings.extraction.version) == ("fast", 2)
    assert index.keys()[:8] == FILES + NAMES
    assert index.keys(where={"year": {"gte": 2000}}) == ["chelsea"]
    assert index.thumbnail("chelsea").startswith(b"\xff\xd8")
    assert [(entry.key, entry.metadata) for entry in index.dropped()] == [
        ("away", {"label": "kept"})
    ]
    assert index.search(photo("camera"))[0].page == 2
    for name in NAMES:
        hit = index.search(photo(name))[0]
        assert (hit.key, hit.copy) == (name, True)
    stained = photo("coffee").copy()
    stained.paste("blue", (20, 20, 120, 100))
    assert index.search(stained)[0].edited  # which only the stored sketch can tell


def test_it_opens_whole_and_takes_writes(frozen):
    with open_index(frozen) as index:
        assert_whole(index)
        index.put("stones", photo("gravel"))
        index.compact()
    with open_index(frozen) as index:
        assert_whole(index)
        assert index.search(photo("gravel"))[0].key == "stones"
