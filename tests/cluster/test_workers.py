"""Real scheduler and worker processes, which are killed, stopped and started again."""

import os
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Security
from PIL import Image

from benchmarks.loopback import Cluster
from tests.cluster.samples import assert_same, assert_same_results
from tests.photos import photo
from visword import Index
from visword.cluster import ClusterError, ShardedIndex, ShardLostError, connect, split
from visword.cluster.search_requests import ReadCandidates
from visword.cluster.session import SearchInterruptedError
from visword.indexing import dask_reading, loading


@pytest.fixture
def folder(whole, cluster, tmp_path):
    split(whole, tmp_path / "shards", 4, scheduler=cluster.address)
    return tmp_path / "shards"


def names_on(cluster, worker, index):
    held = {path.name for path in (cluster.folder / worker).iterdir()}
    return tuple(name for name in index.backend.shards.manifest.names if name in held)


def until(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it never happened")


def answers(index):
    """Under a short deadline, a worker that is still importing can count as lost."""
    with suppress(ShardLostError):
        return len(index) > 0


def test_shards_are_on_the_workers_disks_and_all_listen_on_loopback(cluster, folder):
    assert sorted(path.name for path in folder.iterdir()) == ["shards.json", "vocabulary.vocab"]
    with ShardedIndex.open(folder, scheduler=cluster.address, memory=0) as index:
        assert [len(names_on(cluster, f"worker-{n}", index)) for n in (0, 1)] == [2, 2]
        assert len({shard.worker for shard in index.shards()}) == 2
        assert index.info().memory_budget == 20_000_000
    for process in cluster.processes.values():
        assert {c.laddr.ip for c in psutil.Process(process.pid).net_connections()} == {"127.0.0.1"}
    with ShardedIndex.open(folder) as index, pytest.raises(ShardLostError, match="their scheduler"):
        len(index)


def test_a_client_extracts_for_an_ordinary_index(cluster, photos, samples, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff\xe0 no picture")
    paths = [*sorted(photos.iterdir())[:5], tmp_path / "broken.jpg"]
    items = [("pixels", photo("coins")), ("features", samples.queries[0]), ("bad", b"text")]
    options = {"vocabulary": samples.vocabulary, "preset": "fast"}
    with (
        connect(cluster.address) as client,
        Index.create(tmp_path / "there.db", **options) as there,
        Index.create(tmp_path / "here.db", **options) as here,
    ):
        assert there.add(paths, executor=client) == here.add(paths)
        assert there.put_many(items, executor=client) == here.put_many(items)
        assert len(there) == 7
        assert_same(there, here, samples)
        assert there.add(paths, executor=client).unchanged == 5
        kept = client.run(lambda: len(dask_reading._vocabularies))
        assert set(kept.values()) == {0}


def test_an_abandoned_search_lets_go(cluster, folder):
    with (
        connect(cluster.address) as client,
        ShardedIndex.open(folder, scheduler=client) as index,
        index.backend.open_part() as part,
    ):

        def sessions():
            held = client.run(
                lambda dask_worker: len(dask_worker.extensions["visword"].host._sessions._open)
            )
            return sum(held.values())

        assert sessions() >= 4
        until(lambda: sessions() == 0)
        with pytest.raises(SearchInterruptedError):
            part.find("coins/0")


def test_two_copies_of_a_shard_are_refused(cluster, folder):
    with ShardedIndex.open(folder, scheduler=cluster.address, deadline=4) as index:
        name = names_on(cluster, "worker-0", index)[0]
        copy = shutil.copy(cluster.folder / "worker-0" / name, cluster.folder / "worker-1")
        with pytest.raises(ShardLostError, match=f"{name}.*keep only one"):
            index.backend.open_part().__enter__()
        Path(copy).unlink()
        assert len(index) == 48


def test_a_worker_that_hangs_is_a_lost_one(cluster, folder, samples, single):
    with ShardedIndex.open(folder, scheduler=cluster.address, deadline=3) as index:
        assert len(index) == 48
        cluster.processes["worker-0"].send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(ShardLostError) as caught:
                index.search(samples.queries[0])
        finally:
            cluster.processes["worker-0"].send_signal(signal.SIGCONT)
        assert caught.value.shards == names_on(cluster, "worker-0", index)
        until(lambda: answers(index))


def test_killing_a_worker_during_searches(cluster, folder, samples, single, monkeypatch):
    query = samples.queries[0]
    with (
        ShardedIndex.open(folder, scheduler=cluster.address) as strict,
        ShardedIndex.open(folder, scheduler=cluster.address, partial=True) as partial,
    ):
        lost = names_on(cluster, "worker-1", strict)
        gone = []
        for name in lost:
            with Index.open(cluster.folder / "worker-1" / name, readonly=True) as shard:
                gone += shard.keys()
        assert_same_results(strict.search(query), single.search(query))
        call = partial.backend.shards.call

        def killing(layout, requests, *rest):
            if any(isinstance(request, ReadCandidates) for request in requests.values()):
                cluster.kill("worker-1")
            return call(layout, requests, *rest)

        with monkeypatch.context() as patch:
            patch.setattr(partial.backend.shards, "call", killing)
            found = partial.search(query)
        assert found.missing_shards == lost
        assert found and not {hit.key for hit in found} & set(gone)
        with pytest.raises(ShardLostError, match=", ".join(lost)):
            strict.search(query)
        assert partial.search(query, where={"view": {"gte": 0}}).missing_shards == lost

        cluster.start()
        assert_same(strict, single, samples)
        until(lambda: not partial.search(query).missing_shards)


def test_killing_a_worker_during_add(cluster, samples, tmp_path, monkeypatch):
    picture = photo("astronaut")
    (tmp_path / "in").mkdir()
    for n in range(40):
        picture.crop((6 * n, 4 * n, 6 * n + 120, 4 * n + 120)).save(tmp_path / "in" / f"{n:02}.jpg")
    files = sorted(map(str, (tmp_path / "in").iterdir()))
    monkeypatch.setattr(loading, "COMMIT_IMAGES", 4)
    with ShardedIndex.create(
        tmp_path / "s",
        shards=4,
        vocabulary=samples.vocabulary,
        preset="fast",
        scheduler=cluster.address,
        deadline=60,
    ) as index:
        load, batches = index.backend.commit_under, []

        def killing(layout, batch):
            """The second batch is sent twice, as if the worker had died before it could answer."""
            batches.extend([batch] if batch.images else [])
            load(layout, batch)
            if batch.images and len(batches) == 2:
                cluster.kill("worker-0")
                cluster.launch()
                load(layout, batch)

        monkeypatch.setattr(index.backend, "commit_under", killing)
        report = index.add(files)
        assert (report.added, report.replaced, report.skipped) == (40, 0, ())
        assert index.keys() == files
        assert sum(shard.images for shard in index.shards()) == 40
        assert index.search(files[20])[0].key == files[20]
        index.check()


def test_an_image_that_kills_workers_is_skipped(cluster, single, monkeypatch):
    class Deadly(Image.Image):
        """The caller may copy it. It ends the worker that looks at it."""

        @property
        def size(self):
            return (1, 1) if os.getpid() == caller else os._exit(1)

        def load(self):
            pass

        def copy(self):
            return self

        def __reduce__(self):
            return Deadly, ()

    def allow(failures, dask_scheduler):
        dask_scheduler.allowed_failures = failures

    caller = os.getpid()
    monkeypatch.setattr(dask_reading, "PATIENCE_SECONDS", 0)
    with connect(cluster.address) as client:
        client.run_on_scheduler(allow, 0)
        try:
            (skipped,) = single.put_many([("deadly", Deadly())], executor=client).skipped
            assert "workers died" in skipped.reason
            with pytest.raises(ClusterError, match="no worker"):
                single.put_many([("next", photo("coins"))], executor=client)
        finally:
            client.run_on_scheduler(allow, 3)


def test_a_restarted_scheduler_finds_the_shards(cluster, folder, samples, single, photos):
    def items():
        yield "first", photo("coins")
        cluster.kill(*cluster.processes)
        yield "second", photo("coins")

    with ShardedIndex.open(folder, scheduler=cluster.address, deadline=4) as index:
        with pytest.raises(ClusterError, match="lost the Dask scheduler"):
            index.put_many(items())
        with pytest.raises(ShardLostError, match="cannot reach the scheduler"):
            index.search(samples.queries[0])
        cluster.start()
        until(lambda: answers(index))
        assert_same(index, single, samples)
        assert index.add(photos / "coins.jpg").added == 1


def test_tls(whole, single, samples, tmp_path):
    temporary, settings = Security.temporary(), {"distributed.comm.require-encryption": True}
    (pem := tmp_path / "cluster.pem").write_text(
        temporary.tls_client_cert + temporary.tls_client_key
    )
    for name in ("ca-file", "scheduler.cert", "worker.cert", "client.cert"):
        settings[f"distributed.comm.tls.{name}"] = str(pem)
    environment = {
        f"DASK_{name.upper().replace('.', '__').replace('-', '_')}": str(value)
        for name, value in settings.items()
    }
    cluster = Cluster(tmp_path, 1, "tls", environment)
    with pytest.raises(ClusterError, match="needs certificates"):
        connect(cluster.address)
    with dask.config.set(settings), cluster:
        split(whole, tmp_path / "s", 2, scheduler=cluster.address)
        with ShardedIndex.open(tmp_path / "s", scheduler=cluster.address) as index:
            assert index.keys() == samples.keys
            assert index.shards()[0].worker.startswith("tls://127.0.0.1")
