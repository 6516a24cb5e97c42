"""Limits on requests under way and on their bodies. Past one, the answer comes at once."""

import asyncio
import time

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visword.server.access import is_public, own_path
from visword.server.problems import problem
from visword.server.settings import LEAST_BYTES_A_SECOND, UPLOADS_HELD, ServerSettings


class Admission:
    """Only the event loop touches the counts, so they need no lock."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings
        self._requests = 0
        self._bytes = 0  # of their bodies, which wait in temporary files

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or is_public(scope) or own_path(scope) == "/metrics":
            return await self._app(scope, receive, send)
        if self._requests >= self._settings.queue:
            busy = f"the server is busy: {self._requests:,} requests are under way"
            return await problem(503, busy)(scope, receive, send)
        declared = int(Headers(scope=scope).get("content-length", 0))
        received, complete = 0, False
        pace = _Pace(self._settings.stall_seconds)

        async def receive_within_limits() -> Message:
            nonlocal received, complete
            if complete:
                return await receive()
            self._check(declared)
            message = await pace.receive(receive)
            size, complete = len(message.get("body", b"")), not message.get("more_body")
            received += size
            self._bytes += size
            self._check(received)
            return message

        self._requests += 1
        try:
            await self._app(scope, receive_within_limits, send)
        finally:
            self._requests -= 1
            self._bytes -= received

    def _check(self, size: int) -> None:
        most = self._settings.upload_bytes
        if size > most:
            raise HTTPException(413, f"the upload is too large: the limit is {most:,} bytes")
        if size and self._bytes > UPLOADS_HELD * most:
            raise HTTPException(503, "the server is busy with other large uploads")


class _Pace:
    """Waiting uses up a body's time, and its bytes earn that back, up to the most."""

    def __init__(self, most_seconds: float) -> None:
        self._most = self._left = most_seconds

    async def receive(self, receive: Receive) -> Message:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._left):
                message = await receive()
        except TimeoutError:
            too_slow = "the upload stalled, or is too slow"
            raise HTTPException(408, too_slow, {"Connection": "close"}) from None
        earned = len(message.get("body", b"")) / LEAST_BYTES_A_SECOND
        self._left = min(self._most, self._left + earned - (time.monotonic() - started))
        return message
