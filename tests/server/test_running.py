"""What a server goes through while it runs: warming, a new index, crashes and slow callers."""

import functools
import os
import select
import shutil
import socket
import threading
import time

import httpx2
import psutil
import pytest

from tests.server.harness import TOKEN, encoded, eventually, running, search
from visword import ImageError, Index, OptionError
from visword.backend.warming import LoadPostings
from visword.images.decode import decode
from visword.images.isolation import elsewhere
from visword.server import ServerSettings
from visword.server.decoders import Decoders

SHOP = "https://shop.example"


def test_it_answers_while_it_warms(gallery, key, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(LoadPostings, "run", lambda *_: release.wait())
    with running(gallery, until_warm=False) as client:
        try:
            assert search(client, encoded("chelsea")).json()["hits"][0]["key"] == key("chelsea")
            assert client.get("/health").json() == {"status": "ready", "warm": False}
        finally:
            release.set()
        eventually(lambda: client.get("/health").json()["warm"])


def test_it_moves_over_to_a_new_index(gallery, key, tmp_path):
    gallery.backup(path := tmp_path / "live.db")
    with Index.create(tmp_path / "new.db", preset="fast") as new:
        new.put("cat", cat := encoded("chelsea"))
    with Index.open(path) as index, running(index, write=True) as client:
        assert search(client, cat).json()["hits"][0]["key"] == key("chelsea")
        with Index.open(path) as other:
            other.put("added", encoded("rocket"))
        path.rename(tmp_path / "old.db")
        assert client.get("/info").status_code == 503
        shutil.move(tmp_path / "new.db", path)
        assert [hit["key"] for hit in search(client, cat).json()["hits"]] == ["cat"]
        assert client.get("/info").json()["preset"] == "fast"
        assert client.put("/image?key=late", files={"image": cat}).status_code == 204
        eventually(lambda: client.get("/health").json()["warm"])
    assert sorted(os.listdir(tmp_path)) == ["live.db", "old.db"]
    with Index.open(path) as new, Index.open(tmp_path / "old.db") as old:
        new.check()
        assert new.keys() == ["cat", "late"] and "added" in old


def test_no_file_is_opened_in_the_servers_process(writer, scratch, tmp_path, monkeypatch):
    (tmp_path / "cat.jpg").write_bytes(cat := encoded("chelsea", quality=95))
    scratch.put("file", tmp_path / "cat.jpg")
    monkeypatch.delattr("visword.images.opening.open_document")
    upload = {"image": encoded("chelsea")}
    assert writer.put("/image?key=cat", files=upload).status_code == 204
    assert [hit["copy"] for hit in search(writer, cat).json()["hits"]] == [True, True]
    assert writer.post("/compare", files=upload | {"other": cat}).json()["hit"]["copy"]
    assert writer.post("/preview", files=upload).status_code == 200
    assert writer.get("/thumbnail?key=file").status_code == 200


def test_a_decoder_that_crashes_or_hangs_costs_one_picture(monkeypatch):
    decoders = Decoders()
    token = elsewhere.set(decoders.run)
    try:
        with pytest.raises(ImageError, match="crashed"):
            decoders.run(functools.partial(os._exit, 1))
        assert decode(encoded("chelsea")).size == (451, 300)
        process = psutil.Process(decoders.run(os.getpid))
        monkeypatch.setattr("visword.server.decoders.LONGEST_SECONDS", 0.1)
        with pytest.raises(ImageError, match="took over"):
            decoders.run(functools.partial(time.sleep, 600))
        assert not process.is_running()
    finally:
        elsewhere.reset(token)
        decoders.close()


@pytest.fixture(scope="module")
def guarded(gallery):
    """Mounted under a path, with a token, a named origin and short deadlines."""
    settings = {"token": TOKEN, "origins": [f"{SHOP.upper()}:443/"], "stall_seconds": 0.3}
    with running(gallery, "/pictures", **settings) as client:
        yield client


BODY = "Host: a\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: 99999\r\n"
PART = '\r\n--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'


@pytest.mark.parametrize(
    ("start", "drips", "status"),
    [
        ("", False, b""),
        ("GET /pictures/health HTTP/1.1\r\nHost: ", True, b""),
        ("GET /pictures/health HTTP/1.1\r\nHost: a\r\n\r\nGET /", True, b"200"),
        (f"POST /pictures/search HTTP/1.1\r\n{BODY}{PART}", True, b"401"),
        (
            f"POST /pictures/search HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n{BODY}{PART}",
            True,
            b"408",
        ),
    ],
    ids=["silent", "header", "second header", "refused body", "body"],
)
def test_a_caller_that_never_finishes_is_cut_off(guarded, start, drips, status):
    answer = b""
    with socket.create_connection((guarded.base_url.host, guarded.base_url.port)) as connection:
        connection.sendall(start.encode())
        for _ in range(400):
            try:
                if select.select([connection], [], [], 0.05)[0]:
                    answer += (received := connection.recv(9999))
                    if not received:
                        break
                elif drips:
                    connection.sendall(b"a")
            except ConnectionError:
                break
        else:
            pytest.fail("the connection is still open")
    assert answer[9:12] == status


def test_a_slow_upload_that_keeps_going_is_served(guarded):
    request = httpx2.Request("POST", "http://a/", files={"image": encoded("chelsea")})

    def slowly(body):
        for start in range(0, len(body), 2000):
            time.sleep(0.05)
            yield body[start : start + 2000]

    headers = {"Content-Type": request.headers["Content-Type"], "Authorization": f"Bearer {TOKEN}"}
    assert guarded.post("/search", content=slowly(request.read()), headers=headers).is_success


def test_the_page_and_health_need_no_token_under_a_path(guarded):
    for path in "/", "/static/main.js", "/health":
        assert guarded.get(path).status_code == 200
    for path in "/images", "/metrics", "/pictures/health":
        assert guarded.get(path).status_code == 401


def test_only_a_named_origin_may_call_and_it_still_needs_the_token(guarded):
    asking = {"Access-Control-Request-Method": "POST"}
    asking |= {"Access-Control-Request-Headers": "authorization"}
    bearer = {"Authorization": f"Bearer {TOKEN}", "Sec-Fetch-Site": "cross-site"}
    for origin, statuses in (SHOP, [200, 200, 401]), (f"{SHOP}.other", [400, 403, 403]):
        responses = [
            guarded.options("/search", headers=asking | {"Origin": origin}),
            guarded.get("/images", headers=bearer | {"Origin": origin}),
            guarded.get("/images", headers={"Origin": origin}),
        ]
        assert [response.status_code for response in responses] == statuses
        allowed = {response.headers.get("access-control-allow-origin") for response in responses}
        assert allowed == {SHOP if origin == SHOP else None}
    for origin in "*", "null", "shop.example", f"{SHOP}/cart", "https://*.example":
        with pytest.raises(OptionError, match="an origin is"):
            ServerSettings(origins=[origin])
