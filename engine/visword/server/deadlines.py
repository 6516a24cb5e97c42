"""A deadline for the parts of a connection that the application never sees.

uvicorn waits for ever for a request's headers, and for the rest of a body that was refused.
"""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


def protocol_with_deadline(seconds: float) -> type[H11Protocol]:
    """h11, which also bounds the size of the request line and headers."""

    class Protocol(H11Protocol):
        _closer: asyncio.TimerHandle | None = None

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._watch()

        def data_received(self, data: bytes) -> None:
            super().data_received(data)
            self._watch()

        def connection_lost(self, exc: Exception | None) -> None:
            super().connection_lost(exc)
            self._stop_watching()

        def _watch(self) -> None:
            if self.conn.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY):  # the application has it
                self._stop_watching()
            elif self._closer is None:
                self._closer = self.loop.call_later(seconds, self.transport.close)

        def _stop_watching(self) -> None:
            if self._closer:
                self._closer.cancel()
            self._closer = None

    return Protocol
