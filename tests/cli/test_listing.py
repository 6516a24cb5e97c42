import csv
import io
import os
import sqlite3
from contextlib import closing

import pytest

from visword import Index

ODD = [
    "007",
    "=1+1",
    "-x",
    "@a",
    "'tis",
    " padded ",
    'a"b,c;d',
    "a\r\nb",
    "猫",
    "true",
    "null",
    "1e3",
]
ODD += ["[1]", '"q"', "{", "path", "2024-01-02", "nul\0"]


@pytest.fixture
def shop(album, tmp_path):
    with Index.create(tmp_path / "shop.db", preset="fast") as index:
        odd_file = (album / "camera.jpg").rename(album / os.fsdecode(b"caf\xe9 .jpg"))
        index.add(odd_file)
        values = [7, -1.5, 1e100, True, None, "", ["a", 1], {"a": {}}, "plain"]
        for place, key in enumerate([*ODD, "caf\udce9"]):
            metadata = {"text": ODD[place - 1], "value": values[place % 9], ODD[place - 2]: 1}
            index.put(key, album / "coins.jpg", metadata | {"Key": "k", "": "unnamed"})
    return tmp_path / "shop.db"


def test_a_list_reads_back_as_a_manifest(cli, shop, tmp_path):
    for form in ("csv", "json"):
        text = cli("list", shop, f"--{form}").out
        (tmp_path / f"list.{form}").write_text(text, newline="")
        assert cli("create", f"{form}.db", "--preset", "fast").status == 0
        assert cli("add", f"{form}.db", "--manifest", f"list.{form}").status == 0
        assert cli("list", f"{form}.db", "--json").lines == cli("list", shop, "--json").lines
    rows = list(csv.reader(io.StringIO(cli("list", shop, "--csv").out)))
    risky = {cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@", "0"))}
    assert risky == {"-1.5"}


def test_list_filters_and_the_view_shows_the_same(cli, db):
    lines = cli("list", db, "--where", "seller=7").out.splitlines()
    assert [line.split()[0] for line in lines] == ["key", "sku-1", "sku-2"]
    assert "the nearest is 'seller'" in cli("list", db, "--where", "Seller=7").err
    with closing(sqlite3.connect(db)) as other_tool:
        query = "SELECT key, source, width, json_extract(metadata, '$.sku') FROM entries ORDER BY 1"
        rows = other_tool.execute(query).fetchall()
    entries = cli("list", db, "--json").lines
    assert rows == [
        (e["key"], e["source"], e["size"][0], e["metadata"].get("sku")) for e in entries
    ]


def test_create_never_overwrites(cli):
    assert cli("create", "new.db", "--json").json["images"] == 0
    assert cli("create", "new.db").status == 1


def test_a_manifests_columns_can_be_named(cli, album, tmp_path):
    (tmp_path / "shop.csv").write_text("SKU;Image URL;key\n17;album/coins.jpg;brass\n")
    refused = cli("add", "shop.db", "--manifest", "shop.csv")
    assert "SKU;Image URL" in refused.err and "--path-column" in refused.err
    columns = ["--path-column", "Image URL", "--key-column", "sku"]
    assert cli("add", "shop.db", "--manifest", "shop.csv", *columns).status == 0
    entry = cli("list", "shop.db", "--json").json
    assert (entry["key"], entry["metadata"]) == ("17", {"key": "brass"})


def test_a_dry_run_names_files_and_a_removal_lasts_until_forgotten(cli, album):
    cli("add", "a.db", album, "--exclude", "cam*")
    (album / "coins.jpg").rename(album / "money.jpg")
    assert cli("sync", "a.db", "album", "--dry-run").out.splitlines()[:2] == [
        f"added    {album}/camera.jpg",
        f"moved    {album}/money.jpg (was {album}/coins.jpg)",
    ]
    cli("sync", "a.db", "album")
    cli("remove", "a.db", "album/money.jpg")
    assert "1 left out as removed on purpose" in cli("sync", "a.db", "album").out
    assert "removed on purpose" in cli("list", "a.db", "--dropped").out
    assert cli("forget", "a.db").status == 2
    assert cli("forget", "a.db", "--prefix", "album/").out == "1 forgotten\n"
    assert cli("sync", "a.db", "album", "--json").json["added"] == 1
