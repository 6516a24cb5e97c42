"""A real server on a loopback port, and pictures to send it."""

import http.client
import io
import threading
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx2
from starlette.applications import Starlette
from starlette.routing import Mount

from tests.photos import photo
from visword.server import ServerSettings, create_app
from visword.server.running import http_server, listen

TOKEN = "0123456789abcdef0123"
ODD_KEYS = (
    "<img src=x onerror=\"document.title='ran'\"><b>bold</b>&amp;",
    "a/../b//./c?d=e&f#g+h %41",
    "line\r\nSet-Cookie: a=b\n\0",
    "caf\udce9.jpg",  # a Latin-1 file name
    "\ud800 é 猫 🐈",
)


@contextmanager
def running(index, mounted_at="", until_warm=True, **options):
    app = create_app(index, settings := ServerSettings(**options))
    if mounted_at:
        app = Starlette(routes=[Mount(mounted_at, app)], lifespan=app.router.lifespan_context)
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{mounted_at}"
        server = http_server(app, settings)
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
                eventually(lambda: client.get("/health").json()["warm"] or not until_warm)
                yield client
        finally:
            server.should_exit = True
            thread.join()


def at(path, key):
    return f"{path}?key={quote(key, safe='', errors='surrogatepass')}"


def encoded(image, kind="JPEG", **options):
    image = photo(image) if isinstance(image, str) else image
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def search(client, content, **fields):
    return client.post("/search", files={"image": ("query.jpg", content)}, data=fields)


def half_sent(url, content):
    """Start a search and send half of it. Calling the result sends the rest, for the response."""
    request = httpx2.Request("POST", url, files={"image": ("query.jpg", content)})
    body = request.read()
    connection = http.client.HTTPConnection(request.url.host, request.url.port, timeout=120)
    connection.putrequest("POST", "/search")
    for name in "Content-Type", "Content-Length":
        connection.putheader(name, request.headers[name])
    connection.endheaders(body[: len(body) // 2])

    def finish(rest=True):
        if rest:
            connection.send(body[len(body) // 2 :])
        return connection.getresponse()

    return finish


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value
