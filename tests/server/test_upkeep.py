"""The routes with which a person looks after a collection."""

import io
import json
import shutil
import unicodedata

import pytest
from PIL import Image

from tests.photos import photo
from tests.server.harness import at, encoded, eventually, running, search
from visword.cluster import ShardedIndex, split
from visword.server import removals
from visword_storage.lookups import WholeFiles

SMALL = photo("chelsea").reduce(3)


def typed(*tests):
    return {"typed": json.dumps(tests)}


def keys(client, **parameters):
    page = client.get("/browse", params=parameters).raise_for_status().json()
    assert page["total"] == len(page["images"])
    return [image["key"] for image in page["images"]]


def scan(client, **options):
    client.post("/duplicates", params=options).raise_for_status()
    return eventually(lambda: (now := client.get("/duplicates").json())["state"] == "done" and now)


def stored(index):
    files = index.backend.read(WholeFiles(), index.keys())
    return {
        image.entry.key: (image.entry, image.encoded.words.tolist(), dict(image.columns))
        for pictures in files.values()
        for image in pictures
    }


@pytest.fixture
def copies(scratch, tmp_path):
    """Three files of the same bytes. The first is the one to keep."""
    SMALL.save(tmp_path / "a.jpg")
    for name, metadata in ("a", {"own": 1}), ("b", {"own": 2, "title": "Cat"}), ("c", {}):
        if name != "a":
            shutil.copy2(tmp_path / "a.jpg", tmp_path / f"{name}.jpg")
        scratch.put(name, tmp_path / f"{name}.jpg", metadata)
    return tmp_path.resolve()


def test_browsing_counts_pages_both_ways_and_finds_names(writer, scratch):
    features = scratch.extract(SMALL)
    accented = unicodedata.normalize("NFD", "trip/CAFÉ 100%.jpg")
    scratch.put_many((key, features, {"n": n}) for n, key in enumerate([*"abcdefg", accented]))
    page = writer.get("/browse?after=e&limit=2").json()
    assert [image["key"] for image in page["images"]] == ["f", "g"]
    assert (page["total"], page["earlier"], page["previous"]) == (8, 5, "c")
    assert writer.get("/browse?after=b&limit=2").json()["previous"] is None
    assert keys(writer, name="café") == keys(writer, name="%") == [accented]
    assert keys(writer, name="A", **typed(["n", "lt", "7"])) == ["a"]


def test_typed_values_mean_what_was_typed(writer, scratch):
    features = scratch.extract(SMALL)
    rows = {"a": (5.0, "2024-03-01"), "b": (9.75, "2024-11-20"), "c": (100, "2023-12-31")}
    scratch.put_many((key, features, {"price": p, "day": d}) for key, (p, d) in rows.items())
    assert writer.get("/fields").json() == {"fields": ["day", "price"]}
    assert keys(writer, **typed(["price", "same", "5"])) == ["a"]
    assert keys(writer, **typed(["price", "in", "5; 100"])) == ["a", "c"]
    assert keys(writer, **typed(["price", "gte", "9,5"], ["price", "lte", "20"])) == ["b"]
    assert keys(writer, **typed(["price", "differs", "5"], ["price", "differs", "100"])) == ["b"]
    assert keys(writer, **typed(["day", "gte", "15.2.2024"])) == ["a", "b"]
    (warning,) = writer.get("/browse", params=typed(["price", "lte", "abc"])).json()["warnings"]
    assert "'abc' is not a number or a date" in warning
    for bad in '[["a", "gte"]]', '[["a", "near", "b"]]', "{}":
        assert writer.get("/browse", params={"typed": bad}).status_code == 422


def test_a_search_names_the_nearest_field(reader, key):
    for fields in {"where": '{"yaer": 1}'}, typed(["yaer", "same", "1"]), {"group_by": "yaer"}:
        found = reader.get("/search", params={"key": key("coffee"), **fields}).json()
        assert found["warnings"] == ["no image has the field 'yaer'; the nearest is 'year'"]
    found = search(reader, encoded("coffee"), **typed(["year", "gte", "2015"])).json()
    assert ([hit["key"] for hit in found["hits"]], "warnings" in found) == (
        [key("coffee_small")],
        False,
    )


def test_a_comparison_of_keys_gives_the_verdict_of_their_search(reader, key):
    for hit in reader.get("/search", params={"key": key("coffee")}).json()["hits"]:
        pair = {"key": key("coffee"), "other_key": hit["key"]}
        compared = reader.post("/compare", data=pair).json()["hit"]
        for name in "match", "copy", "edited", "confirmed", "inliers":
            assert compared[name] == hit[name]


def test_a_picture_comes_at_its_full_size(writer, scratch, tmp_path):
    SMALL.resize((2000, 90)).save(tmp_path / "wide.png")
    scratch.put("wide", tmp_path / "wide.png")
    assert Image.open(io.BytesIO(writer.get("/picture?key=wide").content)).size == (2000, 90)


def test_single_fields_change_and_an_upload_need_not_replace(writer, scratch):
    scratch.put("cat", encoded(SMALL), {"id": 2**63 + 1, "old": 1, "size": 5.0})
    changes = {"set": '{"new": "x"}', "unset": '["old"]'}
    writer.patch("/fields?key=cat", data=changes).raise_for_status()
    for picture, status in (SMALL, 204), (SMALL.rotate(90), 409):
        put = writer.put("/image?key=cat&replace=false", files={"image": encoded(picture)})
        assert put.status_code == status
    assert json.dumps(scratch.get("cat").metadata) == json.dumps(
        {"id": 2**63 + 1, "size": 5.0, "new": "x"}
    )
    assert writer.patch("/fields?key=dog", data=changes).status_code == 404


def test_undoing_restores_all_that_was_stored_without_any_file(writer, scratch, tmp_path):
    SMALL.save(book := tmp_path / "book.tif", save_all=True, append_images=[SMALL.rotate(90)])
    scratch.put("book", book, {"title": "Cats"})
    scratch.update("book#page=2", {"title": "Turned"})
    scratch.put("upload", encoded(SMALL), {"id": 2**63 + 1}, thumbnail=True)
    before, dropped = stored(scratch), scratch.dropped()
    book.unlink()
    for key in "book#page=2", "book", "upload":
        writer.delete(at("/image", key) + "&undo=mine").raise_for_status()
    assert not len(scratch)
    assert writer.put("/undo?name=mine").json() == {"restored": 3, "skipped": []}
    assert (stored(scratch), scratch.dropped()) == (before, dropped)
    assert writer.put("/undo?name=mine").status_code == 404
    scratch.check()


def test_undoing_replaces_nothing_and_only_the_latest_are_kept(writer, scratch, monkeypatch):
    monkeypatch.setattr(removals, "MOST_KEPT", 1)
    for key, name in ("a", "first"), ("other", "last"), ("same", "last"):
        scratch.put(key, encoded(SMALL), {"old": 1})
        writer.delete(f"/image?key={key}&undo={name}").raise_for_status()
    scratch.put("other", encoded(SMALL.rotate(90)), {"new": 2})
    scratch.put("same", encoded(SMALL), {"new": 2})
    assert writer.put("/undo?name=first").status_code == 404
    assert [each["key"] for each in writer.put("/undo?name=last").json()["skipped"]] == ["other"]
    assert [entry.metadata for entry in scratch.entries()] == [{"new": 2}, {"old": 1, "new": 2}]


def test_spares_go_and_return_and_their_labels_are_never_lost(writer, scratch, copies):
    before, found = stored(scratch), scan(writer)
    asked = {"scan": found["id"], "undo": "spares"}
    assert found["spares"] == 2
    assert writer.delete("/spares", params=asked | {"key": "a"}).json()["removed"] == 0
    assert writer.delete("/spares", params=asked).json() == {"removed": 2, "skipped": []}
    assert (scratch.keys(), scratch.get("a").metadata) == (["a"], {"own": 1, "title": "Cat"})
    now = writer.get("/duplicates").json()
    assert (now["groups"][0]["gone"], now["stale"]) == (["b", "c"], False)
    listed = writer.get("/spares", params={"scan": found["id"]}).json()
    assert listed["files"] == [str(copies / "b.jpg"), str(copies / "c.jpg")]
    assert writer.put("/undo?name=spares").json()["restored"] == 2
    assert (stored(scratch), writer.get("/duplicates").json()["stale"]) == (before, False)


@pytest.mark.parametrize("change", ["removed", "replaced", "deleted", "overwritten"])
def test_no_spare_goes_once_the_first_has_changed(writer, scratch, copies, change):
    asked = {"scan": scan(writer)["id"]}
    {
        "removed": lambda: scratch.remove("a"),
        "replaced": lambda: scratch.put("a", SMALL.rotate(90)),
        "deleted": (copies / "a.jpg").unlink,
        "overwritten": lambda: SMALL.rotate(90).save(copies / "a.jpg"),
    }[change]()
    answer = writer.delete("/spares", params=asked).json()
    assert (answer["removed"], len(answer["skipped"])) == (0, 2)
    in_index = change in ("removed", "replaced")
    assert writer.get("/duplicates").json()["stale"] == in_index
    assert len(writer.get("/spares", params=asked).json()["files"]) == (2 if in_index else 0)


def test_only_the_reviewed_scan_of_confirmed_copies_has_spares(writer, scratch, copies):
    earlier = scan(writer)["id"]
    for options in {"kind": "edits"}, {"kind": "views"}, {"confirm": False}:
        found = scan(writer, **options)
        assert found["found"] == 1
        for method in "GET", "DELETE":
            assert writer.request(method, f"/spares?scan={found['id']}").status_code == 422
    assert writer.delete(f"/spares?scan={earlier}").status_code == 409
    assert len(scratch) == 3


def test_a_reader_may_stop_a_scan_but_change_nothing(reader):
    assert reader.delete("/duplicates").status_code == 204
    for method, path in ("DELETE", "/spares"), ("PUT", "/undo"), ("PATCH", "/fields"):
        assert reader.request(method, path).status_code == 403


def test_shards_are_browsed_and_undone_alike(gallery, reader, key, tmp_path):
    split(gallery.path, tmp_path / "shards", shards=3)
    pages = [{"limit": 2, "after": key("coffee_small")}, {"name": "COFFEE"}]
    with ShardedIndex.open(tmp_path / "shards") as index, running(index, write=True) as client:
        client.delete(at("/image", key("coffee")) + "&undo=a").raise_for_status()
        assert client.put("/undo?name=a").json()["restored"] == 1
        assert stored(index) == stored(gallery)
        for asked in pages:
            assert (
                client.get("/browse", params=asked).json()
                == reader.get("/browse", params=asked).json()
            )
