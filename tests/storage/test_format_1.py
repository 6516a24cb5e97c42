"""Never make the frozen files again: they stand for what users have stored."""

import lzma
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import visword
from tests.photos import photo
from visword.cluster import open_index
from visword.features import sketch
from visword_storage.lookups import Column

FROZEN = Path(__file__).parent / "frozen"
NAMES = ["astronaut", "chelsea", "coffee", "motorcycle_left", "rocket"]


@pytest.fixture
def old_file(tmp_path):
    (path := tmp_path / "index.db").write_bytes(lzma.decompress((FROZEN / "1.db.xz").read_bytes()))
    return path


@pytest.fixture(params=["file", "shards"])
def old_index(request, tmp_path):
    if request.param == "file":
        return request.getfixturevalue("old_file")
    shutil.unpack_archive(FROZEN / "1.shards.tar.xz", tmp_path, filter="data")
    return tmp_path / "shards"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_whole(index):
    index.check()
    vocabulary = visword.Vocabulary.load(FROZEN / "1.vocab")
    assert np.array_equal(index.vocabulary.centroids, vocabulary.centroids)
    assert index.settings.extraction.version == 1
    assert set(index) >= set(NAMES)
    assert index.keys(where={"year": {"gte": 2000}}) == ["chelsea"]
    assert index.thumbnail("chelsea").startswith(b"\xff\xd8")
    for name in NAMES:
        query = index.extract(photo(name))
        for scoring in ("signature", "tfidf"):
            hit = index.search(query, scoring=scoring)[0]
            assert (hit.key, hit.match) == (name, True)


def test_reading_changes_no_byte(old_index, tmp_path):
    before = contents(tmp_path)
    with open_index(old_index) as index:
        assert_whole(index)
        assert (index.keys(), index.info().format, index.backend.dropped()) == (NAMES, 1, [])
    assert contents(tmp_path) == before


def test_the_first_write_migrates(old_index):
    with open_index(old_index) as index:
        index.put("coins", photo("coins"))
        assert index.info().format == 2
        assert_whole(index)
        index.compact()
    with open_index(old_index) as index:
        assert_whole(index)
        assert index.search(photo("coins"))[0].key == "coins"


def test_a_writer_that_dies_leaves_the_old_format(old_file):
    script = (
        "import os, sys, visword\n"
        "with visword.Index.open(sys.argv[1]).backend.store.writing() as snapshot:\n"
        "    os._exit(snapshot.format)"
    )
    assert subprocess.run([sys.executable, "-c", script, old_file]).returncode == 2
    with visword.Index.open(old_file) as index:
        assert (index.keys(), index.info().format) == (NAMES, 1)
        index.update("rocket", {"year": 1969})
        assert (index.get("rocket").metadata, index.info().format) == ({"year": 1969}, 2)
        index.check()


@pytest.mark.parametrize("call", ["add", "sync"])
def test_unchanged_files_gain_columns_without_extraction(old_file, tmp_path, monkeypatch, call):
    (folder := tmp_path / "photos").mkdir()
    photo("coins").save(file := folder / "coins.jpg")
    with visword.Index.open(old_file) as index:
        index.add(folder)
        made = index.backend.read_one(Column(sketch.COLUMN), str(file))
    with closing(sqlite3.connect(old_file)) as connection, connection:
        connection.execute(f"DELETE FROM {sketch.COLUMN}")
    monkeypatch.setattr("visword.indexing.reading.detect", None)
    with visword.Index.open(old_file) as index:
        report = getattr(index, call)(folder)
        assert (report.added, report.replaced, report.unchanged) == (0, 0, 1)
        assert index.backend.read_one(Column(sketch.COLUMN), str(file)) == made is not None
