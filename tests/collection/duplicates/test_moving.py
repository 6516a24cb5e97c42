import errno
import json
import os
from pathlib import Path

import pytest

import visword
from tests.versions import saved, scaled, small_photo

BEST, SMALL = saved(small_photo(), quality=92), saved(scaled(small_photo(), 0.6), quality=70)


@pytest.fixture
def index(indexed, disk):
    index = indexed({"best.jpg": BEST, "sub/small.jpg": SMALL})
    index.update(disk / "best.jpg", {"year": 2020})
    index.update(disk / "sub/small.jpg", {"year": 1999, "who": "Ada"})
    return index


def contents(folder):
    return sorted(path.read_bytes() for path in folder.rglob("*.jpg"))


@pytest.mark.parametrize("has_links", [True, False])
def test_moving_and_undoing_lose_no_file_and_no_metadata(
    index, disk, tmp_path, monkeypatch, has_links
):
    def refuse(*paths):
        raise OSError(errno.EXDEV, "another disk")

    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    before, spare = list(index.entries()), tmp_path / "spare"
    (taken := spare / disk.relative_to(disk.anchor) / "sub/small.jpg").parent.mkdir(parents=True)
    taken.write_bytes(b"an earlier file")
    report = index.move_spares(index.duplicates(), spare)
    assert (report.moved, report.moved_bytes, report.skipped) == (1, len(SMALL), ())
    assert (contents(disk), contents(spare)) == ([BEST], [b"an earlier file", SMALL])
    assert [entry.metadata for entry in index.entries()] == [{"year": 2020, "who": "Ada"}]
    assert '"year": 1999' in Path(report.undo_list).read_text()
    assert [index.undo_moves(report.undo_list).moved for _ in range(2)] == [1, 0]
    assert (list(index.entries()), contents(spare)) == (before, [b"an earlier file"])


@pytest.mark.parametrize("changed", ["best.jpg", "sub/small.jpg"])
def test_each_file_is_checked_again_just_before(index, disk, tmp_path, changed):
    groups = list(index.duplicates())
    (disk / changed).write_bytes(b"edited since")
    report = index.move_spares(groups, tmp_path / "spare")
    assert (report.moved, report.undo_list, len(contents(disk))) == (0, None, 2)
    assert "has changed" in report.skipped[0].reason


def test_undoing_never_replaces_a_newer_file(index, disk, tmp_path):
    undo_list = index.move_spares(index.duplicates(), tmp_path / "spare").undo_list
    (disk / "sub/small.jpg").write_bytes(b"newer")
    assert "taken its place" in index.undo_moves(undo_list).skipped[0].reason
    assert (contents(tmp_path / "spare"), contents(disk)) == ([SMALL], [b"newer", BEST])
    (tmp_path / "other.jsonl").write_text(json.dumps({"keys": []}) + "\n")
    with pytest.raises(visword.OptionError, match="not a list of moved files"):
        index.undo_moves(tmp_path / "other.jsonl")


def test_only_confirmed_copies_move_and_never_beside_their_keeper(index, disk, tmp_path):
    for scan in index.duplicates("edits"), index.duplicates(confirm=False):
        with pytest.raises(visword.OptionError, match="confirmed copies"):
            index.move_spares(scan, tmp_path / "spare")
    assert index.move_spares(index.duplicates(), disk).moved == 0


def test_a_book_moves_and_returns_with_its_pages(indexed, disk, tmp_path):
    book = saved(small_photo(), "TIFF", save_all=True, append_images=[small_photo("rocket")])
    index = indexed({"a.tif": book, "b.tif": book})
    index.update(f"{disk / 'b.tif'}#page=2", {"shows": "a rocket"})
    before = list(index.entries())
    undo_list = index.move_spares(index.duplicates(), tmp_path / "spare").undo_list
    assert (len(before), len(index)) == (4, 2)
    index.undo_moves(undo_list)
    assert (list(index.entries()), index.backend.dropped()) == (before, [])
