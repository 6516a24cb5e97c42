"""A file's pictures go through every change together, in one file and on shards."""

import os
import zipfile

import numpy as np
import pytest
from PIL import Image

import visword
from tests.media import saved, video
from tests.photos import photo
from visword.indexing import dividing

NAMES = ("chelsea", "coffee", "astronaut", "rocket", "ihc", "coins")
PAGES = [photo(name).resize((256, 192)) for name in NAMES]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/book.pdf").write_bytes(saved(PAGES, "PDF", resolution=300))
    return tmp_path / "files"


@pytest.fixture
def index(tmp_path):
    with visword.Index.create(tmp_path / "a.db", preset="fast") as index:
        yield index


def pages_of(path, count):
    return [str(path), *(f"{path}#page={page}" for page in range(2, count + 1))]


def places(index, picture):
    return [(os.path.basename(hit.key), hit.page) for hit in index.search(picture).matches]


@pytest.mark.parametrize("shards", [None, 3])
def test_a_book_is_added_moved_replaced_and_removed_whole(tmp_path, folder, shards):
    if shards:
        cluster = pytest.importorskip("visword.cluster")
        index = cluster.ShardedIndex.create(tmp_path / "shards", shards=shards, preset="fast")
    else:
        index = visword.Index.create(tmp_path / "a.db", preset="fast")
    with index:
        book = folder / "book.pdf"
        assert index.add(folder) == visword.Report(added=1)
        assert index.keys() == pages_of(book, 6)
        assert places(index, PAGES[4]) == [("book.pdf#page=5", 5)]
        assert places(index, PAGES[0]) == [("book.pdf", 1)]
        assert index.add(folder) == visword.Report(unchanged=1)

        index.update(book, {"shelf": 7})
        moved = book.rename(folder / "moved.pdf")
        assert index.sync(folder) == visword.SyncReport(moved=1)
        assert index.keys(where={"shelf": 7}) == pages_of(moved, 6)

        moved.write_bytes(saved(PAGES[:0:-1], "PDF", resolution=300))
        assert index.add(folder) == visword.Report(replaced=1)
        assert index.keys(where={"shelf": 7}) == index.keys() == pages_of(moved, 5)
        assert places(index, PAGES[4]) == [("moved.pdf#page=2", 2)]

        assert index.remove(moved) == 5 and not len(index) and not index.check()


def test_one_bad_page_leaves_the_old_pages(index, tmp_path):
    scan = tmp_path / "scan.tif"
    scan.write_bytes(saved(PAGES[:3], "TIFF"))
    index.add(scan)
    scan.write_bytes(saved(PAGES[::-1], "TIFF")[:-9000])
    PAGES[5].save(tmp_path / "after.png")
    report = index.add([scan, tmp_path / "after.png"])
    assert report.added == 1 and "page 6" in report.skipped[0].reason
    assert places(index, PAGES[2]) == [("scan.tif#page=3", 3)] and len(index) == 4


def test_a_file_that_changes_between_its_spans_is_not_stored(index, folder, monkeypatch):
    describe = dividing.describe

    def after_a_save(source):
        os.utime(source, (1, 1))
        return describe(source)

    monkeypatch.setattr(dividing, "describe", after_a_save)
    assert "changed while" in index.add(folder).skipped[0].reason and not len(index)


def test_a_label_does_not_pass_to_another_book_with_the_same_cover(index, folder):
    index.sync(folder)
    index.update(folder / "book.pdf", {"shelf": 7})
    (folder / "book.pdf").unlink()
    (folder / "other.pdf").write_bytes(saved([PAGES[0], *PAGES[:0:-1]], "PDF", resolution=300))
    assert index.sync(folder) == visword.SyncReport(added=1, removed=1)
    assert not any(entry.metadata for entry in index.entries())


def test_bytes_and_archive_members_have_pages_too(index, folder, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("loop.gif", saved(PAGES[:2], "GIF"))
        archive.writestr("film.mp4", b"")
    assert index.add(tmp_path / "a.zip").passed_over == {"video": 1}
    assert [entry.page for entry in index.entries()] == [1, 2]
    index.put("book", (folder / "book.pdf").read_bytes(), {"a": 1}, thumbnail=True)
    assert index.keys(where={"a": 1}) == pages_of("book", 6)
    small = visword.images.decode.decode(index.thumbnail("book#page=4"), colour=True).pixels
    assert np.abs(small.astype(int) - PAGES[3]).mean() < 9


def test_a_blank_first_page_and_a_stored_page_as_a_query(index, folder, tmp_path):
    blank = Image.new("RGB", (256, 192), "white")
    (folder / "other.tif").write_bytes(saved([blank, PAGES[2].rotate(10)], "TIFF"))
    index.add(folder)
    found = index.search_key(f"{folder}/book.pdf#page=3", region=(20, 20, 200, 150))
    assert [hit.key for hit in found.matches] == [f"{folder}/other.tif#page=2"]
    assert index.rebuild(tmp_path / "b.db").added == 2
    with visword.Index.open(tmp_path / "b.db") as rebuilt:
        assert rebuilt.keys() == index.keys()


def test_videos_are_passed_over_until_they_are_asked_for(index, tmp_path):
    pytest.importorskip("av")
    film = tmp_path / "film.ts"
    film.write_bytes(video([page for page in PAGES[:3] for _ in range(30)], container="mpegts"))
    for name in ("code.ts", "logo.svg", "old.zip", ".DS_Store"):
        (tmp_path / name).write_text("x")
    report = index.add(tmp_path)
    assert report.passed_over == {"video": 1, "archive": 1, "unsupported image": 1, "other": 1}
    assert "video=True" in report.advice["video"] and not len(index)
    assert "video=True" in index.add(film).skipped[0].reason

    assert index.sync(tmp_path, video=True).added == 1 and len(index) == 3
    (hit,) = index.search(PAGES[1]).matches
    assert 3 <= hit.time < 6 and hit.key == f"{film}#t={hit.time:g}" and hit.page is None
    assert index.sync(tmp_path).passed_over["video"] == 1 and len(index) == 3
    assert index.rebuild(tmp_path / "b.db").added == 1
