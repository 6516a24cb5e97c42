"""What a batch does, which must be the same on one file and on shards."""

import functools
import itertools
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import visword
from tests import invented
from visword.cluster import ShardedIndex, merge, open_index, split
from visword.cluster.backend import ShardedBackend
from visword.vocabulary.encode import encode
from visword_storage.batch import Batch, Changed, Fill, StoredImage
from visword_storage.catalogue.entries import Entry
from visword_storage.lookups import Column
from visword_storage.postings.records import Encoded


@pytest.fixture(params=["file", "shards"])
def index(request, tmp_path, tiny_segments):
    create = functools.partial(ShardedIndex.create, shards=3)
    create = visword.Index.create if request.param == "file" else create
    with create(tmp_path / "index", vocabulary=invented.vocabulary()) as index:
        yield index
        index.check()


def image(key, number=0, columns=None, **facts):
    encoded = encode(invented.vocabulary(), invented.numbered(number))
    return StoredImage(Entry(key, (640, 480), digest=f"d{number}", **facts), encoded, columns or {})


def book(key, pages, number=0, **facts):
    later = [
        image(f"{key}#page={page}", number, {"mark": bytes([page])}, page=page, parent=key, **facts)
        for page in range(2, pages + 1)
    ]
    return [image(key, number, {"mark": b"\1"}, page=1, **facts), *later]


def renamed(key):
    return functools.partial(replace, key=key)


def marks(index):
    return index.backend.read(Column("mark"), index.keys())


def test_a_files_pictures_go_together(index):
    commit = index.backend.commit
    assert commit(Batch(images=[*book("a", 4), *book("b", 2), image("a#1")])) == Changed()
    assert commit(Batch(images=book("a", 3, 1))).replaced == 1  # file
    assert index.keys(prefix="a") == ["a", "a#1", "a#page=2", "a#page=3"]
    index.update("a", {"shelf": 7})
    assert index.keys(where={"shelf": 7}) == ["a", "a#page=2", "a#page=3"]

    assert commit(Batch(edits={"a": renamed("b"), "b": renamed("a")})).edited == 5
    assert index.keys(where={"shelf": 7}) == ["b", "b#page=2", "b#page=3"]
    assert (index.get("b#page=3").parent, index.get("b#page=3").page) == ("b", 3)
    assert index.backend.dropped() == []
    assert index.remove("b") == 3
    assert marks(index) == {"a": b"\1", "a#1": None, "a#page=2": b"\2"}


def test_a_key_that_looks_like_a_page_stands_once(index):
    for name in "abcdef":
        index.backend.commit(Batch(images=book(name, 2)))
        assert index.backend.commit(Batch(images=[image(f"{name}#page=2", 5)])).replaced == 1
        index.remove(name)
    assert len(index) == 6
    assert {entry.digest for entry in index.entries()} == {"d5"}


def test_a_taken_key_changes_nothing(index):
    index.backend.commit(Batch(images=[image("a"), image("b"), image("c")]))
    with pytest.raises(visword.IndexBusyError, match="'b'"):
        index.backend.commit(Batch(remove=["c"], edits={"a": renamed("b")}))
    assert index.keys() == ["a", "b", "c"]


def test_a_replacement_can_keep_the_latest_metadata(index):
    index.backend.commit(Batch(images=book("a", 2)))
    longer = [replace(page, keeps_metadata=True) for page in book("a", 3, 1)]
    index.update("a", {"late": True})
    index.backend.commit(Batch(images=longer))
    assert [entry.metadata for entry in index.entries()] == [{"late": True}] * 3


def test_a_fill_reaches_only_the_picture_that_it_was_made_for(index):
    index.backend.commit(Batch(images=[image("a", 1), image("b", 2, {"mark": b"old"})]))
    fills = {key: Fill("d1", {"mark": b"new"}) for key in "abc"}
    index.backend.commit(Batch(fills=fills))
    assert marks(index) == {"a": b"new", "b": b"old"}


def test_dropped_entries_are_kept_until_forgotten(index):
    for number in (1, 2):
        index.backend.commit(Batch(images=[image("a", number, metadata={"n": number})]))
        assert index.backend.commit(Batch(drop=["a", "absent"])).removed == 1
    first, second = sorted(index.backend.dropped(), key=lambda entry: entry.digest)
    assert (len(index), first.metadata, second.metadata) == (0, {"n": 1}, {"n": 2})
    index.backend.commit(Batch(forget=[first]))
    assert index.backend.dropped() == [second]


@pytest.mark.parametrize("others", [0, 9])
def test_pictures_with_no_features_are_stored(index, others):
    plain = [StoredImage(Entry(f"plain{n}", (9, 9)), Encoded.empty()) for n in range(20)]
    for some in (plain[:1], plain[1:], [image(f"k{n}", n) for n in range(others)], plain[:12]):
        index.backend.commit(Batch(images=some))
        index.check()
    index.remove("plain3")
    index.compact()
    assert len(index) == len(index.vectors().keys) == 19 + others
    assert len(index.search_key("plain0")) == 0
    for scoring in ("signature", "tfidf"):
        scores = invented.scores(index, invented.numbered(1), scoring)
        assert bool(scores) == bool(others)
        assert all(key.startswith("k") and 0 < score < 2 for key, score in scores.items())


def test_copies_hold_everything(index, tmp_path, monkeypatch):
    monkeypatch.setattr("visword.cluster.growing.IMAGES_AT_ONCE", 2)
    books = [page for number, key in enumerate("abcdefg") for page in book(key, 3, number)]
    index.backend.commit(Batch(images=books))
    index.backend.commit(Batch(drop=["g"]))
    index.backup(tmp_path / "backup")
    split(index, tmp_path / "split", 2)
    with open_index(tmp_path / "split") as shards:
        assert shards.grow(5) % 3 == 0
    merge(tmp_path / "merged", tmp_path / "split")
    for name in ("backup", "split", "merged"):
        with open_index(tmp_path / name) as copy:
            copy.check()
            assert list(copy.entries()) == list(index.entries())
            assert marks(copy) == marks(index)
            assert len(copy.backend.dropped()) == 3


def test_a_crash_amid_a_swap_on_shards_loses_no_label(tmp_path, monkeypatch):
    class Crash(Exception):
        pass

    keys = list("abcdef")
    edits = {key: renamed(keys[place - 1]) for place, key in enumerate(keys)}
    for step in itertools.count():
        path = tmp_path / str(step)
        with ShardedIndex.create(path, shards=3, vocabulary=invented.vocabulary()) as index:
            images = [image(key, n, metadata={"n": n}) for n, key in enumerate(keys)]
            index.backend.commit(Batch(images=images))
            steps = itertools.count()

            def failing(layout, batch, step=step, steps=steps, backend=index.backend):
                if next(steps) == step:
                    ShardedBackend.commit_under(backend, layout, Batch(images=batch.images[:2]))
                    raise Crash
                ShardedBackend.commit_under(backend, layout, batch)

            monkeypatch.setattr(index.backend, "commit_under", failing)
            try:
                index.backend.commit(Batch(edits=edits))
            except Crash:
                kept = [*index.entries(), *index.backend.dropped()]
                assert {(e.digest, e.metadata["n"]) for e in kept} == {
                    (f"d{n}", n) for n in range(6)
                }
            else:
                assert [entry.metadata["n"] for entry in index.entries()] == [1, 2, 3, 4, 5, 0]
                break


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE mark SET data = (SELECT data FROM other WHERE other.id = mark.id) WHERE id = 0",
        "DELETE FROM later_pictures",
        "UPDATE dropped SET key = x'7a'",
    ],
)
def test_check_finds_damage(tmp_path, damage):
    with visword.Index.create(tmp_path / "a.db", vocabulary=invented.vocabulary()) as index:
        index.backend.commit(Batch(images=[*book("a", 2), image("b")]))
        index.backend.commit(Batch(drop=["b"], fills={"a": Fill("d0", {"other": b"\1"})}))
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection, connection:
        connection.execute(damage)
    with visword.Index.open(tmp_path / "a.db") as index, pytest.raises(visword.IndexDamagedError):
        index.check()
