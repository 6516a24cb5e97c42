"""Failures name their real cause, and leave nothing behind."""

import lzma
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import pytest

import visword
from tests import invented
from visword import Index, IndexFileError
from visword_storage.file import files, pool
from visword_storage.file.partial import partial_file

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
QUERY = invented.numbered(1)


def test_a_format_that_is_only_in_the_log_stops_every_call(closed_index):
    with (
        Index.open(closed_index) as index,
        closing(sqlite3.connect(closed_index, isolation_level=None)) as newer,
    ):
        with index.backend.store.reading():  # keeps it out of the file
            newer.execute("PRAGMA user_version=99")
            for call in (lambda: index.remove("k1"), index.keys, lambda: Index.open(closed_index)):
                with pytest.raises(IndexFileError, match=r"format 99.*upgrade"):
                    call()
        assert newer.execute("SELECT count(*) FROM images").fetchone() == (30,)


def test_the_first_release_cannot_commit_to_a_migrated_file(tmp_path):
    """Each of its commits ends with this statement, and it never looks at the format again."""
    statement = "INSERT OR REPLACE INTO blobs SELECT * FROM blobs WHERE name = 'manifest'"
    frozen = Path(__file__).parents[1] / "frozen" / "1.db.xz"
    (path := tmp_path / "old.db").write_bytes(lzma.decompress(frozen.read_bytes()))
    with closing(sqlite3.connect(path, isolation_level=None)) as old, Index.open(path) as index:
        old.execute("PRAGMA trusted_schema=OFF")
        old.execute(statement)
        index.update("chelsea", {"year": 1})
        with pytest.raises(sqlite3.IntegrityError, match="upgrade visword"):
            old.execute(statement)
        index.check()


def test_a_reader_that_cannot_lock_starts_again_if_a_writer_comes(closed_index, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(files, "is_writable", lambda path: False)
        reader = Index.open(closed_index)
    reading, writes = reader.backend.store.reading, ["k1"]

    @contextmanager
    def overtaken():
        with reading() as snapshot:
            if writes:
                with Index.open(closed_index) as writer:
                    writer.remove(writes.pop())
                    writer.compact()
            yield snapshot

    monkeypatch.setattr(reader.backend.store, "reading", overtaken)
    with reader, Index.open(closed_index) as other:
        other.close()
        assert len(found := invented.scores(reader, QUERY, "tfidf")) > 20
        assert "k1" not in found
        with Index.open(closed_index) as writer, writer.backend.store.reading():
            writer.put("logged", QUERY)
            assert "logged" in reader


def test_a_backup_to_a_full_disk_names_that_disk(toy_index, small_disk):
    random = np.random.default_rng(0)
    toy_index.put_many((str(n), invented.features(random, 20_000)) for n in range(3))
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 200_000))
    for copy in (toy_index.backup, lambda target: visword.restore(toy_index.path, target)):
        with pytest.raises(IndexFileError, match=r"disk/copy\.db.*full") as failure:
            copy(small_disk / "copy.db")
        assert "toy.db" not in str(failure.value)
    assert os.listdir(small_disk) == ["filler"]


def test_what_a_killed_writer_left_goes_and_a_live_writers_stays(toy_index, tmp_path):
    (folder := tmp_path / "backups").mkdir()
    if not (child := os.fork()):
        with partial_file(folder / "killed.db") as partial:
            partial.touch()
            os._exit(0)
    os.waitpid(child, 0)
    assert [name.startswith("visword-partial-") for name in os.listdir(folder)] == [True, True]
    with partial_file(folder / "slow.db") as partial:
        partial.touch()
        toy_index.backup(folder / "copy.db")
        assert partial.exists()
    assert os.listdir(folder) == ["copy.db"]


def test_ctrl_c_anywhere_in_compact_leaves_one_sound_file(closed_index, tmp_path, monkeypatch):
    monkeypatch.setattr("visword.threads.cores", lambda: 1)  # Python's own pool can lose a lock

    def compact(interrupt_at):
        """Python handles a signal as a call into C returns, among other places."""
        returns = 0

        def count(frame, event, argument):
            nonlocal returns
            returns += event == "c_return"
            if returns == interrupt_at:
                sys.setprofile(None)
                signal.raise_signal(signal.SIGINT)

        with Index.open(shutil.copy(closed_index, tmp_path / "copy.db")) as index:
            sys.setprofile(count)
            try:
                index.compact()
            finally:
                sys.setprofile(None)
        return returns

    compact(-1)  # loads the kernels
    trials = int(os.environ.get("VISWORD_KILLS", "25"))
    for moment in np.random.default_rng(0).integers(1, 0.97 * compact(-1), trials):
        with pytest.raises(KeyboardInterrupt):
            compact(moment)
        assert sorted(os.listdir(tmp_path)) == ["copy.db", "index.db"], moment
        with Index.open(tmp_path / "copy.db", timeout=0) as index:
            index.check()


@pytest.mark.parametrize(("module", "error"), [("typer", "raise"), ("numpy", "raise ImportError")])
def test_ctrl_c_while_the_command_loads_gives_no_traceback(module, error, tmp_path):
    code = f"import signal\ntry: signal.raise_signal(2)\nexcept BaseException: {error}"
    (tmp_path / f"{module}.py").write_text(code)
    command = [sys.executable, "-m", "visword", "info", "a.db"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "visword: interrupted\n")


def test_an_old_sqlite_is_named(closed_index, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for call in (
        Index.open,
        lambda path: Index.create(f"{path}2", vocabulary=invented.vocabulary()),
    ):
        with pytest.raises(IndexFileError, match=r"needs 3\.37"):
            call(closed_index)


def test_an_sqlite_that_keeps_its_log_on_closing_works(tmp_path, monkeypatch):
    def connect(*arguments, real=files.connect):
        connection = real(*arguments)
        connection.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, True)
        return connection

    monkeypatch.setattr(pool.files, "connect", connect)
    with Index.create(tmp_path / "a.db", vocabulary=invented.vocabulary()) as index:
        index.put("a", QUERY)
        index.backup(tmp_path / "b.db")
        index.put("b", QUERY)
    assert os.path.getsize(tmp_path / "a.db-wal") == 0
    os.replace(tmp_path / "b.db", tmp_path / "a.db")
    with Index.open(tmp_path / "a.db") as index:
        assert index.keys() == ["a"]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\photos\a?.db"), "file:///C:/photos/a%3F.db"),
        (PurePosixPath("/a/#.db"), "file:///a/%23.db"),
    ],
)
def test_no_uri_names_a_host(path, uri):
    assert files.uri(path) == uri


def test_indexes_share_one_budget_unless_given_their_own(closed_index, monkeypatch):
    def cached(index):
        index.warm()
        with index.backend.store.reading() as snapshot:
            return lambda views=snapshot.contents.views: sum(v.segment._reserved for v in views)

    with Index.open(closed_index, memory="1GB") as alone:
        needed = cached(alone)()
        monkeypatch.setattr(visword.memory._process_budget(), "bytes", needed)
        with Index.open(closed_index) as first, Index.open(closed_index) as second:
            sizes = [cached(first), cached(second)]
            assert 0 < sum(size() for size in sizes) <= needed == cached(alone)()
