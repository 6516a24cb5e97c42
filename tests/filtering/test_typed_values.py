import datetime

import pytest

import visword
from tests import invented
from visword.cli.where import parse_where
from visword.cluster import ShardedIndex

COLUMNS = {
    "n": [5, "5.0", "5", "005", "5e0", 50],
    "eu": ["12,50", "9,5", "1.299", "1.299,00 €", "7", "1,250"],
    "us": ["12.50", "$9.50", "1,299", "1,299.00", "-3", "1.250"],
    "doubt": ["950", "1,299", "01/02/2024", "03/04/2024"],
    "day": ["31/01/2024", "01/02/2024", "2024-02-01 23:30", "2024:02:02 08:00:00", "Mar 3, 2023"],
    "usday": ["01/31/2024", "02/01/2024 1:30 PM", "1.2.2024", "unknown", "45322"],
    "size": ["12", "12 cm", [1, 99]],
}


@pytest.fixture(scope="module", params=["file", "shards"])
def index(request, tmp_path_factory):
    path, vocabulary = tmp_path_factory.mktemp("typed") / "index", invented.vocabulary()
    if request.param == "file":
        index = visword.Index.create(path, vocabulary=vocabulary)
    else:
        index = ShardedIndex.create(path, shards=3, vocabulary=vocabulary)
    with index:
        for n, key in enumerate("abcdef"):
            row = {name: values[n] for name, values in COLUMNS.items() if n < len(values)}
            index.put(key, invented.numbered(1), row)
        yield index


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ("n=5", "abc"),
        ("n=5.00", "abc"),
        ("n=005", "d"),
        ("n!=5", "def"),
        ("eu>10", "acd"),
        ("eu=12.5", "a"),
        ("eu=1299", "cd"),
        ("eu<1,3", "f"),
        ("eu>=9,5;eu<1.000,0", "ab"),
        ("us>10", "acd"),
        ("us=1,299", "cd"),
        ("us<2", "ef"),
        ("doubt>1", "ab"),
        ("doubt=01/02/2024", "c"),
        ("doubt>2023-12-31;doubt<2024-06-01", "cd"),
        ("day=2024-02-01", "bc"),
        ("day=1/2/2024", "bc"),
        ("day<=2024-02-01", "abce"),
        ("day>1 Feb 2024", "d"),
        ("day>=2024-02-01T23:00", "cd"),
        ("day!=2024-02-01", "adef"),
        ("usday=2024-02-01", "bc"),
        ("usday>2024-01-31", "bc"),
        ("size>10;size<20", "a"),
    ],
)
@pytest.mark.parametrize("narrow", [1, 100])
def test_values_are_read_as_typed(index, monkeypatch, tests, expected, narrow):
    monkeypatch.setattr("visword_storage.catalogue.filters.NARROW", narrow)
    monkeypatch.setattr("visword.search.file_part.MOST_TESTED_ONE_BY_ONE", 0)
    where = parse_where(tests.split(";"))
    assert index.keys(where=where) == list(expected)
    assert [hit.key for hit in index.search(invented.numbered(1), where=where)] == list(expected)


def test_python_takes_numbers_and_dates(index):
    assert index.keys(where={"eu": {"in": [12.5, "7"]}}) == ["a", "e"]
    assert index.keys(where={"day": {"gte": datetime.date(2024, 2, 1)}}) == ["b", "c", "d"]
    assert index.keys(where={"n": "5"}) == ["a", "c"]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("doubt>10", "'1,299' may be 1299 with a decimal point or 1.299 with a decimal comma"),
        ("doubt>2024-01-15", "'01/02/2024' may be 2024-02-01 with the day first or 2024-01-02"),
        ("doubt>05/06/2020", "'05/06/2020' may be .* write it as YYYY-MM-DD"),
    ],
)
def test_what_is_ambiguous_is_named(index, test, message):
    with pytest.raises(visword.OptionError, match=message):
        index.remove(where=parse_where([test]))


def test_values_that_cannot_be_compared_are_named(index, caplog):
    assert index.keys(where={"size": {"gt": 50}}) == ["c"]
    assert "such as '12 cm'" in caplog.text
