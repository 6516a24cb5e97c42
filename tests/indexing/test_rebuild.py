import pytest

import visword
from tests.photos import photo


def test_rebuild_keeps_keys_names_the_lost_and_resumes(synced_index, folder, tmp_path):
    index = synced_index
    index.put("upload", photo("coins"))
    (folder / "astronaut.jpg").rename(tmp_path / "away.jpg")
    report = index.rebuild(target := tmp_path / "new.db", preset="default")
    assert [item.key for item in report.skipped] == [str(folder / "astronaut.jpg"), "upload"]

    (tmp_path / "away.jpg").rename(folder / "astronaut.jpg")
    index.remove(folder / "chelsea.jpg")
    report = index.rebuild(target, preset="default")
    assert (report.added, report.unchanged) == (1, 2)
    with visword.Index.open(target) as rebuilt:
        assert (rebuilt.info().preset, rebuilt.get("sku")) == ("default", index.get("sku"))
        assert rebuilt.keys() == index.keys()[:-1]
    for taken in (target, index.path):
        with pytest.raises(visword.IndexFileError, match="exists already"):
            index.rebuild(taken)


def test_rebuild_keeps_thumbnails_and_the_labels_of_absent_files(synced_index, folder, tmp_path):
    index = synced_index
    index.put("small", folder / "chelsea.jpg", thumbnail=True)
    (folder / "coffee.jpg").rename(tmp_path / "away.jpg")
    index.remove(folder / "astronaut.jpg")
    index.rebuild(tmp_path / "new.db")
    (tmp_path / "away.jpg").rename(folder / "coffee.jpg")
    with visword.Index.open(tmp_path / "new.db") as rebuilt:
        assert rebuilt.thumbnail("small") == index.thumbnail("small") is not None
        assert rebuilt.sync(folder).left_out == 1
        assert list(rebuilt.entries()) == list(index.entries())


def test_an_interrupted_rebuild_says_so(synced_index, tmp_path, monkeypatch, caplog):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("visword.indexing.writer.settle", interrupt)
        synced_index.rebuild(tmp_path / "new.db")
    with visword.Index.open(tmp_path / "new.db", readonly=True) as rebuilt:
        assert "is unfinished" in caplog.text
        with pytest.raises(visword.IndexFileError, match="run that again"):
            rebuilt.check()
        synced_index.rebuild(tmp_path / "new.db")
        rebuilt.check()
