"""Listening, serving and stopping."""

import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn
from starlette.types import ASGIApp

from visword.errors import OptionError
from visword.index import Index
from visword.options import check_count
from visword.server.access import is_loopback
from visword.server.app import create_app
from visword.server.deadlines import protocol_with_deadline
from visword.server.settings import ServerSettings
from visword.sources.disk import cause

BACKLOG = 2048
STOPPING_SECONDS = 60  # the longest that requests in flight can hold up a stop

log = logging.getLogger(__name__)


def serve(
    index: Index,
    settings: ServerSettings | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
) -> None:
    """Serve until SIGINT or SIGTERM, then finish the requests in flight and return."""
    settings = settings or ServerSettings()
    if settings.token is None and not is_loopback(host):
        raise OptionError(f"other machines can reach {host!r}, so it needs a token (VISWORD_TOKEN)")
    with listen(host, port) as listener, _until_stopped():
        server = http_server(create_app(index, settings), settings)
        name = f"[{host}]" if ":" in host else host
        log.info(
            "Serving %s at http://%s:%d/ (%s). Press Ctrl-C to stop.",
            index.path,
            name or "0.0.0.0",
            listener.getsockname()[1],
            "writable" if settings.write else "read-only",
        )
        server.run([listener])


def listen(host: str, port: int) -> socket.socket:
    """Taken first, so that a port in use fails at once. Early callers just wait."""
    check_count("port", port, 0, 65535)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise OptionError(f"cannot listen on port {port} of {host}: {cause(error)}") from error
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def http_server(app: ASGIApp, settings: ServerSettings) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http=protocol_with_deadline(settings.stall_seconds),
        ws="none",
        backlog=BACKLOG,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=STOPPING_SECONDS,
    )
    return uvicorn.Server(config)


@contextmanager
def _until_stopped() -> Iterator[None]:
    """uvicorn raises its signal again once it has drained, and SIGTERM would skip all closing."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGTERM, previous)
