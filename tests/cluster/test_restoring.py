import os

import pytest

import visword
from tests import invented
from visword.cluster import ShardedIndex


def made(folder, prefix, shards):
    with ShardedIndex.create(folder, shards=shards, vocabulary=invented.vocabulary()) as index:
        index.put_many((f"{prefix}{n}", invented.numbered(n)) for n in range(9))
        return index.keys()


@pytest.mark.parametrize("how", ["restore", "rename"])
def test_an_open_index_moves_over_to_other_shards(how, tmp_path):
    made(live := tmp_path / "live", "old", 3)
    keys = made(tmp_path / "new", "new", 2)
    with ShardedIndex.open(live) as index:
        assert index.search(invented.numbered(1))[0].key == "old1"
        if how == "restore":
            assert visword.restore(tmp_path / "new", live) == 9
        else:
            live.rename(tmp_path / "old")
            os.rename(tmp_path / "new", live)
        assert index.search(invented.numbered(1))[0].key == "new1"
        with pytest.raises(visword.IndexFileError, match="replaced"):
            index.remove("new1")
        index.reopen()
        index.remove("new0")
        assert index.keys() == keys[1:]
    assert len(os.listdir(live)) == 4


def test_a_backup_that_lacks_a_shard_changes_nothing(tmp_path):
    made(live := tmp_path / "live", "old", 2)
    made(backup := tmp_path / "backup", "new", 2)
    with pytest.raises(visword.IndexFileError, match="move it away first"):
        visword.restore(backup, tmp_path)
    next(backup.glob("shard-001*")).unlink()
    before = {path: path.read_bytes() for path in tmp_path.glob("*/*")}
    with pytest.raises(visword.ShardLostError):
        visword.restore(backup, live)
    assert {path: path.read_bytes() for path in tmp_path.glob("*/*")} == before
