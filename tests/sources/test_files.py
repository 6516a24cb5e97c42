import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from visword.errors import ImageError, OptionError
from visword.sources.files import MAX_BYTES, ImageFile, Skipped, canonical, find_files, read_file

JPEG = b"\xff\xd8\xff\xe0"


def write(folder, names, content=JPEG):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(content)


def names(paths, root):
    return [os.path.relpath(found.key, root) for found in find_files(paths)]


def test_odd_names_are_found_in_order(tmp_path):
    odd = [
        "A.JPG",
        "none",
        "wrong.txt",
        "é 写真 100%?.jpeg",
        os.fsdecode(b"\xff\xfe.jpg"),
        "a\nb.png",
    ]
    write(tmp_path, [*odd, "z/1.jpg", "b/2.jpg", "b/c/3.jpg"])
    assert names(tmp_path, tmp_path) == [*sorted(odd), "b/2.jpg", "b/c/3.jpg", "z/1.jpg"]
    for found in find_files(str(tmp_path)):
        assert found == ImageFile(found.source, 4, os.stat(found.source).st_mtime_ns)
        assert read_file(found.source) == JPEG


def test_other_files_pass_quietly_unless_named(tmp_path):
    write(tmp_path, ["._a.jpg", ".DS_Store", "Thumbs.db", "a.xmp", "cars.txt"], b"BMW, P1 and GIF")
    write(tmp_path, ["film.mp4"], b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom")
    write(tmp_path, ["raw.NEF"], b"II*\0")
    write(tmp_path, ["empty.jpg", "empty", "a.zip"], b"")
    assert names([tmp_path, tmp_path / "cars.txt"], tmp_path) == [
        "empty.jpg",
        "raw.NEF",
        "cars.txt",
    ]


def test_links_loops_and_spellings_give_each_file_once(tmp_path, monkeypatch):
    write(tmp_path, ["in/b.jpg", "in/sub/c.jpg", "out/d.jpg"])
    for link, target in {
        "a.jpg": "b.jpg",
        "e.jpg": "sub/c.jpg",
        "o": "../out",
        "sub/up": "..",
    }.items():
        (tmp_path / "in" / link).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    spellings = [
        "in",
        "./in/",
        f"file://{tmp_path}/in",
        "in/sub/../b.jpg",
        tmp_path / "out/d.jpg",
        "in/a.jpg",
    ]
    for paths in (spellings, spellings[::-1]):
        assert sorted(names(paths, tmp_path)) == ["in/b.jpg", "in/sub/c.jpg", "out/d.jpg"]
    assert canonical("in/o/gone.jpg") == str(tmp_path / "out/gone.jpg")
    assert canonical("s3://bucket/../a") == "s3://bucket/../a"


def test_what_cannot_be_read_is_reported(tmp_path):
    os.mkfifo(tmp_path / "pipe.jpg")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop.jpg").symlink_to("loop.jpg")
    (tmp_path / "disk").symlink_to("unmounted")
    found = find_files([tmp_path, tmp_path / "gone.jpg", "", "a\0"])
    causes = ["no such file", "symbolic links", "pipe", "no such file", "empty", "null"]
    for skipped, cause in zip(found, causes, strict=True):
        assert cause in skipped.reason
    with pytest.raises(ImageError, match="pipe"):
        read_file(str(tmp_path / "pipe.jpg"))


def test_an_unreadable_folder_costs_only_itself(tmp_path, monkeypatch):
    write(tmp_path, ["a/1.jpg", "b/2.jpg"])
    scandir = os.scandir

    def refuse_a(folder):  # permissions do not stop root, who often runs the tests
        if folder == str(tmp_path / "a"):
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse_a)
    skipped, found = find_files(tmp_path)
    assert skipped == Skipped(str(tmp_path / "a"), "cannot list the folder: permission denied")
    assert found.key == str(tmp_path / "b/2.jpg")


def test_an_index_among_its_images_keeps_its_locks(tmp_path):
    path = tmp_path / "index"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("pragma journal_mode=wal; create table t(x); begin immediate")
        assert [type(found) for found in find_files([tmp_path, path])] == [Skipped]
        rival = "import sqlite3; sqlite3.connect('index', timeout=0).execute('begin immediate')"
        run = subprocess.run([sys.executable, "-c", rival], cwd=tmp_path, capture_output=True)
        assert b"database is locked" in run.stderr


def test_listing_is_lazy_and_passes_entries_through():
    given = [ImageFile("/a", 1, 2, "sku", {"a": 1}), Skipped("b", "why")]
    found = find_files(iter([*given, 7]))
    assert [next(found), next(found)] == given
    with pytest.raises(OptionError, match="not int"):
        next(found)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.jpg").open("wb") as sparse:
        sparse.truncate(MAX_BYTES + 1)
    with pytest.raises(ImageError, match="the limit is 1,024 MiB"):
        read_file(str(tmp_path / "a.jpg"))


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        ("*.png", ["a.jpg", "raw/c.jpg", "raw/old/d.jpg", "straw/e.jpg"]),
        (["raw/", "b.*"], ["a.jpg", "straw/e.jpg"]),
        ("raw/*.jpg", ["a.jpg", "b.PNG", "raw/old/d.jpg", "straw/e.jpg"]),
        ("raw/**/*.jpg", ["a.jpg", "b.PNG", "straw/e.jpg"]),
    ],
)
def test_patterns_leave_out_files_and_folders(tmp_path, patterns, left):
    write(root := tmp_path / "in", ["a.jpg", "b.PNG", "raw/c.jpg", "raw/old/d.jpg", "straw/e.jpg"])
    write(root, [".Trash-1000/files/f.jpg", "@eaDir/a.jpg/thumb.jpg"])
    assert [os.path.relpath(file.key, root) for file in find_files(root, patterns)] == left
    archive = shutil.make_archive(tmp_path / "in", "zip", root)
    members = [file.key for file in find_files(archive, patterns)]
    assert members == [f"zip://{name}::{archive}" for name in left]


@pytest.mark.parametrize("patterns", ["", "/", 7, [None]])
def test_a_pattern_that_is_none_is_refused(patterns):
    with pytest.raises(OptionError, match="exclude takes patterns"):
        find_files(".", patterns)


def test_a_file_uri_is_decoded(tmp_path):
    write(tmp_path, ["é 100%.jpg"])
    assert names((tmp_path / "é 100%.jpg").as_uri(), tmp_path) == ["é 100%.jpg"]
