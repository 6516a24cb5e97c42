"""What Python programmers expect of any library."""

import io
import multiprocessing
import os
import subprocess
import sys
from typing import get_args

import pytest

import visword
from tests import invented
from visword import SearchOptions, choices
from visword.features.registry import MODULES
from visword.presets import PRESETS
from visword.recognition.comparison import METRICS
from visword.vocabulary.train import METHODS


class Stream(io.RawIOBase):
    """Like an upload or a response: it can be read once, and cannot seek."""

    def __init__(self, path):
        self.readinto = io.BytesIO(path.read_bytes()).readinto


@pytest.mark.parametrize("opened", [lambda path: path.open("rb"), Stream], ids=["file", "stream"])
def test_file_objects_are_images(opened, photos, tmp_path):
    coins, cat = photos / "coins.jpg", photos / "chelsea.jpg"

    def each(*paths):
        for path in paths:
            with opened(path) as file:  # closed by the time that a worker would read it
                yield file

    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        assert index.put_many(zip(["coins", "cat"], each(coins, cat), strict=True)).added == 2
        assert [found[0].key for found in index.search_many(each(cat, coins))] == ["cat", "coins"]
        for file in each(cat):
            assert [found[0].key for found in index.search_many(file)] == ["cat"]
        for file in each(cat):
            assert index.search(file, mirror=True, detail=True)[0].key == "cat"
        for file in each(cat):
            assert index.explain(file, "cat").hit.match
        for file in each(cat):
            assert len(index.extract(file)) == len(index.extract(cat))
        for file in each(cat):
            index.put("small", file, thumbnail=True)
        assert index.thumbnail("small")
        assert index.get("small").digest == index.get("cat").digest
    with opened(cat) as first, opened(cat) as second:
        assert visword.compare(first, second, mirror=True).copy
    assert len(visword.Vocabulary.train(each(coins, cat), 16)) == 16


def test_a_file_opened_as_text_is_reported(toy_index, photos):
    with (photos / "coins.jpg").open() as file:
        (skipped,) = toy_index.put_many([("coins", file)]).skipped
    assert (skipped.key, '"rb"' in skipped.reason) == ("coins", True)


def test_progress_counts_a_calls_own_items(folder, tmp_path, capsys):
    def counts(call, *arguments):
        heard = []
        result = call(*arguments, progress=lambda done, total: heard.append((done, total)))
        if hasattr(result, "__next__"):
            list(result)
        return heard

    one_by_one = [(1, 4), (2, 4), (3, 4), (4, 4)]
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        assert counts(index.add, folder) == one_by_one
        assert counts(index.add, folder) == one_by_one
        assert counts(index.search_many, folder) == one_by_one
        assert counts(index.rebuild, tmp_path / "new.db") == one_by_one
        for call in index.pairs, index.check:
            assert counts(call)[-1] == (4, 4)
        assert (4, 4) in counts(index.duplicates)  # in one of its stages
        items = ((path.name, path) for path in sorted(folder.glob("*.jpg")))
        assert counts(index.put_many, items) == [(1, None), (2, None), (3, None)]
        with pytest.raises(visword.OptionError, match="progress must be"):
            index.add(folder, progress="yes")
    assert capsys.readouterr() == ("", "")


def test_progress_stops_a_job_by_raising(toy_index):
    def stop(done, total):
        if done >= 3:
            raise InterruptedError

    items = [(str(number), invented.numbered(number)) for number in range(200)]
    with pytest.raises(InterruptedError):
        toy_index.put_many(items, progress=stop)
    assert len(toy_index) <= 3
    assert toy_index.put_many(items).skipped == ()
    with pytest.raises(InterruptedError):
        list(toy_index.pairs(progress=stop))
    toy_index.check()


def test_whole_options_can_be_passed_and_changed(toy_index):
    toy_index.put_many((str(n), invented.numbered(n), {"lot": n % 2}) for n in range(30))
    query, arguments = invented.numbered(1), {"verify": False, "where": {"lot": 1}}
    options, expected = SearchOptions(k=3, **arguments), toy_index.search(query, 3, **arguments)
    assert len(expected) == 3
    assert toy_index.search(query, options) == toy_index.search(query, options=options) == expected
    assert toy_index.search_many([query], options=options) == [expected]
    assert len(toy_index.search_key("1", 2, options=options)) == 2
    assert toy_index.search(query, options=options, where={"lot": 0})[0].metadata == {"lot": 0}
    with pytest.raises(visword.OptionError, match="must be a SearchOptions"):
        toy_index.search(query, options=arguments)


def test_the_literals_name_every_choice():
    literals = choices.Preset, choices.FeatureKind, choices.Clustering, choices.Metric
    tables = PRESETS, MODULES, METHODS, METRICS
    assert [set(get_args(literal)) for literal in literals] == list(map(set, tables))


def add_and_search(path, folder):
    with visword.Index.create(path, preset="fast") as index:
        return index.add(folder).added, [len(each.matches) for each in index.search_many(folder)]


def test_a_daemonic_process_adds_and_searches(folder, tmp_path):
    with multiprocessing.get_context("spawn").Pool(1) as daemons:
        found = daemons.apply_async(add_and_search, (tmp_path / "index.db", folder))
        assert found.get(300) == (4, [1, 1, 1, 1])


TRAIN_FORK_TRAIN = """
import os, signal
import numpy as np
import visword

random = np.random.default_rng(0)
points, descriptors = random.uniform(1, 99, (4000, 4)), random.normal(size=(4000, 48))
features = [visword.Features(points, descriptors, (100, 100))]
first = visword.Vocabulary.train(features, 100, features="custom")
if os.fork() == 0:
    signal.alarm(60)
    again = visword.Vocabulary.train(features, 100, features="custom")
    print(again.to_bytes() == first.to_bytes(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")
def test_training_works_after_a_fork():
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    command = [sys.executable, "-c", TRAIN_FORK_TRAIN]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.stdout == "True\n", done.stderr
