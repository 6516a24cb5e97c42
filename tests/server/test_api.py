import base64
import io
import json
import os
import threading
import zipfile
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image, ImageOps
from prometheus_client.parser import text_string_to_metric_families

import visword
from tests.photos import photo
from tests.server.harness import ODD_KEYS, at, encoded, eventually, running, search
from visword.search.options import SearchArguments
from visword.server import scan
from visword.server.parameters import Search


def as_json(value):
    return json.loads(json.dumps(value))


def test_every_option_of_python_is_a_parameter():
    assert set(Search.model_fields) == {"k", "typed", *SearchArguments.__annotations__} - {
        "options"
    }


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, {}),
        (
            {"k": 2, "scoring": "tfidf", "verify": "false"},
            {"k": 2, "scoring": "tfidf", "verify": False},
        ),
        (
            {"region": "150,20,300,300", "mirror": "true", "expand": "true"},
            {"region": (150, 20, 300, 300), "mirror": True, "expand": True},
        ),
        (
            {"where": '{"year": {"gte": 2000}}', "group_by": "name"},
            {"where": {"year": {"gte": 2000}}, "group_by": "name"},
        ),
        ({"prefix": "nothing"}, {"prefix": "nothing"}),
    ],
)
def test_searches_answer_as_python_does(reader, gallery, key, fields, options):
    content = encoded("coffee")
    expected = gallery.search(content, **options).to_dict() | {"query": "query.jpg"}
    assert search(reader, content, **fields).json() == as_json(expected)
    by_key = reader.get("/search", params={"key": key("coffee"), **fields}).json()
    assert by_key == as_json(gallery.search_key(key("coffee"), **options).to_dict())


def test_options_may_stand_in_the_query_string_but_not_twice(reader, key):
    files = {"image": encoded("motorcycle_right")}
    (hit,) = reader.post("/search?k=1", files=files).json()["hits"]
    assert (hit["key"], hit["match"]) == (key("motorcycle_left"), True)
    assert "2 times" in reader.post("/search?k=1", files=files, data={"k": 2}).json()["error"]


def test_either_side_of_a_comparison_is_an_upload_or_a_key(reader, key):
    content, small = encoded("coffee"), encoded(photo("coffee").resize((450, 300)))
    for files, data in [
        ({"image": content, "other": small}, {}),
        ({"image": content}, {"other_key": key("coffee_small")}),
        ({"other": small}, {"key": key("coffee")}),
        ({}, {"key": key("coffee"), "other_key": key("coffee_small")}),
    ]:
        found = reader.post("/compare", files=files, data=data).json()
        assert found["hit"]["copy"]
        shifts = [
            abs(0.75 * own[0] - other[0])
            for own, other in zip(found["query_keypoints"], found["keypoints"], strict=True)
        ]
        assert sorted(shifts)[len(shifts) // 2] < 2
    assert reader.post("/compare", files={"image": content}).json() == {
        "error": "send either other or other_key"
    }


def test_a_preview_is_upright(reader):
    exif = Image.Exif()
    exif[0x0112] = 6
    found = reader.post("/preview", files={"image": encoded("chelsea", "TIFF", exif=exif)}).json()
    shown = Image.open(io.BytesIO(base64.b64decode(found["url"].partition(",")[2])))
    assert tuple(found["size"]) == shown.size == (300, 451)


def test_an_image_is_put_read_updated_and_removed(writer, scratch):
    content = encoded("chelsea")
    put = writer.put("/image?key=cat", files={"image": content}, data={"metadata": '{"a": [1]}'})
    assert put.status_code == 204
    entry = writer.get("/image?key=cat").json()
    assert (entry["size"], entry["source"], entry["metadata"]) == ([451, 300], None, {"a": [1]})
    assert search(writer, content).json()["hits"][0]["copy"]
    assert Image.open(io.BytesIO(writer.get("/thumbnail?key=cat").content)).width == 320
    assert writer.patch("/image?key=cat", data={"metadata": '{"b": "é"}'}).status_code == 204
    assert writer.put("/image?key=cat", files={"image": content[:900]}).status_code == 422
    assert scratch.get("cat").metadata == {"b": "é"}
    assert [writer.delete("/image?key=cat").status_code for _ in range(2)] == [204, 404]
    assert writer.get("/info").json()["images"] == 0


def test_any_key_survives_putting_paging_and_removal(writer, scratch):
    content = encoded(photo("chelsea").reduce(3))
    for key in ODD_KEYS:
        writer.put(at("/image", key), files={"image": content}).raise_for_status()
        assert writer.get(at("/search", key)).json()["query"] == key
    listed, following = [], "limit=1"
    while following:
        page = writer.get(f"/images?{following}").json()
        listed += [image["key"] for image in page["images"]]
        following = page["next"]
    assert listed == scratch.keys() == sorted(ODD_KEYS)
    for key in ODD_KEYS:
        assert "set-cookie" not in writer.get(at("/thumbnail", key)).raise_for_status().headers
        writer.delete(at("/image", key)).raise_for_status()
    assert not len(scratch)


def test_the_next_page_keeps_the_filter(reader, key):
    first = reader.get("/images", params={"where": '{"name": "coffee"}', "limit": 1}).json()
    second = reader.get(f"/images?{first['next']}").json()
    keys = [image["key"] for image in first["images"] + second["images"]]
    assert (keys, second["next"]) == ([key("coffee"), key("coffee_small")], None)


def test_a_path_from_a_caller_is_never_read(writer, key):
    path = key("coffee")  # a real image, but not in this index
    for route in "/image", "/thumbnail", "/search":
        assert writer.get(at(route, path)).status_code == 404
    assert writer.post("/compare", data={"key": path, "other_key": path}).status_code == 404
    for response in (
        writer.post("/search", data={"image": path}),
        writer.post("/search", params={"image": path}),
        writer.post("/preview", files={"image": (None, path)}),
        writer.post("/compare", data={"image": path, "other": path}),
        writer.put("/image?key=a", data={"image": path}),
    ):
        assert "must be an uploaded file" in response.json()["error"]
    assert "not an image" in search(writer, path.encode()).json()["error"]
    writer.put(at("/image", path), files={"image": encoded("astronaut")}).raise_for_status()
    assert Image.open(io.BytesIO(writer.get(at("/thumbnail", path)).content)).size == (320, 320)
    assert writer.get(at("/search", path) + "&mirror=true").status_code == 409
    assert writer.get("/static/%2e%2e/app.py").status_code == 404


def test_a_file_is_served_only_while_it_is_what_was_indexed(writer, scratch, tmp_path):
    path, picture = tmp_path / "cat.bmp", photo("chelsea").reduce(2)
    picture.save(path)
    scratch.put("cat", path)
    status = path.stat()
    os.utime(path)  # touching it changes nothing
    first = writer.get("/thumbnail?key=cat&side=100")
    assert Image.open(io.BytesIO(first.content)).width == 100
    cached = {"If-None-Match": first.headers["etag"]}
    assert writer.get("/thumbnail?key=cat&side=100", headers=cached).status_code == 304

    ImageOps.flip(picture).save(path)  # the same size and time, but another picture
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    for response in (
        writer.get("/thumbnail?key=cat"),
        writer.get("/search?key=cat&region=0,0,90,90"),
        writer.post("/compare?key=cat&other_key=cat&mirror=true"),
    ):
        assert (response.status_code, "has changed" in response.text) == (409, True)
    assert writer.get("/search?key=cat").status_code == 200
    scratch.put("cat", path)
    assert writer.get("/thumbnail?key=cat&side=100", headers=cached).status_code == 200
    path.unlink()
    assert "no such file" in writer.get("/thumbnail?key=cat").json()["error"]


def test_a_local_archive_is_read_but_a_url_is_not(writer, scratch, tmp_path):
    (tmp_path / "cat.jpg").write_bytes(content := encoded(photo("chelsea").reduce(2)))
    with zipfile.ZipFile(tmp_path / "cats.zip", "w") as archive:
        archive.writestr("cat.jpg", content)
    requests = []

    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path)

        def log_message(self, *arguments):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Files) as files:
        threading.Thread(target=files.serve_forever, args=[0.02], daemon=True).start()
        url = f"http://127.0.0.1:{files.server_port}/cat.jpg"
        assert scratch.add(url).added == scratch.add(tmp_path / "cats.zip").added == 1
        requests.clear()
        for route in at("/thumbnail", url), at("/search", url) + "&mirror=true":
            assert "does not fetch" in writer.get(route).json()["error"]
        assert not requests
        files.shutdown()
    assert writer.get(at("/thumbnail", scratch.keys(prefix="zip")[0])).status_code == 200


def scanned(client, state, start=0, limit=20):
    def reached():
        found = client.get("/duplicates", params={"start": start, "limit": limit}).json()
        return found["state"] == state and found

    return eventually(reached)


def test_a_scan_finds_the_copies(reader, key):
    assert reader.post("/duplicates").status_code == 204
    (group,) = scanned(reader, "done")["groups"]
    assert group["keys"] == [key("coffee"), key("coffee_small")]
    assert [image["size"] for image in group["images"]] == [[600, 400], [450, 300]]
    assert [member["relation"] for member in group["members"]] == ["best", "smaller"]
    assert (group["confirmed"], group["spare_bytes"]) == (True, group["images"][1]["file_bytes"])
    assert reader.post("/duplicates?kind=views&prefix=nothing").status_code == 204
    assert (scanned(reader, "done")["kind"], scanned(reader, "done")["found"]) == ("views", 0)


@pytest.fixture
def own_writer(scratch):
    """A server of its own, so that no other test meets its made-up scan."""
    with running(scratch, write=True) as client:
        yield client


def test_a_scan_keeps_just_ahead_of_its_reader_and_reports_failure(own_writer, monkeypatch):
    writer, release = own_writer, threading.Event()

    def groups(scan):
        release.wait()
        for number in range(1000):
            names = f"a{number}", f"b{number}"
            members = [visword.Member(n, "best", (1, 1), 1, None, None, True) for n in names]
            yield visword.Group.of("copies", members, 1)
        raise visword.IndexDamagedError("a checksum is wrong")

    monkeypatch.setattr(visword.Duplicates, "_run", groups)
    assert [writer.post("/duplicates").status_code for _ in range(2)] == [204, 204]
    assert writer.post("/duplicates?mirror=true").status_code == 409
    assert writer.get("/duplicates").json()["state"] == "running"
    release.set()
    assert scanned(writer, "paused")["found"] == 20 + scan.AHEAD
    later = scanned(writer, "failed", start=990)
    assert (later["groups"][0]["keys"], later["groups"][0]["images"]) == (["a990", "b990"], [])
    assert (later["found"], later["error"]) == (1000, "a checksum is wrong")
    assert [writer.post("/duplicates").status_code, later["spare_bytes"]] == [204, 1000]
    assert writer.delete("/duplicates").status_code == 204
    assert scanned(writer, "stopped")["error"] is None


def test_metrics_count_answers_under_fixed_labels(reader):
    def samples():
        families = text_string_to_metric_families(reader.get("/metrics").text)
        return {(s.name, *sorted(s.labels.values())): s.value for f in families for s in f.samples}

    missing = ("visword_requests_total", "/image", "404", "GET")
    before = samples().get(missing, 0)
    reader.get("/image?key=secret")
    reader.get("/secret")
    after = samples()
    assert (after[missing], after["visword_images",]) == (before + 1, 6)
    assert "secret" not in str(after)
