import gc
import os
import shutil
import sqlite3
import subprocess
import weakref
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

import visword
from tests import invented
from tests.photos import photo


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(statement)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, _: photo("coins").save(path, "JPEG"), "not a visword index"),
        (lambda path, _: path.touch(), "not a visword index"),
        (lambda path, _: sql(path, "PRAGMA journal_mode=WAL; CREATE TABLE t(x)"), "not a visword"),
        (lambda path, real: sql(shutil.copy(real, path), "PRAGMA user_version=3"), "upgrade"),
    ],
)
def test_other_files_are_refused_untouched(make, message, closed_index, tmp_path):
    make(path := tmp_path / "other", closed_index)
    before = path.read_bytes(), sorted(tmp_path.iterdir())
    with pytest.raises(visword.IndexFileError, match=message):
        visword.Index.open(path)
    with pytest.raises(visword.IndexFileError, match="exists already"):
        visword.Index.create(path, vocabulary=invented.vocabulary())
    assert (path.read_bytes(), sorted(tmp_path.iterdir())) == before


def test_open_creates_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name in ("missing.db", "pipe", "."):
        with pytest.raises(visword.IndexFileError):
            visword.Index.open(tmp_path / name)
    assert os.listdir(tmp_path) == ["pipe"]


@pytest.mark.parametrize("name", ["a b?mode=ro#c%20.db", "索引é.db", "caf\udce9.db", ":memory:"])
def test_any_name_works_and_a_closed_index_is_one_file(name, tmp_path):
    with visword.Index.create(tmp_path / name, vocabulary=invented.vocabulary()) as index:
        index.put("a", invented.numbered(1))
    with pytest.raises(visword.IndexFileError, match="closed"):
        len(index)
    with visword.Index.open(tmp_path / name, readonly=True) as index:
        assert index.search(invented.numbered(1))[0].key == "a"
        with pytest.raises(visword.IndexFileError, match="read-only"):
            index.remove("a")
    assert os.listdir(tmp_path) == [name]


def test_the_log_of_a_deleted_index_is_not_replayed(toy_index, tmp_path):
    toy_index.put("old", invented.numbered(1))
    shutil.copy(f"{toy_index.path}-wal", tmp_path / "new.db-wal")
    with visword.Index.create(tmp_path / "new.db", vocabulary=invented.vocabulary()) as index:
        assert len(index) == 0


def test_an_index_on_read_only_media_can_be_searched(closed_index, small_disk):
    path = shutil.copy(closed_index, small_disk)
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True)
    with visword.Index.open(path) as index:
        assert index.search(invented.numbered(1), scoring="tfidf")[0].key == "k1"
        with pytest.raises(visword.IndexFileError, match="read-only"):
            index.put("new", invented.numbered(1))


def test_a_network_file_system_takes_backups_and_searches_but_no_writes(
    closed_index, tmp_path, monkeypatch
):
    (share := tmp_path / "share").mkdir()
    mounts = [*psutil.disk_partitions(all=True)]
    mounts.append(SimpleNamespace(mountpoint=str(share), fstype="nfs4", opts="rw"))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    with visword.Index.open(closed_index) as index:
        index.backup(share / "copy.db")
    with visword.Index.open(share / "copy.db") as index:
        assert index.search(invented.numbered(1))[0].key == "k1"
        with pytest.raises(visword.IndexFileError, match=r"network file system.*local disk"):
            index.remove("k1")
        assert os.listdir(share) == ["copy.db"]
    with pytest.raises(visword.IndexFileError, match="network file system"):
        visword.Index.create(share / "new.db", vocabulary=invented.vocabulary())


def test_compact_gives_space_back(toy_index):
    random = np.random.default_rng(0)
    toy_index.put_many((f"k{n}", invented.features(random, 2000)) for n in range(400))
    before = toy_index.info().file_bytes
    for number in range(10):
        toy_index.remove(f"k{number}")
    assert toy_index.info().removed == 10
    toy_index.remove(prefix="k1")
    toy_index.remove(prefix="k2")
    toy_index.compact()
    info = toy_index.info()
    assert (info.removed, info.free_bytes, info.segments) == (0, 0, 1)
    assert toy_index.path.stat().st_size == info.file_bytes < 0.7 * before


def test_a_long_lived_index_does_not_collect_dead_blob_handles(closed_index, monkeypatch):
    monkeypatch.setattr("visword_storage.file.pool.MOST_BLOBS", 100)

    def dead_references():
        return sum(type(item) is weakref.ref and item() is None for item in gc.get_objects())

    with visword.Index.open(closed_index, memory=0) as index:
        before = dead_references()
        for _ in range(100):  # each opens some forty blobs
            index.search(invented.numbered(1))
        assert dead_references() < before + 1000


def test_compact_never_makes_a_file_larger(photo_index, tmp_path):
    """With a vocabulary of full size, a segment's directory and norms take whole pages."""
    features = photo_index.extract(photo("astronaut"))
    with visword.Index.create(tmp_path / "a.db", vocabulary=photo_index.vocabulary) as index:
        for count in (3, 130):
            index.put_many((f"{count}/{n}", features) for n in range(count))
            before = index.path.stat().st_size
            index.compact()
            assert index.path.stat().st_size <= before
