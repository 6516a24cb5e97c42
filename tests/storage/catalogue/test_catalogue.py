import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import visword
from tests import invented
from visword import memory
from visword_storage.catalogue import fields
from visword_storage.catalogue.filters import Filter
from visword_storage.file.database import driver

ODD_KEYS = ["a'; DROP TABLE images;--", "100%_?", "猫\n", "nul\0", "caf\udce9.jpg", "[bold]x"]
STOCK = {
    "a": {"brand": "acme", "year": 1890, "seller": 7, "tags": ["red", "old"]},
    "b": {"brand": "acme", "year": "1950", "seller": "8", "sku": "007", "id": 2**60},
    "c": {"brand": "bolt", "year": 2001.5, "sku": "7", "new": True, "id": 2**60 + 1},
    "d": {'a"b.$': None},
}


@pytest.fixture
def stocked(toy_index):
    toy_index.put_many((key, invented.numbered(1), values) for key, values in STOCK.items())
    return toy_index


def test_put_get_update_remove(toy_index):
    toy_index.put("sku", invented.numbered(1), {"price": np.int64(3)})
    assert toy_index.get("sku") == visword.Entry("sku", (640, 480), None, {"price": 3})
    toy_index.update("sku", {"colour": "red"})
    assert toy_index.keys(where={"colour": "red"}) == ["sku"]
    assert toy_index.keys(where={"price": 3}) == []
    assert (toy_index.remove(["sku", "sku", "other"]), "sku" in toy_index) == (1, False)
    for call in (toy_index.get, toy_index.search_key, lambda key: toy_index.update(key, {})):
        with pytest.raises(visword.UnknownKeyError, match="sku"):
            call("sku")


def test_keys_stay_text(toy_index):
    toy_index.put_many((key, invented.numbered(1)) for key in ODD_KEYS)
    assert toy_index.keys() == sorted(ODD_KEYS)
    assert [toy_index.keys(prefix=prefix) for prefix in ("100%", "1_", "%")] == [["100%_?"], [], []]
    assert toy_index.remove(ODD_KEYS) == len(ODD_KEYS)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"brand": "acme"}, "ab"),
        ({"brand": "acme", "seller": {"ne": 7}}, "b"),
        ({"seller": {"ne": 7}}, "bcd"),
        ({"year": {"gte": 1900}}, "bc"),
        ({"year": {"gt": 1890, "lte": 1950}}, "b"),
        ({"brand": {"in": ["bolt", 3]}}, "c"),
        ({"brand": {"in": []}}, ""),
        ({"seller": {"in": list(range(8, 500))}}, "b"),
        ({"brand": {"lt": "b"}}, "ab"),
        ({"sku": "007"}, "b"),
        ({"tags": "old"}, "a"),
        ({"new": True}, "c"),
        ({"id": 2**60}, "b"),
        ({'a"b.$': None}, "d"),
        ({"brand": "' OR 1=1 --"}, ""),
    ],
)
def test_where(stocked, where, expected):
    assert stocked.keys(where=where) == list(expected)
    assert [hit.key for hit in stocked.search(invented.numbered(1), where=where)] == list(expected)
    assert stocked.remove(where=where) == len(expected)


@pytest.mark.parametrize("most_tested", [0, 8192])
def test_filters_apply_before_the_cut(toy_index, monkeypatch, most_tested):
    monkeypatch.setattr("visword.search.file_part.MOST_TESTED_ONE_BY_ONE", most_tested)
    toy_index.put_many((f"{n % 2}/{n}", invented.numbered(n), {"lot": n % 50}) for n in range(400))
    query = invented.features(np.random.default_rng(0), 30)
    ranking = toy_index.search(query, 400, verify=False)
    expected = [hit for hit in ranking if hit.metadata["lot"] == 7][:3]
    assert len(expected) == 3
    assert list(toy_index.search(query, 3, verify=False, where={"lot": 7}, prefix="1/")) == expected
    assert not toy_index.search(query, where={"lot": 7}, prefix="0/")


def test_group_by_gives_the_best_of_each_group(toy_index):
    items = [(f"same{n}", invented.numbered(1), {"item": "x"}) for n in range(150)]
    toy_index.put_many(
        items + [(f"k{n}", invented.numbered(n), {"item": n % 4}) for n in range(40)]
    )
    for verify in (True, False):
        hits = toy_index.search(invented.numbered(1), 5, group_by="item", verify=verify)
        assert {hit.metadata["item"] for hit in hits} == {"x", 0, 1, 2, 3}


@pytest.mark.parametrize(
    "options",
    [
        {"k": 0},
        {"k": 1.5},
        {"scoring": "bm25"},
        {"expand": True, "verify": False},
        {"region": (600, 0, 100, 100)},
        {"where": {"year": {"between": 1}}},
        {"where": {"year": [1, 2]}},
        {"where": "brand"},
        {"prefix": 7},
    ],
)
def test_bad_options_are_named(stocked, options):
    with pytest.raises(visword.OptionError, match=next(iter(options))):
        stocked.search(invented.numbered(1), **options)


@pytest.mark.parametrize(
    "options", [{}, {"where": {}}, {"prefix": ""}, {"keys": "a", "prefix": "a"}]
)
def test_remove_never_means_everything(stocked, options):
    with pytest.raises(visword.OptionError):
        stocked.remove(**options)
    assert len(stocked) == len(STOCK)


def test_errors_and_results_cross_processes(stocked):
    results = stocked.search(invented.numbered(1))
    assert pickle.loads(pickle.dumps(results)) == results
    assert pickle.loads(pickle.dumps(visword.UnknownKeyError("a"))).key == "a"


def test_info_loads_no_numba(stocked):
    code = "import sys, visword; print(visword.Index.open(sys.argv[1]).info().images, 'numba' in sys.modules)"  # noqa: E501
    assert subprocess.check_output([sys.executable, "-c", code, stocked.path]) == b"4 False\n"


def test_memory_budgets(tmp_path):
    assert [memory.budget(size) for size in ("2GB", "1.5 KiB", 7)] == [2 * 10**9, 1536, 7]
    with pytest.raises(visword.OptionError):
        memory.budget("lots")
    for name, text in {
        "proc/self/cgroup": "0::/pod/app\n",
        "sys/fs/cgroup/pod/app/memory.max": "max\n",
        "sys/fs/cgroup/pod/memory.max": "123456\n",
    }.items():
        os.makedirs((tmp_path / name).parent, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.machine_bytes(tmp_path) == 123456


def test_group_by_with_few_values_stops_growing(toy_index, monkeypatch):
    monkeypatch.setattr("visword.search.procedure.MOST_GROWTH", 20)
    toy_index.put_many((f"a{n}", invented.numbered(1), {"item": 0}) for n in range(40))
    toy_index.put("z", invented.numbered(1), {"item": 1})
    for k, groups in ((2, 1), (25, 2)):
        hits = toy_index.search(invented.numbered(1), k, group_by="item", verify=False)
        assert len(hits) == groups


@pytest.mark.parametrize(
    "chosen",
    [{"prefix": "k19"}, {"where": {"year": {"in": [1, 2, "3"]}}}]
    + [{"where": {"year": {test: bound}}} for test, bound in [("gte", 5), ("lt", "9"), ("ne", 3)]],
)
def test_a_filter_on_a_few_images_costs_the_same_in_any_collection(chosen, tmp_path, monkeypatch):
    monkeypatch.setattr("visword_storage.catalogue.filters.NARROW", 20)
    matching, steps = Filter.parse(chosen.get("where"), chosen.get("prefix")), []
    with visword.Index.create(tmp_path / "index.db", vocabulary=invented.vocabulary()) as index:
        image = invented.numbered(0)
        index.put_many((f"k{n:04}", image, {"year": n}) for n in range(2000))
        with index.backend.store.reading() as snapshot:
            driver(snapshot.connection).set_progress_handler(lambda: steps.append(1), 1)
            assert len(matching.page(snapshot.connection, None, 3)) == 3
            matching.ids(snapshot.connection, [1950, 1960, 1970])
    assert len(steps) < 3000  # SQLite's instructions; a scan takes several for each image


@pytest.mark.parametrize(
    "where",
    [{"year": {"gte": 1000, "lt": 1003}}, {"kind": "a", "year": {"in": [1000, 1001, 1999]}}],
)
def test_a_narrow_filter_costs_what_it_selects(where, toy_index, monkeypatch):
    monkeypatch.setattr("visword_storage.catalogue.filters.NARROW", 20)
    matching, steps, image = Filter.parse(where, "k"), [], invented.numbered(0)
    toy_index.put_many((f"k{n:04}", image, {"year": n, "kind": "a"}) for n in range(2000))
    with toy_index.backend.store.reading() as snapshot:
        connection = snapshot.connection
        driver(connection).set_progress_handler(lambda: steps.append(1), 1)
        assert len(matching.ids(connection)) == len(matching.page(connection, "k0", 64)) == 3
        assert fields.irregular_texts(connection, "year") == []
    assert len(steps) < 3000


def test_a_bad_timeout_leaves_no_file(tmp_path):
    with pytest.raises(visword.OptionError, match="timeout"):
        visword.Index.create(tmp_path / "index.db", timeout=-1)
    assert not list(tmp_path.iterdir())
