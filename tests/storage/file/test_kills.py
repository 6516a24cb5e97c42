"""Set VISWORD_KILLS=200 for the long run."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

import visword
from tests import invented

KILLS = int(os.environ.get("VISWORD_KILLS", "12"))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def operations(seed):
    """An endless series of (name, changes): each maps keys to image numbers, or to None."""
    random = np.random.default_rng(seed)
    while True:
        name = random.choice(["put", "put_many", "remove", "compact"], p=[0.5, 0.2, 0.2, 0.1])
        count = {"put": 1, "compact": 0}.get(name, random.integers(2, 12))
        keys = [f"k{n}" for n in random.integers(80, size=count)]
        yield name, {key: None if name == "remove" else int(random.integers(999)) for key in keys}


def perform(index, name, changes):
    if name == "compact":
        return index.compact()
    if name == "remove":
        return index.remove(list(changes))
    items = [(key, invented.numbered(n), {"number": n}) for key, n in changes.items()]
    return index.put(*items[0]) if name == "put" else index.put_many(items)


def applied(state, changes):
    return {key: number for key, number in (state | changes).items() if number is not None}


def acknowledged_before_a_kill(path, seed, seconds):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            index = visword.Index.open(path)
            for operation in operations(seed):
                perform(index, *operation)
                os.write(writing, b".")
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as acknowledgements:
        first = acknowledgements.read(1)
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return len(first + acknowledgements.read())


def test_what_was_acknowledged_survives_kill_9(toy_index, tiny_segments, tmp_path):
    state, random, query = {}, np.random.default_rng(0), invented.numbered(3)
    for name, changes in itertools.islice(operations(10**6), 30):  # loads the kernels, too
        perform(toy_index, name, changes)
        state = applied(state, changes)
    toy_index.close()

    for seed in range(KILLS):
        done = acknowledged_before_a_kill(toy_index.path, seed, random.uniform(0, 0.3))
        *acknowledged, (_, under_way) = itertools.islice(operations(seed), done + 1)
        for _, changes in acknowledged:
            state = applied(state, changes)
        with (
            visword.Index.open(toy_index.path, timeout=0) as index,
            visword.Index.create(tmp_path / "fresh.db", vocabulary=index.vocabulary) as fresh,
        ):
            index.check()
            found = {entry.key: entry.metadata["number"] for entry in index.entries()}
            assert found in (state, applied(state, under_way))
            state = found
            perform(fresh, "put_many", state)
            for scoring in ("signature", "tfidf"):
                expected = invented.scores(fresh, query, scoring)
                assert invented.scores(index, query, scoring) == pytest.approx(expected, abs=1e-5)
        fresh.path.unlink()


ADD_FOR_EVER = """
import itertools, sys, visword, visword.indexing.loading as loading
loading.COMMIT_SECONDS = 0.1
with visword.Index.open(sys.argv[1]) as index:
    try:
        index.put_many((str(n), sys.argv[2]) for n in itertools.count())
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_long_add_commits_as_it_goes_and_leaves_no_worker(ending, photos, tmp_path, request):
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        command = [sys.executable, "-c", ADD_FOR_EVER, index.path, photos / "coins.jpg"]
        adding = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE)
        request.addfinalizer(adding.kill)
        while len(index) < 3 and adding.poll() is None:
            time.sleep(0.05)
        workers = psutil.Process(adding.pid).children(recursive=True)
        if ending == signal.SIGINT:
            os.killpg(adding.pid, ending)  # as a terminal does
        else:
            adding.kill()
        complaints = adding.communicate(timeout=120)[1]
        _, alive = psutil.wait_procs(workers, timeout=2)
        assert workers and not [p for p in alive if p.status() != psutil.STATUS_ZOMBIE]
        if ending == signal.SIGINT:
            assert (adding.returncode, complaints) == (130, b"")
        index.check()
        assert len(index) >= 3


def test_a_full_disk_loses_nothing(small_disk):
    with visword.Index.create(small_disk / "index.db", vocabulary=invented.vocabulary()) as index:
        stored = []
        with pytest.raises(visword.IndexFileError, match="full"):
            for number in range(1000):
                index.put(f"k{number}", invented.features(np.random.default_rng(number), 9000))
                stored.append(f"k{number}")
        assert stored and index.keys() == sorted(stored)
        (small_disk / "index.db.filler").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        with pytest.raises(visword.IndexFileError, match="full"):
            index.backup(small_disk / "copy.db")
        assert not [path for path in small_disk.iterdir() if "index.db" not in path.name]

        subprocess.run(["mount", "-o", "remount,size=64m", small_disk], check=True)
        index.put("after", invented.numbered(0))
        index.check()
        assert len(index) == len(stored) + 1
