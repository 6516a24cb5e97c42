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
