import json
import os
import shutil
from dataclasses import fields
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from tests.photos import photo
from visword import Index, SearchOptions
from visword.cli.demo_photos import PRINT_CORNERS


def names(line):
    return [Path(hit["key"]).name for hit in line["hits"]]


@pytest.mark.parametrize(
    ("typed", "options"),
    [
        ("", {}),
        ("-k 2 --scoring tfidf --no-verify", {"k": 2, "scoring": "tfidf", "verify": False}),
        ("--region 100,50,400,300 --expand", {"region": (100, 50, 400, 300), "expand": True}),
        ("--prefix sku- --group-by item --memory 1MB", {"prefix": "sku-", "group_by": "item"}),
    ],
)
def test_json_is_what_python_gives(cli, indexed, query, typed, options):
    with Index.open(indexed) as index:
        expected = json.loads(json.dumps(index.search(query, **options).to_dict()))
    assert expected["hits"]
    assert cli("search", indexed, query, "--json", *typed.split()).json == expected


def test_every_search_option_is_offered(cli):
    offered = cli("search", "--help").out
    for option in fields(SearchOptions):
        assert not option.init or f"--{option.name.replace('_', '-')} " in offered


def test_the_table_gives_verdicts_and_whole_keys(cli, indexed, query, photos):
    header, *rows = cli("search", indexed, query, "-k", 5).out.splitlines()
    assert header.split()[:4] == ["#", "verdict", "score", "inliers"]
    assert rows[0].split()[1] == "match"
    assert '"sku": "007"' in rows[0]
    assert str(photos / "motorcycle_left.jpg") in rows[3]  # only it has a sketch to differ in
    assert "no match" in rows[4]
    assert "verdict" not in cli("search", indexed, query, "--no-verify").out


def test_many_queries_keep_their_order_and_one_failure_is_partial(cli, indexed, album):
    partly = cli("search", indexed, "missing.jpg", album, "--key", "sku-1", "--key", "x", "--json")
    queries = [Path(line["query"]).name for line in partly.lines]
    assert queries == ["missing.jpg", "camera.jpg", "coins.jpg", "sku-1", "x"]
    assert ["error" in line for line in partly.lines] == [True, False, False, False, True]
    assert [names(line)[0] for line in partly.lines[1:3]] == queries[1:3]
    assert partly.status == 3


def test_a_key_may_be_typed_as_a_path(cli, indexed, photos):
    typed = os.path.relpath(photos / "motorcycle_left.jpg")
    found = cli("search", indexed, "--key", typed, "-k", 3, "--json").json
    assert names(found) == ["sku-1", "sku-2", "sku-3"]


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        (["sku=007"], "1"),
        (["sku=7"], "2"),
        (["sku=a=b"], "3"),
        (["seller=7"], "12"),
        (["seller!=7"], "3"),
        (["year >= 1900"], "13"),
        (["year>=1900", "year<2000"], "1"),
        (["sku>=a"], "3"),
        (['{"seller": {"in": [8, 9]}}'], "3"),
        (['{"seller": 7}', "year<=900"], "2"),
    ],
)
def test_where(cli, indexed, photos, tests, expected):
    where = [word for test in tests for word in ("--where", test)]
    stored = photos / "motorcycle_left.jpg"
    found = cli("search", indexed, "--key", stored, "--prefix", "sku", "--json", *where).json
    assert names(found) == [f"sku-{digit}" for digit in expected]


@pytest.mark.parametrize(
    ("typed", "status", "cause"),
    [
        ("--where year", 2, "needs quotes"),
        ("--where year=>1900", 2, "expected a test"),
        ("--where {year", 2, "not JSON"),
        ("--where a=1 --where a=2", 2, "tested twice"),
        ('--where {"a":{"like":1}}', 1, "like"),
        ("--region 1,2,3", 2, "X,Y,WIDTH,HEIGHT"),
        ("--region 0,0,9000,10", 1, "outside the picture"),
        ("-k 0", 1, "at least 1"),
        ("--scoring bm25", 1, "signature, tfidf"),
        ("--memory lots", 1, "2GB"),
        ("--no-verify --expand", 1, "expand needs verify"),
    ],
)
def test_a_bad_option_is_named(cli, indexed, query, typed, status, cause):
    failed = cli("search", indexed, query, *typed.split())
    assert (failed.status, failed.out) == (status, "")
    assert cause in failed.err


def test_other_mistakes_are_named(cli, indexed, query):
    Image.new("L", (64, 64)).save("blank.png")
    os.mkdir("empty")
    for arguments, cause in [
        (("search", query, indexed), "the index comes first"),
        (("search", "missing.db", query), "does not exist"),
        (("search", indexed, "blank.png"), "no features"),
        (("search", indexed, "empty"), "found no image"),
        (("compare", query, "missing.jpg"), "missing.jpg"),
        (("compare", "blank.png", query), "no features"),
    ]:
        failed = cli(*arguments)
        assert (failed.status, failed.out) == (1, "")
        assert cause in failed.err
    assert sorted(os.listdir()) == ["blank.png", "empty"]


def test_compare_and_mirror(cli, indexed, photos):
    ImageOps.mirror(photo("astronaut")).save("flipped.jpg")
    assert "mirrored copy" in cli("search", indexed, "flipped.jpg", "--mirror", "-k", 1).out
    table = cli("compare", "flipped.jpg", photos / "astronaut.jpg", "--mirror").out
    assert "mirrored copy" in table
    assert "other in query" in table
    unrelated = cli("compare", "flipped.jpg", photos / "coins.jpg", "--json")
    assert (unrelated.status, unrelated.json["match"]) == (0, False)


def test_colmap_imports_the_pairs(cli, album):
    pycolmap = pytest.importorskip("pycolmap")
    (album / "été").mkdir()
    for name in "motorcycle_left", "motorcycle_right":
        photo(name).reduce(2).save(album / "été" / f"{name}.jpg")
    cli("add", "new.db", album)
    assert cli("pairs", "new.db", "-k", 1, "--root", "album", "-o", "pairs.txt").out == ""
    text = Path("pairs.txt").read_text("utf-8")
    listed = {frozenset(line.split()) for line in text.splitlines()}
    assert {"été/motorcycle_left.jpg", "été/motorcycle_right.jpg"} in listed
    assert cli("pairs", "new.db", "-k", 1).out == text
    assert set(map(frozenset, cli("pairs", "new.db", "-k", 1, "--json").lines)) == listed
    assert "exists already" in cli("pairs", "new.db", "-o", "pairs.txt").err

    extraction = pycolmap.FeatureExtractionOptions(max_image_size=256)
    pycolmap.extract_features("colmap.db", album, extraction_options=extraction)
    pairing = pycolmap.ImportedPairingOptions(match_list_path="pairs.txt")
    pycolmap.match_image_pairs("colmap.db", pairing_options=pairing)
    with pycolmap.Database.open("colmap.db") as database:
        ids = {image.name: image.image_id for image in database.read_all_images()}
        assert database.num_matched_image_pairs() == len(listed)
        assert all(database.exists_matches(*map(ids.get, pair)) for pair in listed)


def test_pairs_refuses_a_name_with_a_space_and_writes_nothing(cli, album):
    shutil.move(album / "coins.jpg", album / "old coins.jpg")
    cli("add", "new.db", album)
    assert "old coins.jpg" in cli("pairs", "new.db", "-o", "pairs.txt").err
    assert sorted(os.listdir()) == ["album", "new.db"]


def test_the_demo_finds_and_places_what_it_should(cli):
    second_view, phone, absent = cli("demo", "kept", "--json").lines
    assert (names(second_view)[0], names(phone)[0]) == ("motorcycle_left.jpg", "astronaut.jpg")
    matches = [sum(hit["match"] for hit in line["hits"]) for line in (second_view, phone, absent)]
    assert matches == [1, 1, 0]
    for found, true in zip(phone["hits"][0]["query_outline"], PRINT_CORNERS, strict=True):
        assert found == pytest.approx(true, abs=10)
    assert cli("info", "kept/photos.db", "--json").json["images"] == 12
    assert "not empty" in cli("demo", "kept").err


def test_the_demo_leaves_nothing_behind(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    told = cli("demo").out
    assert "match: astronaut.jpg" in told
    assert "corners" in told
    assert os.listdir() == []


def test_plots_are_written(cli, indexed, query, photos):
    with Index.open(indexed) as index:
        word = index.explain(query, "sku-1").words[0].word
    for number, arguments in enumerate(
        [
            ("results", indexed, query, "-k", 2),
            ("matches", query, photos / "motorcycle_left.jpg"),
            ("matches", query, "sku-1", "--index", indexed),
            ("keypoints", query),
            ("word", indexed, word),
            ("words", indexed, query, "--count", 2),
        ]
    ):
        assert cli("plot", *arguments, "-o", f"{number}.jpg").status == 0
        with Image.open(f"{number}.jpg") as picture:
            assert picture.entropy() > 3
    assert "exists already" in cli("plot", "keypoints", query, "-o", "0.jpg").err
    assert ".png" in cli("plot", "keypoints", query, "-o", "picture.doc").err
    assert "'x'" in cli("plot", "words", indexed, query, "x", "-o", "words.png").err


def test_only_matches_or_only_the_queries_without_one(cli, indexed, query):
    Image.effect_mandelbrot((400, 300), (-0.8, 0, -0.6, 0.2), 200).save("new.png")
    queries = [query, "new.png", "missing.jpg"]
    (line,) = cli("search", indexed, *queries, "--matches", "--json").lines
    assert sorted(names(line)) == ["motorcycle_left.jpg", "sku-1", "sku-2", "sku-3"]
    new = cli("search", indexed, *queries, "--unmatched")
    assert (new.out, new.status) == (f"{Path('new.png').resolve()}\n", 3)

    statuses = [cli("search", indexed, each, "--require-match").status for each in queries]
    assert statuses == [0, 4, 1]
    assert cli("search", indexed, query, "--unmatched", "--no-verify").status == 2


def test_the_table_places_several_things_in_the_query(cli, indexed, photos):
    shelf = Image.new("RGB", (1112, 512))
    shelf.paste(photo("astronaut"))
    shelf.paste(photo("coffee"), (512, 50))
    shelf.save("shelf.png")
    header, *rows = cli("search", indexed, "shelf.png", "--matches").out.splitlines()
    cells = [row[header.index("in query") :].split() for row in rows]
    boxes = {Path(key).stem: json.loads(f"[{box}]") for box, key in cells}
    assert boxes == {
        "astronaut": pytest.approx([0, 0, 512, 512], abs=4),
        "coffee": pytest.approx([512, 50, 600, 400], abs=4),
    }
    assert "in query" not in cli("search", indexed, photos / "coffee.jpg").out
