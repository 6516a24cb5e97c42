import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import visword
from tests import invented, twins
from visword_storage.file.locks import turn_to_write

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
QUERY = invented.numbered(1)


def test_readers_see_whole_commits_while_merges_run(toy_index, tiny_segments):
    """Every commit adds or removes four copies of the query at once."""
    writing = threading.Event()
    writing.set()

    def read(index):
        seen = set()
        while writing.is_set():
            found = invented.scores(index, QUERY, "signature")
            assert len(found) % 4 == 0 and len(set(found.values())) <= 1
            seen.add(len(found))
        return seen

    with visword.Index.open(toy_index.path, memory=0) as other, ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read, index) for index in (toy_index, other, other)]
        try:
            for batch in range(30):
                toy_index.put_many((f"{batch}/{n}", QUERY) for n in range(4))
                if batch % 3 == 2:
                    toy_index.remove(prefix=f"{batch - 1}/")
        finally:
            writing.clear()
        assert all(len(reader.result()) > 1 for reader in readers)
        assert len(invented.scores(other, QUERY, "signature")) == 80


def test_eight_forked_workers_put_and_search_during_a_bulk_add(
    toy_index, tiny_segments, monkeypatch
):
    monkeypatch.setattr("visword.indexing.loading.COMMIT_IMAGES", 5)
    toy_index.put("first", QUERY)
    toy_index.warm()

    def serve(worker):
        for number in range(1000 + 10 * worker, 1005 + 10 * worker):
            toy_index.put(f"k{number}", invented.numbered(number))
            assert f"k{number}" in invented.scores(toy_index, invented.numbered(number), "tfidf")

    workers = [
        multiprocessing.get_context("fork").Process(target=serve, args=[n]) for n in range(8)
    ]
    for worker in workers:
        worker.start()
    toy_index.put_many((f"k{number}", invented.numbered(number)) for number in range(300))
    for worker in workers:
        worker.join(120)
    assert [worker.exitcode for worker in workers] == 8 * [0]

    toy_index.remove("first")
    toy_index.check()
    model = {key: invented.numbered(int(key[1:])) for key in toy_index}
    assert len(model) == 340
    expected = twins.cosines(toy_index.vocabulary, model, QUERY)
    twins.assert_same_scores(invented.scores(toy_index, QUERY, "tfidf"), expected)


def test_a_writer_that_waits_too_long_is_told(closed_index):
    with visword.Index.open(closed_index, timeout=0.05) as index, turn_to_write(closed_index, 1):
        with pytest.raises(visword.IndexBusyError, match="another writer"):
            index.put("new", QUERY)
        assert index.search(QUERY)[0].key == "k1"


def test_the_log_stays_bounded_under_overlapping_readers(closed_index, monkeypatch):
    monkeypatch.setattr("visword_storage.file.database.LOG_BYTES", limit := 2 << 20)
    stop, sizes = threading.Event(), []

    def read(index):
        while not stop.is_set():
            with index.backend.store.reading():
                stop.wait(0.02)

    with visword.Index.open(closed_index) as index, ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(read, index) for _ in range(3)]
        try:
            for number in range(100):  # some 60 MB of pages
                index.put(f"new{number}", invented.numbered(number))
                sizes.append(os.path.getsize(f"{closed_index}-wal"))
        finally:
            stop.set()
        assert [reader.result() for reader in readers] == 3 * [None]
    assert max(sizes) < 4 * limit


def test_backup_copies_a_live_index(closed_index, tmp_path):
    with visword.Index.open(closed_index) as index, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(lambda: [index.put(f"new{n}", QUERY) for n in range(20)])
        index.backup(tmp_path / "copy.db")
        writer.result()
        with pytest.raises(visword.IndexFileError, match="exists already"):
            index.backup(tmp_path / "copy.db")
    with visword.Index.open(tmp_path / "copy.db") as copy:
        copy.check()
        assert 30 <= len(copy) <= 50
        copy.put("more", QUERY)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy.db", "index.db"]


def test_threads_that_cache_a_row_at_once_take_room_for_it_once(closed_index):
    with visword.Index.open(closed_index) as index, index.backend.store.reading() as snapshot:
        segment = snapshot.contents.views[0].segment
        segment.allow(3 * segment.bytes)
        lock, entered = segment._lock, []
        batches = snapshot.lists(segment, segment.directory.words, keep=False)
        arrays = [array for batch in batches for array in batch.owners[1]]

        class Rival:
            """Keeps the same rows between another caller's reserving and publishing."""

            def __enter__(self):
                entered.append(True)
                if len(entered) == 2:
                    segment._keep(list(range(len(arrays))), arrays)
                lock.acquire()

            def __exit__(self, *_):
                lock.release()

        segment._lock = Rival()
        segment._keep(list(range(len(arrays))), arrays)
        assert len(entered) == 4
        assert sum(map(len, segment._slabs)) < 2 * segment.bytes
        assert segment._row_addresses[:-1].all()
