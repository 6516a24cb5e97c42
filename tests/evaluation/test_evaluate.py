import math
import shutil

import pytest
from PIL import Image

import visword
from tests.photos import photo
from visword import Hit, Results, plots
from visword.evaluation.marking import mark, summed
from visword.evaluation.measures import Query

ANSWERS = """query,relevant
right.jpg,shop/motorcycle_left.jpg
cat.jpg,007
cup.jpg,shop/coins.jpg
absent.jpg,
man.jpg,
blank.png,
"""


@pytest.fixture(scope="module")
def shop(photos, tmp_path_factory):
    """Five pictures, one under a key of its own, with queries that go right and wrong."""
    root = tmp_path_factory.mktemp("evaluated")
    (root / "shop").mkdir()
    for name in "motorcycle_left", "coffee", "coins", "astronaut":
        shutil.copy(photos / f"{name}.jpg", root / "shop")
    shutil.copy(photos / "chelsea.jpg", root / "gâté.jpg")
    views = {"right": "motorcycle_right", "cat": "chelsea", "cup": "coffee", "man": "astronaut"}
    for name, shown in (views | {"absent": "rocket"}).items():
        photo(shown).rotate(15).save(root / f"{name}.jpg")
    Image.new("RGB", (300, 200), "white").save(root / "blank.png")
    (root / "broken.jpg").write_bytes(b"not a picture")
    with visword.Index.create(root / "shop.db", preset="fast") as index:
        index.add(root / "shop")
        index.put("007", root / "gâté.jpg")
        yield index


def evaluated(index, text, **options):
    path = index.path.with_name("answers.csv")
    path.write_bytes(text.encode())
    return index.evaluate(path, **options)


def test_measures_and_failures(shop):
    found = evaluated(shop, ANSWERS)
    assert (found.queries, found.top1, found.matched) == (6, 2 / 3, 2 / 3)
    assert found.false_matches == 2
    failures = {failure.query.rpartition("/")[2]: failure for failure in found.failures}
    assert {name: failure.problem for name, failure in failures.items()} == {
        "cup.jpg": "false match",
        "man.jpg": "false match",
    }
    assert failures["man.jpg"].hit.key.endswith("astronaut.jpg")
    assert found.map == pytest.approx((2 + 1 / (failures["cup.jpg"].rank or math.inf)) / 3)

    captions = [axes.texts[-1].get_text() for axes in plots.failures(found, shop, count=1).axes]
    assert captions[0].startswith("false match") and captions[1].startswith("called a match")

    unverified = evaluated(shop, ANSWERS, verify=False)
    assert (unverified.top1, unverified.matched, unverified.false_matches) == (2 / 3, None, None)


def test_a_spreadsheets_file_and_other_names_for_the_answers(shop):
    text = "\ufeffQuery;Relevant;Note\r\nright.jpg;shop\\motorcycle_left.jpg;\r\n"
    found = evaluated(shop, text + "cat.jpg; ga\u0302te\u0301.jpg;its file\r\n;;\r\n")
    assert (found.queries, found.top1, found.map, found.failures) == (2, 1, 1, ())


def test_a_stored_query_does_not_find_itself(shop):
    found = evaluated(shop, "query,relevant\nshop/coins.jpg,\ngâté.jpg,\n007,\n")
    assert (found.queries, found.top1, found.false_matches, found.failures) == (3, None, 0, ())


def test_an_unreadable_query_is_a_miss(shop):
    found = evaluated(shop, "query,relevant\nbroken.jpg,007\ncat.jpg,007\n")
    assert (found.top1, found.failures[0].problem) == (0.5, "unreadable")
    assert found.failures[0].error


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("query,relevant\ncat.jpg,7", "line 2: the answer '7' is neither a key"),
        ("query,relevant\ncat.jpg,cup.jpg", "line 2: the answer 'cup.jpg' is not in the index"),
        ("query,relevant\ncat.jpg,007\nlost.jpg,", "line 3: the query 'lost.jpg' is neither"),
        ("query,relevant\ncat.jpg,007\ncat.jpg,", "line 3: 'cat.jpg' has both"),
        ("query,answer\ncat.jpg,007", "needs the columns"),
        ("query,relevant\n", "has no query"),
    ],
)
def test_answers_that_cannot_be_right_are_refused(shop, rows, message):
    with pytest.raises(visword.ManifestError, match=message):
        evaluated(shop, rows)


def test_a_folder_for_each_object(toy_index, tmp_path):
    for name in "motorcycle_left", "motorcycle_right", "coins":
        (tmp_path / "things" / name[:4]).mkdir(parents=True, exist_ok=True)
        photo(name).save(tmp_path / "things" / name[:4] / f"{name}.jpg")
    with pytest.raises(visword.ManifestError, match="not in the index"):
        toy_index.evaluate(tmp_path / "things")
    with visword.Index.create(tmp_path / "things.db", preset="fast") as index:
        index.add(tmp_path / "things")
        found = index.evaluate(tmp_path / "things")
    assert (found.queries, found.top1, found.map, found.matched) == (2, 1, 1, 1)


def ranked(*keys, matches=0):
    hits = (Hit(key, 9 - i, None, (1, 1), {}, match=i < matches) for i, key in enumerate(keys))
    return Results(tuple(hits))


def test_a_file_stands_for_any_of_its_pages_and_counts_once():
    results = ranked("book#page=2", "book", "other", "leaflet", matches=2)
    whole = mark(Query("q", frozenset({"book", "leaflet"})), results, 10)
    assert (whole.precision, whole.false_matches) == ((1 + 2 / 3) / 2, 0)
    first_page = mark(Query("q", frozenset({"book#page=1"})), results, 10)
    assert (first_page.precision, first_page.false_matches) == (1 / 2, 1)


def test_failures_come_worst_first():
    rankings = [ranked("a"), ranked("b", "a"), ranked("b", "c", "a"), ranked("b", "c", "d", "a")]
    rankings += [ranked("a", "b", matches=2), ranked("a", matches=1)]
    found = summed([mark(Query("q", frozenset("a")), each, 3) for each in rankings], True)
    assert [(failure.problem, failure.rank) for failure in found.failures] == [
        ("false match", 1),
        ("not found", None),
        ("not first", 3),
        ("not first", 2),
        ("not matched", 1),
    ]
    assert (found.top1, found.matched, found.false_matches) == (3 / 6, 2 / 6, 1)
    assert found.map == pytest.approx((3 + 1 / 2 + 1 / 3) / 6)


def test_a_sweep_agrees_with_evaluate_and_leaves_out_what_it_cannot_train(shop, caplog):
    expected = evaluated(shop, ANSWERS)
    answers = shop.path.with_name("answers.csv")
    own, small = visword.sweep(shop, answers, presets=["fast"], words=[200, 100_000])
    assert (own.words, own.trained, small.words, small.trained) == (100_000, False, 200, True)
    assert (own.top1, own.map, own.false_matches) == (expected.top1, expected.map, 2)
    assert "Left out 100,000 words" in caplog.text
    assert plots.trials([own, small]).axes[0].lines[0].get_xydata().tolist() == [[200, small.top1]]
    with pytest.raises(visword.OptionError, match="preset must be"):
        visword.sweep(shop, answers, presets=["quick"])
