"""Splitting, growing and merging lose and duplicate nothing, wherever they are interrupted."""

import itertools
import shutil
import threading
from collections import Counter

import pytest

from tests.cluster.samples import assert_same
from visword import Index, IndexBusyError, IndexFileError, OptionError, Vocabulary, VocabularyError
from visword.backend.upkeep import Settle
from visword.cluster import ShardedIndex, copying, growing, merge, open_index, split
from visword.cluster.layout import home
from visword.cluster.requests import Commit, Create, Run
from visword.cluster.shards import Shards


def is_write(request):
    writes = Create | Commit | growing.AdoptLayout | growing.HandOver | Settle
    return isinstance(request.job if isinstance(request, Run) else request, writes)


class Crash(BaseException):
    pass


def crashes(monkeypatch, step, job):
    """Run a job, and end it in its nth write, which only the first of its shards receives."""
    call, writes = Shards.call, itertools.count()

    def failing(self, layout, requests, *rest):
        if any(map(is_write, requests.values())) and next(writes) == step:
            call(self, layout, dict(itertools.islice(requests.items(), 1)))
            raise Crash
        return call(self, layout, requests, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Shards, "call", failing)
        try:
            job()
        except Crash:
            return True
    return False


def assert_complete(index, samples):
    assert len(index) == len(samples.keys)
    assert index.keys() == sorted(index.backend.find(samples.keys)) == samples.keys
    assert samples.reached(index) == samples.keys


def test_keys_spread_evenly_and_move_only_to_new_shards():
    keys = [f"/photos/{n}.jpg" for n in range(10_000)]
    assert all(1850 < count < 2150 for count in Counter(home(key, 5) for key in keys).values())
    assert all(home(key, 7) in (home(key, 5), 5, 6) for key in keys)


def test_where_keys_live_is_part_of_the_format():
    assert [home(key, 1000) for key in ("a", "/photos/1.jpg", "写\udc80")] == [350, 960, 215]


def test_growing_keeps_other_clients_right(whole, single, samples, scheduler, tmp_path):
    split(whole, tmp_path / "s", 2, scheduler=scheduler)
    reader, writer, index = (open_index(tmp_path / "s", scheduler=scheduler) for _ in range(3))
    with reader, writer, index:
        assert_same(reader, single, samples)
        assert index.grow() == index.shards()[2].images > 0
        assert index.grow(3) == 0
        index.grow(5)
        assert_same(reader, single, samples)
        for each in (writer, single):
            each.put(next(key for key in "abcdefgh" if home(key, 5) > 1), samples.queries[0])
        assert_same(index, single, samples)
        index.check()
        with pytest.raises(OptionError, match="fewer"):
            index.grow(4)


def test_growing_interrupted_at_every_step(whole, single, samples, tmp_path, monkeypatch):
    split(whole, tmp_path / "start", 2)
    for step in itertools.count():
        folder = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        with ShardedIndex.open(folder) as index:
            if not crashes(monkeypatch, step, lambda: index.grow(4)):
                break
        with ShardedIndex.open(folder, timeout=0) as index:
            assert_complete(index, samples)
            if index.info().growing:
                with pytest.raises(IndexBusyError, match="add-shard"):
                    index.remove("coins/0")
                index.grow()
            else:
                index.grow(4)
            assert sum(shard.images for shard in index.shards()) == len(single)
            assert (index.info().shards, index.info().growing) == (4, False)
            assert_same(index, single, samples)
            index.check()
    assert step > 8


def test_every_key_is_found_while_images_move(whole, samples, tmp_path, monkeypatch):
    monkeypatch.setattr(growing, "IMAGES_AT_ONCE", 1)
    split(whole, tmp_path / "s", 2)
    with open_index(tmp_path / "s") as index, open_index(tmp_path / "s") as reader:
        mover = threading.Thread(target=index.grow, args=[5])
        mover.start()
        try:
            while mover.is_alive():
                assert reader.keys() == sorted(reader.backend.find(samples.keys)) == samples.keys
                assert samples.reached(reader) == samples.keys
        finally:
            mover.join()
        assert reader.info().shards == 5


def test_split_interrupted_at_every_step(single, samples, tmp_path, monkeypatch):
    monkeypatch.setattr(copying, "IMAGES_AT_ONCE", 20)
    for step in itertools.count():
        folder = tmp_path / str(step)
        if not crashes(monkeypatch, step, lambda: split(single, folder, 3)):  # noqa: B023
            break
        with pytest.raises(IndexFileError, match="incomplete: a split of"):
            open_index(folder)
        with pytest.raises(IndexFileError, match="with 3 shards"):
            split(single, folder, 4)
        single.remove(samples.keys[step])
        assert split(single, folder, 3) == len(single)
        with open_index(folder) as index:
            assert_same(index, single, samples)
    assert step > 3
    with pytest.raises(IndexFileError, match="exists already"):
        split(single, folder, 3)


def test_merging_and_shrinking(whole, single, samples, scheduler, tmp_path, monkeypatch):
    options = {"vocabulary": samples.vocabulary, "preset": "fast"}
    with Index.create(tmp_path / "a.db", **options) as first:
        first.put_many([*samples.items[:30], (samples.items[40][0], samples.queries[0])])
    with ShardedIndex.create(tmp_path / "b", shards=3, scheduler=scheduler, **options) as second:
        second.put_many(samples.items[25:])
    sources = [tmp_path / "a.db", tmp_path / "b"]
    report = merge(tmp_path / "all.db", sources, scheduler=scheduler)
    assert (report.added, report.replaced) == (48, 6)

    with ShardedIndex.create(tmp_path / "c", shards=3, scheduler=scheduler, **options) as target:
        assert crashes(monkeypatch, 1, lambda: merge(target, sources, scheduler=scheduler))
        merge(target, sources, scheduler=scheduler)
    split(tmp_path / "c", tmp_path / "fewer", 2, scheduler=scheduler)
    for name in ("all.db", "c", "fewer"):
        with open_index(tmp_path / name, scheduler=scheduler) as merged:
            assert_same(merged, single, samples)


def test_merging_again_skips_files_and_keeps_thumbnails(single, photos, tmp_path):
    single.put("file", photos / "coins.jpg", thumbnail=True)
    merge(tmp_path / "all.db", single)
    assert merge(tmp_path / "all.db", single).unchanged == 1
    with Index.open(tmp_path / "all.db") as merged:
        assert merged.thumbnail("file") == single.thumbnail("file") is not None


def test_merge_refuses_before_it_writes(whole, samples, tmp_path):
    vocabulary = Vocabulary.train(samples.queries, 20)
    Index.create(tmp_path / "other.db", vocabulary=vocabulary).close()
    for target, sources in (("new.db", [whole, tmp_path / "other.db"]), ("other.db", [whole])):
        with pytest.raises(VocabularyError, match="another vocabulary"):
            merge(tmp_path / target, sources)
    for target, sources in ((whole, [whole]), (tmp_path / "new.db", [])):
        with pytest.raises(OptionError):
            merge(target, sources)
    assert not (tmp_path / "new.db").exists()
