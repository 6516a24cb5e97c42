"""Set VISWORD_KILLS=1000 for the long run."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

import visword
from tests import invented
from visword_storage.errors import IndexChangedError

KILLS = int(os.environ.get("VISWORD_KILLS", "24"))
pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


OPERATIONS = {
    "put": 0.4,
    "put_many": 0.15,
    "remove": 0.15,
    "compact": 0.05,
    "read": 0.13,  # starts or ends a long read, during which commits stay in the log
    "restore": 0.06,
    "deploy": 0.06,
}
BEFORE_THE_KILL = ["nothing", "nothing", "move"]
AFTER_THE_KILL = ["nothing", "move", "move and reuse the name", "copy over", "move over", "restore"]


def operations(seed):
    """An endless series of (name, changes): each maps keys to image numbers, or to None."""
    random = np.random.default_rng(seed)
    while True:
        name = random.choice(list(OPERATIONS), p=list(OPERATIONS.values()))
        count = {"put": 1, "put_many": random.integers(2, 12), "remove": random.integers(2, 12)}
        keys = [f"k{n}" for n in random.integers(80, size=count.get(name, 0))]
        yield name, {key: None if name == "remove" else int(random.integers(999)) for key in keys}


def items(state):
    return [(key, invented.numbered(number), {"number": number}) for key, number in state.items()]


def write_until_killed(path, backup, seed, acknowledge):
    index, long_read = visword.Index.open(path), None
    for name, changes in operations(seed):
        match name:
            case "put":
                index.put(*items(changes)[0])
            case "put_many":
                index.put_many(items(changes))
            case "remove":
                index.remove(list(changes))
            case "compact":
                index.compact()
            case "read" if long_read:
                long_read = long_read.close()
            case "read":
                long_read = ExitStack()
                long_read.enter_context(index.backend.store.reading())
            case "restore":
                visword.restore(backup, path)
                index.reopen()
            case "deploy":
                os.replace(shutil.copy(backup, f"{backup}.next"), path)
                index.reopen()
        acknowledge()


def after(state, operation, backed_up):
    name, changes = operation
    if name in ("restore", "deploy"):
        return backed_up
    return {key: number for key, number in (state | changes).items() if number is not None}


def acknowledged_before_a_kill(path, backup, seed, seconds, moved_to):
    """The writer may also stop by itself, but only because its file has been moved."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            write_until_killed(path, backup, seed, lambda: os.write(writing, b"."))
        except IndexChangedError:
            time.sleep(600 * bool(moved_to))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as acknowledgements:
        first = acknowledgements.read(1)
        time.sleep(seconds)
        if moved_to:
            path.rename(moved_to)
            time.sleep(seconds / 10)
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return len(first + acknowledgements.read())


def checked_state(path):
    with visword.Index.open(path, timeout=0) as index:
        index.check()
        return {entry.key: entry.metadata["number"] for entry in index.entries()}


def assert_scores_of_a_fresh_index(path, state):
    with (
        visword.Index.open(path) as index,
        visword.Index.create(path.with_name("fresh.db"), vocabulary=index.vocabulary) as fresh,
    ):
        fresh.put_many(items(state))
        for scoring in ("signature", "tfidf"):
            expected = invented.scores(fresh, invented.numbered(3), scoring)
            found = invented.scores(index, invented.numbered(3), scoring)
            assert found == pytest.approx(expected, abs=1e-5)
    fresh.path.unlink()


def test_what_was_acknowledged_survives_kill_9(toy_index, tiny_segments, tmp_path):
    path, backup, random = toy_index.path, tmp_path / "backup.db", np.random.default_rng(0)
    state = backed_up = {f"k{number}": number for number in range(30)}
    toy_index.put_many(items(state))
    toy_index.warm()  # so that no child has to load kernels
    toy_index.backup(backup)
    toy_index.close()
    visword.restore(backup, path)

    for seed in range(KILLS):
        before, afterwards = random.choice(BEFORE_THE_KILL), random.choice(AFTER_THE_KILL)
        elsewhere = path.with_name(f"{seed}.db")
        moved_to = elsewhere if before == "move" else None
        done = acknowledged_before_a_kill(path, backup, seed, random.uniform(0, 0.15), moved_to)
        *acknowledged, under_way = itertools.islice(operations(seed), done + 1)
        states = [state]
        for operation in (*acknowledged, under_way):
            states.append(after(states[-1], operation, backed_up))
        possible = states[-2:]

        if moved_to and path.exists():  # the writer put another file at the path it had lost
            assert checked_state(moved_to) in states
            moved_to.unlink()
        elif moved_to:
            path = moved_to
        elif afterwards.startswith("move") and afterwards != "move over":
            path.rename(elsewhere)
            if afterwards == "move and reuse the name":
                assert checked_state(shutil.copy(backup, path)) == backed_up
                path.unlink()
            path = elsewhere
        elif afterwards != "nothing":
            possible = [backed_up]
            if afterwards == "restore":
                visword.restore(backup, path)
            elif afterwards == "copy over":
                shutil.copy(backup, path)
            else:
                os.replace(shutil.copy(backup, elsewhere), path)

        state = checked_state(path)
        assert state in possible, (seed, before, afterwards)
        if seed % 8 == 7:
            assert_scores_of_a_fresh_index(path, state)
            backup.unlink()
            with visword.Index.open(path) as index:
                index.backup(backup)
            backed_up = state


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
