"""Pictures on a web server that checks signatures, as object stores and CDNs do."""

import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import visword
from visword.sources import stores
from visword.sources.files import find_files, read_file

SIGNED = "?X-Amz-Credential=key%2F2027%2Fs3&X-Amz-Signature=hush%3A%7E%3D"


@pytest.fixture
def web(photos):
    """A server whose `pages` are (status, headers, body) by the exact request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = server.pages.get(self.path, (403, {}, b""))
            self.send_response(status)
            for name, value in {"ETag": "1", "Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *message):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.host = f"127.0.0.1:{server.server_port}"
        server.picture = (200, {}, (photos / "coins.jpg").read_bytes())
        server.pages = {}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_addresses_arrive_as_they_were_signed(web):
    web.pages["/a.jpg" + SIGNED] = web.pages["/%C3%A9%20b.jpg"] = web.picture
    web.pages["/moved"] = (302, {"Location": "/a.jpg" + SIGNED}, b"")
    for path in ("/a.jpg" + SIGNED, "/moved", "/é b.jpg"):
        (file,) = find_files(f"http://{web.host}{path}")
        assert read_file(file.address) == web.picture[2]


def test_secrets_reach_neither_the_index_nor_a_message(web, tmp_path):
    web.pages["/a.jpg" + SIGNED] = web.pages["/a.jpg?X-Amz-Signature=new"] = web.picture
    good, bad = (f"http://ann:hush@{web.host}/{name}.jpg{SIGNED}" for name in "ab")
    (tmp_path / "list.csv").write_text(f"path\n{good}\n{bad}\n")
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        report = index.add(visword.read_manifest(tmp_path / "list.csv"))
        assert (report.added, len(report.skipped)) == (1, 1) and "hush" not in repr(report)
        assert index.keys() == [f"http://{web.host}/a.jpg"]
        assert index.add(f"http://{web.host}/a.jpg?X-Amz-Signature=new").unchanged == 1
        index.put("own", good)
        for refused in (lambda: index.put("x", bad), lambda: visword.read_manifest(bad)):
            with pytest.raises(visword.ViswordError, match="403") as error:
                refused()
            assert "hush" not in str(error.value)
    assert b"hush" not in (tmp_path / "index.db").read_bytes()


def test_a_busy_server_is_given_the_time_that_it_asks_for(web, monkeypatch):
    pauses = []
    monkeypatch.setattr(stores.time, "sleep", pauses.append)
    for asked in ("7", formatdate(time.time() + 30, usegmt=True), "soon", "3600"):
        web.pages["/a.jpg"] = (429, {"Retry-After": asked}, b"")
        (skipped,) = find_files(f"http://{web.host}/a.jpg")
    assert pauses == [7, 7, *2 * [pytest.approx(30, abs=5)], 0.2, 1.0]
    assert "wait 3,600 s" in skipped.reason
