"""The file is moved, replaced or restored, while it is open or after a crash."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

import visword
from tests import invented
from visword import Index, IndexDamagedError, IndexFileError
from visword_storage.errors import IndexChangedError
from visword_storage.file import files

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
QUERY = invented.numbered(1)


def made(path, prefix, count=5, vocabulary=None, size=None):
    with Index.create(path, vocabulary=vocabulary or invented.vocabulary()) as index:
        random = np.random.default_rng(list(prefix.encode()))
        index.put_many((f"{prefix}{n}", invented.features(random, size)) for n in range(count))
        return index.keys()


def checked_keys(path):
    with Index.open(path) as index:
        index.check()
        return index.keys()


def names(folder):
    return sorted(os.listdir(folder))


def crash(path, key):
    """Acknowledge a put while a reader keeps it in the log, and die."""
    if not (child := os.fork()):
        try:
            index = Index.open(path)
            index.put(key, QUERY)
            with index.backend.store.reading():
                index.put(key, invented.numbered(2))
                index.put(f"{key} too", QUERY)
                os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert os.path.getsize(f"{path}-wal")


@contextmanager
def held_elsewhere(path):
    """Another process has the file open, and so keeps its log and shared memory alive."""
    code = "import sqlite3, sys; c = sqlite3.connect(sys.argv[1]); "
    code += "print(c.execute('SELECT count(*) FROM images').fetchall(), flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with Index.open(path):
        holder = subprocess.Popen([sys.executable, "-Sc", code, path], **pipes)
        assert holder.stdout.readline()
    try:
        yield
    finally:
        holder.kill()
        holder.communicate()


def test_an_idle_index_is_whole_in_its_one_file(toy_index, tmp_path):
    def keys_of_a_copy():
        assert os.path.getsize(f"{toy_index.path}-wal") == 0
        subprocess.run(["cp", toy_index.path, tmp_path / "copy.db"], check=True)
        return checked_keys(tmp_path / "copy.db")

    toy_index.put("a", QUERY)
    assert keys_of_a_copy() == ["a"]
    with Index.open(toy_index.path, readonly=True) as reader, reader.backend.store.reading():
        toy_index.put("b", QUERY)
        assert os.path.getsize(f"{toy_index.path}-wal")
    assert keys_of_a_copy() == ["a", "b"]


@pytest.mark.parametrize("reader_in_the_way", [False, True])
def test_a_moved_file_keeps_its_commits_and_takes_no_more(toy_index, tmp_path, reader_in_the_way):
    with toy_index.backend.store.reading() if reader_in_the_way else closing(sqlite3.connect("")):
        toy_index.put("a", QUERY)
        toy_index.path.rename(tmp_path / "moved.db")
        with pytest.raises(IndexFileError, match="moved or deleted"):
            toy_index.put("b", QUERY)
    toy_index.close()
    assert names(tmp_path) == ["moved.db"]
    assert checked_keys(tmp_path / "moved.db") == ["a"]


def test_a_commit_is_refused_if_its_file_goes_meanwhile(toy_index, tmp_path):
    with pytest.raises(IndexFileError, match="moved or deleted"), toy_index.backend.store.writing():
        toy_index.path.unlink()
    toy_index.close()
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("step", "earlier"), [("identify", 0), ("is_writable", 0), *(("connect", n) for n in range(4))]
)
def test_a_new_file_that_goes_while_it_is_opened_is_reported_as_gone(
    step, earlier, closed_index, tmp_path, monkeypatch
):
    original, calls = getattr(files, step), itertools.count()

    def too_late(path, *arguments):
        if next(calls) == earlier:
            path.unlink()
        return original(path, *arguments)

    with visword.Index.open(closed_index) as index:
        os.replace(shutil.copy(closed_index, tmp_path / "next.db"), closed_index)
        monkeypatch.setattr(files, step, too_late)
        with pytest.raises(IndexChangedError, match="moved or deleted"):
            index.reopen()


def test_a_moved_file_can_be_used_while_its_old_name_is_open(toy_index, tmp_path):
    toy_index.put("a", QUERY)
    toy_index.path.rename(moved := tmp_path / "moved.db")
    with Index.open(moved) as index:
        index.put("b", invented.features(np.random.default_rng(0), 9000))
        assert os.path.exists(f"{moved}-shm")  # not the old name's, which others would not find
    moved.rename(toy_index.path)
    toy_index.put("c", QUERY)
    assert checked_keys(toy_index.path) == toy_index.keys() == ["a", "b", "c"]


@pytest.mark.parametrize("replace", [os.replace, shutil.copy, visword.restore])
def test_readers_move_over_to_a_new_file_and_writers_ask_first(replace, tmp_path):
    """Both files have the same version numbers, and their vocabularies differ."""
    random = np.random.default_rng(5)
    other = visword.Vocabulary.train([invented.features(random, 900)], 32, features="custom")
    made(path := tmp_path / "a.db", "old")
    new_keys = made(tmp_path / "new.db", "new", vocabulary=other, size=20_000)
    with Index.open(tmp_path / "new.db") as new:
        expected = invented.scores(new, QUERY, "tfidf")

    with held_elsewhere(path), Index.open(path) as index:
        assert invented.scores(index, QUERY, "tfidf")
        replace(tmp_path / "new.db", path)
        assert checked_keys(path) == new_keys
        assert invented.scores(index, QUERY, "tfidf") == expected
        assert len(index.vocabulary) == 32
        with pytest.raises(IndexFileError, match="replaced"):
            index.put("late", QUERY)
        index.reopen()
        index.put("late", QUERY)
    assert checked_keys(path) == ["late", *new_keys]


def test_a_plain_copy_of_an_earlier_commit_is_another_file(closed_index, tmp_path):
    shutil.copy(closed_index, earlier := tmp_path / "earlier.db")
    with Index.open(earlier) as index:
        index.put("theirs", invented.numbered(77))
    with Index.open(closed_index) as index:
        index.put("ours", QUERY)
        assert "ours" in invented.scores(index, QUERY, "signature")
        shutil.copy(earlier, closed_index)
        assert index.search(invented.numbered(77))[0].key == "theirs"


def test_searches_under_way_answer_from_one_file_or_the_other(tmp_path):
    expected, stop = [], threading.Event()
    for name in "ab":
        made(tmp_path / name, name)
        with Index.open(tmp_path / name) as index:
            expected.append(invented.scores(index, QUERY, "tfidf"))

    def search(index):
        while not stop.is_set():
            assert invented.scores(index, QUERY, "tfidf") in expected

    shutil.copy(tmp_path / "a", path := tmp_path / "live.db")
    with Index.open(path, memory=0) as index, ThreadPoolExecutor(3) as pool:
        searches = [pool.submit(search, index) for _ in range(3)]
        try:
            for turn in range(1, 13):
                os.replace(shutil.copy(tmp_path / "ab"[turn % 2], tmp_path / "next.db"), path)
                assert invented.scores(index, QUERY, "tfidf") == expected[turn % 2]
        finally:
            stop.set()
        assert [search.result() for search in searches] == 3 * [None]
    assert names(tmp_path) == ["a", "b", "live.db"]


@pytest.mark.parametrize("replace", [os.replace, shutil.copy, visword.restore])
def test_a_crashed_log_is_not_applied_to_a_backup(replace, closed_index, tmp_path):
    with Index.open(closed_index) as index:
        index.backup(tmp_path / "backup.db")
        keys = index.keys()
    crash(closed_index, "new")
    replace(tmp_path / "backup.db", closed_index)
    assert checked_keys(closed_index) == keys


@pytest.mark.parametrize("successor", [None, "moved in", "created"])
def test_a_file_moved_after_a_crash_finds_its_log(successor, closed_index, tmp_path):
    keys = checked_keys(closed_index)
    crash(closed_index, "new")
    (tmp_path / "away").mkdir()
    closed_index.rename(moved := tmp_path / "away" / "moved.db")
    if successor:
        new_keys = made(closed_index if successor == "created" else tmp_path / "new.db", "other")
        if successor == "moved in":
            os.replace(tmp_path / "new.db", closed_index)
        assert checked_keys(closed_index) == new_keys
    assert checked_keys(moved) == sorted([*keys, "new", "new too"])
    assert names(tmp_path) == ["away", "index.db"][: 1 + bool(successor)]


def test_a_crashed_index_copied_with_its_log_is_whole(closed_index, tmp_path_factory):
    crash(closed_index, "new")
    copy = shutil.copytree(closed_index.parent, tmp_path_factory.mktemp("copy") / "folder")
    assert "new too" in checked_keys(copy / "index.db")
    assert "new too" in checked_keys(closed_index)


def test_restore_leaves_the_old_file_alone_unless_the_backup_is_sound(closed_index, tmp_path):
    made(backup := tmp_path / "backup.db", "b")
    with closing(sqlite3.connect(backup, isolation_level=None)) as connection:
        connection.execute("UPDATE records SET data = x'00' WHERE id = 3")
    (tmp_path / "notes.txt").write_text("not an index")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(IndexDamagedError, match=r"backup\.db"):
        visword.restore(backup, closed_index)
    for source, target, cause in [
        ("missing.db", "index.db", "does not exist"),
        ("notes.txt", "index.db", "not a visword index"),
        ("index.db", "notes.txt", "move it away first"),
        ("index.db", "index.db", "itself"),
    ]:
        with pytest.raises(visword.ViswordError, match=cause):
            visword.restore(tmp_path / source, tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("left", [0, 5000, None])
def test_restore_replaces_a_damaged_or_missing_file(left, closed_index, tmp_path):
    keys = made(tmp_path / "backup.db", "b")
    closed_index.chmod(0o640)
    os.unlink(closed_index) if left is None else os.truncate(closed_index, left)
    assert visword.restore(tmp_path / "backup.db", closed_index) == len(keys)
    assert names(tmp_path) == ["backup.db", "index.db"]
    assert left is None or Path(closed_index).stat().st_mode & 0o777 == 0o640
    assert checked_keys(closed_index) == keys
