import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from visword import Index, Vocabulary


def keys(path):
    with Index.open(path) as index:
        return [Path(key).name for key in index]


def test_add_creates_an_index_and_then_finds_nothing_to_do(cli, album):
    first = cli("add", "new.db", "album")
    assert (first.status, first.err) == (0, "")
    assert first.out == "2 added, 0 replaced, 0 unchanged, 0 skipped\n"
    assert cli("add", "new.db", "album", "--json").json["unchanged"] == 2
    assert sorted(os.listdir()) == ["album", "new.db"]


def test_a_bad_file_is_partial_success_and_only_bad_files_are_failure(cli, album):
    (album / "bad.jpg").write_text("not a picture")
    partly = cli("add", "new.db", "album", "--json")
    assert (partly.status, partly.json["added"]) == (3, 2)
    assert [item["key"] for item in partly.json["skipped"]] == [str(album / "bad.jpg")]
    assert "bad.jpg" in partly.err
    assert cli("add", "new.db", "album/bad.jpg").status == 1
    assert keys("new.db") == ["camera.jpg", "coins.jpg"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["album/coins.jpg", "photos.db"], "the index comes first"),
        (["album", "photos.db"], "the index comes first"),
        (["missing.jpg", "photos.db"], "the index comes first"),
        (["missing.jpg", "album"], "the index comes first"),
        (["misspelt-album", "photos.db"], "was not created"),
        (["new.db", "missing.jpg"], "missing.jpg"),
        (["new.db", "empty"], "found no image"),
        (["new.db", ""], "the path is empty"),
        (["new.db", "album", "--preset", "quick"], "preset must be one of"),
        (["new.db", "album", "--vocabulary", "blank.png"], "blank.png"),
        (["new.db", "--manifest", "missing.csv"], "missing.csv"),
        (["nowhere/new.db", "album/coins.jpg"], "does not exist"),
    ],
)
def test_a_failed_add_changes_no_file(cli, album, db, tmp_path, arguments, cause):
    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}

    Image.new("L", (64, 64)).save("blank.png")
    os.mkdir("empty")
    before = files()
    failed = cli("add", *arguments)
    assert failed.status == 1
    assert cause in failed.err
    assert files() == before


def test_add_takes_a_manifest_and_standard_input(cli, album):
    (album / "shop.csv").write_text("path,key,sku\ncoins.jpg,money,007\n")
    done = cli("add", "new.db", "-", "--manifest", "album/shop.csv", stdin=b"album/camera.jpg\r\n")
    assert done.status == 0
    assert keys("new.db") == ["camera.jpg", "money"]
    with Index.open("new.db") as index:
        assert index.get("money").metadata == {"sku": "007"}
    assert cli("remove", "new.db", "album/coins.jpg").out == "1 removed\n"
    assert keys("new.db") == ["camera.jpg"]


def test_a_trained_vocabulary_and_a_preset_are_used_and_never_ignored(cli, album, db):
    assert cli("train", "own.vocab", "album", "--words", 64, "--json").json["words"] == 64
    chosen = "--vocabulary", "own.vocab", "--preset", "fast"
    assert cli("add", "own.db", "album", *chosen).status == 0
    assert cli("add", "own.db", "album", *chosen).status == 0
    facts = cli("info", "own.db", "--json").json
    assert (facts["words"], facts["preset"]) == (64, "fast")
    for option in chosen[:2], chosen[2:]:
        refused = cli("add", db, "album", *option)
        assert refused.status == 1
        assert "rebuild" in refused.err
    assert len(keys(db)) == 15

    assert cli("rebuild", "own.db", "next.db", "--preset", "default", "--json").json["added"] == 2
    facts = cli("info", "next.db", "--json").json
    assert (facts["words"], facts["preset"]) == (64, "default")
    assert cli("rebuild", "own.db", db).status == 1
    assert cli("rebuild", "own.db", "usual.db", "--default-vocabulary").status == 0
    assert cli("info", "usual.db", "--json").json["words"] == 100_000


def test_train_refuses_an_existing_file_before_it_reads_images(cli, album):
    Path("own.vocab").write_text("mine")
    assert "exists already" in cli("train", "own.vocab", "missing").err
    assert "comes first" in cli("train", "album/coins.jpg", "album", "--overwrite").err
    assert Path("own.vocab").read_text() == "mine"
    partly = cli("train", "own.vocab", "album", "missing.jpg", "--words", 16, "--overwrite")
    assert partly.status == 3
    assert "missing.jpg" in partly.err
    assert len(Vocabulary.load("own.vocab")) == 16


def test_remove_takes_keys_and_paths_as_typed(cli, db, photos):
    relative = os.path.relpath(photos / "coins.jpg")
    partly = cli("remove", db, "sku-1", relative, "-", "nothing", "--json", stdin=b"sku-2\n")
    assert (partly.status, partly.json) == (3, {"removed": 3, "unknown": ["nothing"]})
    assert not {"sku-1", "sku-2", "coins.jpg"} & set(keys(db))
    assert cli("remove", db, "sku-1").status == 1


def test_remove_takes_filters(cli, db, photos):
    assert cli("remove", db, "--where", "seller=7").out == "2 removed\n"
    assert cli("remove", db, "--prefix", os.path.relpath(photos) + "/").out == "12 removed\n"
    assert keys(db) == ["sku-3"]


def test_remove_never_takes_nothing_for_everything(cli, db, photos):
    for arguments in [], ["--prefix", ""], ["--where", "{}"], ["sku-1", "--prefix", "sku"]:
        assert cli("remove", db, *arguments).status == 2
    for name in "", photos:
        assert cli("remove", db, name).status == 1
    assert cli("remove", db, "-").out == "0 removed\n"
    assert len(keys(db)) == 15


def test_sync_and_its_dry_run(cli, album, photos):
    cli("add", "new.db", "album")
    (album / "coins.jpg").rename(album / "money.jpg")
    (album / "camera.jpg").unlink()
    shutil.copy(photos / "coffee.jpg", album)
    counts = "1 added, 0 replaced, 1 moved, 1 removed, 0 unchanged, 0 skipped\n"
    assert cli("sync", "new.db", "album", "--dry-run").out.endswith(f"dry run: {counts}")
    assert keys("new.db") == ["camera.jpg", "coins.jpg"]
    assert cli("sync", "new.db", "album").out == counts
    album.rename("away")
    assert cli("sync", "new.db", "album").status == 1
    assert keys("new.db") == ["coffee.jpg", "money.jpg"]


def test_upkeep(cli, db):
    assert ["images", "15"] in [line.split() for line in cli("info", db).out.splitlines()]
    assert cli("backup", db, "copy.db").status == 0
    assert "exists already" in cli("backup", db, "copy.db").err
    cli("remove", db, "--prefix", "/")
    before = db.stat().st_size
    sizes = cli("compact", db, "--json").json
    assert sizes == {"bytes_before": before, "bytes_after": db.stat().st_size}
    facts = cli("info", db, "--json").json
    assert (facts["removed"], facts["free_bytes"]) == (0, 0)
    assert cli("check", db).out == "ok: 3 images\n"
    assert cli("check", "copy.db", "--json").json == {"ok": True, "images": 15}
    os.truncate("copy.db", db.stat().st_size // 2)
    damaged = cli("check", "copy.db")
    assert (damaged.status, damaged.out) == (1, "")
    assert "damaged" in damaged.err
