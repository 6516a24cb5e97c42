import asyncio
import struct
import threading
import zlib

import httpx2
import pytest
from PIL import Image

from tests.server.harness import TOKEN, encoded, eventually, half_sent, running, search
from visword import IndexBusyError, OptionError
from visword.server import ServerSettings, create_app, serve
from visword.threads import cores


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)
    header = b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk))
    return header + b"\0\0\0\0IDAT"


def under_way(client):
    """Leaving out the request that asks."""
    text = client.get("/metrics").text
    return float(text.partition("\nvisword_requests_under_way ")[2].split()[0]) - 1


def test_it_is_read_only_by_default(reader, gallery, key):
    for method in "PUT", "PATCH", "DELETE":
        response = reader.request(method, "/image", params={"key": key("coffee")})
        assert (response.status_code, "--write" in response.text) == (403, True)
    assert key("coffee") in gallery


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example", "Origin": "http://127.0.0.1.other.example"}, 403),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"}, 403),
    ],
)
def test_other_sites_are_refused(reader, headers, status):
    response = reader.get("/images", headers=headers)
    assert response.status_code == status
    assert "access-control-allow-origin" not in response.headers


def test_another_site_may_link_to_the_page_but_not_frame_it(reader):
    page = reader.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"})
    assert page.status_code == 200
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]


def test_other_addresses_need_a_good_token(gallery):
    for host in "0.0.0.0", "::", "":
        with pytest.raises(OptionError, match="needs a token"):
            serve(gallery, host=host, port=0)
    for token in "", "short", "é" * 20:
        with pytest.raises(OptionError, match="at least 16"):
            ServerSettings(token=token)


def test_an_app_that_is_run_on_another_address_refuses_without_a_token(gallery):
    """The transport calls the app directly, and only tells it the address."""

    async def status(url):
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as client:
            return (await client.get(url, headers={"Host": "localhost"})).status_code

    app = create_app(gallery)
    assert asyncio.run(status("http://127.0.0.1:8000/images")) == 200
    assert asyncio.run(status("http://192.0.2.1:8000/images")) == 403


def test_a_token_guards_all_but_the_page_and_health(gallery):
    with running(gallery, token=TOKEN) as client:
        bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "photos.example"}
        description = client.get("/openapi.json", headers=bearer).json()
        assert "HTTPBearer" in description["components"]["securitySchemes"]
        for path, methods in description["paths"].items():
            for method in methods:
                expected = 200 if path == "/health" else 401
                assert client.request(method, path).status_code == expected
        wrong = {"Authorization": f"Bearer {TOKEN}é".encode()}
        assert client.get("/info", headers=wrong).status_code == 401
        assert client.get("/info", headers=bearer | {"Origin": "http://a.test"}).status_code == 403
        assert client.get("/").status_code == client.get("/static/main.js").status_code == 200


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not an image"),
        (encoded("chelsea")[:5000], "truncated"),
        (encoded(Image.new("L", (200, 200))), "no features"),
        (png_header(50_000, 50_000), "250 megapixels"),
    ],
    ids=["empty", "text", "truncated", "blank", "huge"],
)
def test_a_bad_image_is_told_its_cause(reader, content, cause):
    response = search(reader, content)
    assert response.status_code == 422
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"k": 1001}, "1000"),
        ({"top": 5}, "no parameter 'top'"),
        ({"region": "1,2,3"}, "four numbers"),
        ({"region": "0,0,inf,9"}, "outside the picture"),
        ({"where": "brand=acme"}, "not JSON"),
        ({"where": '{"a": {"near": 1}}'}, "not 'near'"),
        ({"where": '{"a":' * 40 + "1" + "}" * 40}, "32 deep"),
        ({"where": "[" * 200_000}, "32 deep"),
        ({"expand": "true", "verify": "false"}, "expand needs verify"),
    ],
)
def test_a_bad_option_is_told_its_cause(reader, fields, cause):
    response = search(reader, encoded("chelsea"), **fields)
    assert response.status_code == 422
    assert cause in response.json()["error"]


def test_a_body_that_is_no_form_is_refused_rather_than_ignored(reader, key):
    pair = {"key": key("coffee"), "other_key": key("coins")}
    assert reader.post("/compare", params=pair, json={"mirror": True}).status_code == 415


def test_a_key_in_another_encoding_is_refused_rather_than_changed(reader):
    assert reader.get("/image?key=caf%E9").status_code == 400


def test_large_and_stalled_uploads_are_refused(gallery):
    with running(gallery, upload_bytes=10_000, stall_seconds=0.3) as client:
        assert half_sent(client.base_url, bytes(20_000))(rest=False).status == 413
        request = client.build_request("POST", "/search", files={"image": bytes(20_000)})
        kind = {"Content-Type": request.headers["Content-Type"]}
        chunked = client.post("/search", content=iter([request.read()]), headers=kind)
        assert (chunked.status_code, "10,000 bytes" in chunked.text) == (413, True)
        assert half_sent(client.base_url, bytes(5000))(rest=False).status == 408


def test_uploads_under_way_are_bounded_in_all(gallery):
    with running(gallery, upload_bytes=10_000) as client:
        held = [half_sent(client.base_url, bytes(9000)) for _ in range(17)]
        eventually(lambda: under_way(client) == len(held))  # just under the bound
        eventually(lambda: search(client, bytes(9000)).status_code == 503)
        assert client.get("/images").status_code == 200
        assert {finish().status for finish in held} <= {422, 503}
        assert search(client, bytes(9000)).status_code == 422


def test_a_full_queue_answers_503_and_then_recovers(gallery):
    content = encoded("chelsea")
    with running(gallery, queue=2) as client:
        held = [half_sent(client.base_url, content) for _ in range(2)]
        eventually(lambda: under_way(client) == 2)
        refused = search(client, content)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert client.get("/health").json() == {"status": "ready", "warm": True}
        assert [finish().status for finish in held] == [200, 200]
        assert search(client, content).status_code == 200


def test_work_is_dropped_when_its_caller_hangs_up(writer, scratch, monkeypatch):
    started, release = [], threading.Event()

    def stuck(key, *arguments, **options):
        started.append(key)
        release.wait()
        raise IndexBusyError("busy")

    monkeypatch.setattr(scratch, "search_key", stuck)
    try:
        for number in range(cores() + 1):
            with pytest.raises(httpx2.ReadTimeout):
                writer.get(f"/search?key={number}", timeout=httpx2.Timeout(60, read=0.05))
            eventually(lambda: len(started) >= min(number + 1, cores()))  # noqa: B023
        eventually(lambda: under_way(writer) == cores())
        assert writer.get("/images").status_code == 200  # another lane
    finally:
        release.set()
    assert writer.get("/search?key=last").status_code == 503
    assert started[cores() :] == ["last"]
