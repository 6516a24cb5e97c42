"""Four shards answer as one index does, in this process and on workers."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.samples import assert_same, assert_same_results
from tests.photos import photo
from visword import Index, IndexDamagedError, IndexFileError, OptionError, UnknownKeyError
from visword.cluster import ShardedIndex, ShardLostError, open_index, split
from visword.cluster.layout import home
from visword.cluster.search_requests import ListBest, ShardStatistics
from visword.search import norms
from visword_storage.catalogue.filters import Filter
from visword_storage.lookups import EncodedFeatures

OPTIONS = [
    {"k": 48, "verify": False},
    {"k": 3, "expand": True},
    {"k": 2, "group_by": "photo"},
    {"k": 12, "group_by": "photo", "verify": False},  # the shortlist has to grow
    {"where": {"view": {"gte": 2}}},
    {"prefix": "c"},
    {"mirror": True},
    {"region": (30, 30, 150, 150)},
]


@pytest.fixture
def sharded(whole, tmp_path, scheduler):
    split(whole, tmp_path / "shards", 4, scheduler=scheduler)
    with ShardedIndex.open(tmp_path / "shards", scheduler=scheduler) as index:
        yield index


@pytest.fixture
def local(whole, tmp_path):
    split(whole, tmp_path / "local", 4)
    with ShardedIndex.open(tmp_path / "local") as index:
        yield index


def test_every_option_before_and_after_removals(sharded, single, samples):
    assert all(shard.images for shard in sharded.shards())
    for _ in range(2):
        assert_same(sharded, single, samples)
        for options in OPTIONS:
            for scoring in ("signature", "tfidf"):
                found, wanted = (
                    index.search(samples.queries[1], scoring=scoring, **options)
                    for index in (sharded, single)
                )
                assert_same_results(found, wanted)
        assert_same_results(sharded.search_key("coins/1"), single.search_key("coins/1"))
        assert len(single.search(samples.queries[1]).matches) > 1
        gone = [*samples.keys[::4], "unknown"]
        assert sharded.remove(gone) == single.remove(gone)
        assert sharded.remove(where={"photo": "rocket"}) == single.remove(where={"photo": "rocket"})
    sharded.compact()
    sharded.check()
    assert sharded.info().removed == 0
    assert_same(sharded, single, samples)


def test_changes_and_whole_collection_jobs(sharded, single, samples, photos, scheduler, tmp_path):
    items = [("coins/0", samples.queries[0]), ("new", samples.queries[2]), ("", None)]
    assert sharded.put_many(items) == single.put_many(items)
    photo("coffee").resize((300, 200)).save(tmp_path / "small.jpg")
    for index in (sharded, single):
        index.put("upload", photos / "coffee.jpg", {"a": 1}, thumbnail=True)
        index.put("copy", tmp_path / "small.jpg")
        index.update("brick/2", {"edited": True})
    assert_same(sharded, single, samples)
    assert sharded.thumbnail("upload") == single.thumbnail("upload") is not None
    assert list(sharded.duplicates()) == list(single.duplicates()) == [("upload", "copy")]
    assert sharded.search_key("copy")[0].confirmed
    assert list(sharded.duplicates("views")) == list(single.duplicates("views"))
    assert (sharded.vectors().matrix != single.vectors().matrix).nnz == 0
    assert sharded.keys(where={"view": 1}) == single.keys(where={"view": 1})
    assert (sharded.info().features, sharded.info().shards) == (single.info().features, 4)
    for call in (sharded.get, sharded.search_key, sharded.thumbnail):
        with pytest.raises(UnknownKeyError):
            call("unknown")
    sharded.backup(tmp_path / "copy")
    sharded.remove(prefix="c")
    with open_index(tmp_path / "copy", scheduler=scheduler) as copy:
        assert_same(copy, single, samples)


def test_threads_share_an_index(sharded, single, samples):
    with ThreadPoolExecutor(6) as threads:
        found = list(threads.map(sharded.search_key, samples.keys[:18]))
    for key, results in zip(samples.keys, found, strict=False):
        assert_same_results(results, single.search_key(key))


def test_a_search_sees_one_snapshot(sharded, samples):
    with sharded.backend.open_part() as part:
        sharded.remove(samples.keys)
        assert len(part.read(EncodedFeatures(), [part.find("coins/1")])[0].words) > 0
    assert len(sharded.search(samples.queries[2])) == 0


def test_sync_follows_files_from_shard_to_shard(tmp_path, photos, samples, scheduler):
    folder = tmp_path / "photos"
    folder.mkdir()
    old = str(shutil.copy(photos / "coins.jpg", folder))
    new = next(n for i in range(99) if home(n := f"{folder}/{i}.jpg", 4) != home(old, 4))
    with ShardedIndex.create(
        tmp_path / "s", shards=4, vocabulary=samples.vocabulary, preset="fast", scheduler=scheduler
    ) as index:
        assert index.add(folder).added == 1
        index.update(old, {"kept": True})
        shutil.move(old, new)
        assert index.sync(folder).moved == 1
        assert [(entry.key, entry.metadata) for entry in index.entries()] == [(new, {"kept": True})]
        assert index.search(new).matches[0].key == new
        index.check()


def test_the_best_may_all_be_in_one_shard(local, single, samples):
    keys = [key for n in range(200) if home(key := f"copy/{n}", 4) == 1][:30]
    for index in (local, single):
        index.put_many((key, samples.queries[0]) for key in keys)
    found, wanted = (
        index.search(samples.queries[0], 25, verify=False) for index in (local, single)
    )
    assert_same_results(found, wanted)
    assert {hit.key for hit in found} < set(keys)


def test_long_listings_are_in_order(local, samples):
    local.put_many((f"more/{n}", samples.queries[0]) for n in range(700))
    keys = sorted([*samples.keys, *(f"more/{n}" for n in range(700))])
    assert local.keys() == keys
    assert [e.key for e in local.backend.scan(Filter(), keys[400])] == keys[401:]


def test_frequencies_travel_only_when_they_change(local, samples, monkeypatch):
    transport, traffic = local.backend.shards.transport, []
    send = transport.send

    def watched(message, *if_lost):
        answers = send(message, *if_lost)
        for shard, request in message.requests.items():
            if isinstance(answers[shard], ShardStatistics) and answers[shard].statistics:
                traffic.append("up")
            if isinstance(request, ListBest) and request.whole:
                traffic.append("down")
        return answers

    def sent(scoring):
        traffic.clear()
        local.search(samples.queries[0], scoring=scoring)
        return traffic.count("up"), traffic.count("down")

    monkeypatch.setattr(transport, "send", watched)
    assert [sent("signature"), sent("tfidf"), sent("tfidf")] == [(4, 0), (0, 4), (0, 0)]
    local.put("new", samples.queries[1])
    assert [sent("signature"), sent("tfidf")] == [(1, 0), (0, 4)]


def test_a_bulk_add_leaves_norms_ready(local, samples, monkeypatch):
    local.put_many((f"more/{n}", samples.queries[n % 3]) for n in range(1200))
    assert all(shard.segments for shard in local.shards())
    catch_up, behind = norms._catch_up, []

    def watched(snapshot, segment, kept, frequencies):
        if segment.id != norms.INBOX:
            behind.append(int((kept.frequencies != frequencies).sum()))
        catch_up(snapshot, segment, kept, frequencies)

    monkeypatch.setattr(norms, "_catch_up", watched)
    with ShardedIndex.open(local.path) as fresh:
        fresh.search(samples.queries[0], scoring="tfidf")
    assert set(behind) == {0}


def test_shards_are_ordinary_files_and_check_finds_strays(local, samples):
    with Index.open(local.shards()[0].path) as shard:
        shard.check()
        shard.put(next(key for key in "abcdefgh" if home(key, 4)), samples.queries[0])
    with pytest.raises(IndexDamagedError, match=r"shard-000.*belongs in another shard"):
        local.check()


def test_a_missing_file_is_named(local, samples):
    lost = local.path / local.backend.shards.manifest.name(2)
    keys = [key for key in samples.keys if home(key, 4) == 2]
    local.close()
    lost.unlink()
    with ShardedIndex.open(local.path) as index, pytest.raises(ShardLostError, match=lost.name):
        index.search(samples.queries[0])
    with ShardedIndex.open(local.path, partial=True) as index:
        results = index.search(samples.queries[0])
        assert samples.reached(index) == sorted(set(samples.keys) - set(keys))
        assert results.to_dict()["missing_shards"] == [lost.name]
        for call in (index.search_key, lambda _: index.explain(samples.queries[0], "coins/0")):
            with pytest.raises(ShardLostError):
                call(keys[0])


def test_refusals(local, samples, tmp_path):
    with ShardedIndex.open(local.path, readonly=True) as index:
        for change in (index.grow, index.compact, lambda: index.remove("coins/0")):
            with pytest.raises(IndexFileError, match="read-only"):
                change()
    with pytest.raises(IndexFileError, match="closed"):
        len(index)
    with pytest.raises(IndexFileError, match="exists already"):
        ShardedIndex.create(local.path, shards=4, vocabulary=samples.vocabulary)
    with pytest.raises(IndexFileError, match="exists already"):
        ShardedIndex.create(tmp_path, shards=4, vocabulary=samples.vocabulary)
    with pytest.raises(IndexFileError, match=r"no shards\.json"):
        open_index(tmp_path)
    for wrong in ({"shards": 0}, {"shards": 10**9}, {"deadline": 0}, {"memory": "much"}):
        with pytest.raises(OptionError):
            ShardedIndex.create(
                tmp_path / "n", vocabulary=samples.vocabulary, **{"shards": 2} | wrong
            )
    for hostless in ("", ":8786", "tcp://", "127.0.0.1", "inproc://"):
        with pytest.raises(OptionError, match="HOST:PORT"):
            ShardedIndex.open(local.path, scheduler=hostless)
    assert not (tmp_path / "n").exists()
    (local.path / "shards.json").write_text('{"format": 1')
    with pytest.raises(IndexDamagedError, match=r"shards\.json"):
        open_index(local.path)


def test_without_a_scheduler_neither_dask_nor_numba_loads(local, whole):
    script = (
        "import sys; from visword.cluster import open_index\n"
        "print([open_index(path).info().images for path in sys.argv[1:]],"
        " {'dask', 'distributed', 'numba'} & sys.modules.keys())"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, whole, local.path], text=True)
    assert printed == "[48, 48] set()\n"


def test_pairs_and_evaluations_agree(sharded, single, tmp_path):
    assert list(sharded.pairs(3)) == list(single.pairs(3)) != []
    answers = tmp_path / "answers.csv"
    answers.write_text("query,relevant\ncoins/0,coins/1\ncoins/0,coins/2\nchelsea/0,\n")
    found, wanted = (index.evaluate(answers) for index in (sharded, single))
    assert (found.map, found.false_matches) == (wanted.map, wanted.false_matches)
    assert wanted.map and wanted.false_matches

    heard = []
    sharded.check(progress=lambda *counts: heard.append(counts))
    assert heard == [(48, 48)]
