"""Who may ask: decided from a request's headers, before any of its body is read."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visword.server.problems import problem
from visword.server.settings import ServerSettings

_WRITES = ("PUT", "PATCH", "DELETE")
_SCAN = "/duplicates"  # starting and stopping one changes nothing in the index
_HOST = re.compile(r"(?:\[(?P<six>.*)\]|(?P<name>[^:]*))(?::\d+)?")
_HEADERS = {
    "Cache-Control": "no-cache, private",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    """Judged without DNS, since whoever owns a name can point it at this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def own_path(scope: Scope) -> str:
    """The path without the part under which the application is mounted."""
    path, root = scope["path"], scope.get("root_path", "")
    return path.removeprefix(root) if path.startswith(f"{root}/") else path


def is_public(scope: Scope) -> bool:
    """Whether the path tells nothing of the collection, and so needs no token."""
    path = own_path(scope)
    return path in ("/", "/health") or path.startswith("/static/")


def for_named_origins(settings: ServerSettings) -> list[Middleware]:
    """CORS, which must come before `Access`: a browser's preflight request carries no token."""
    cors = Middleware(
        CORSMiddleware,
        allow_origins=settings.origins,
        allow_methods=("GET", "POST", *_WRITES),
        allow_headers=("Authorization", "If-None-Match"),
        allow_private_network=True,
        expose_headers=("ETag", "Retry-After"),
    )
    return [cors] if settings.origins else []


class Access:
    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_protected)

    def _refusal(self, scope: Scope) -> Response | None:
        headers, token = Headers(scope=scope), self._settings.token
        if token is None and not _came_to_loopback(scope, headers):
            return problem(403, "without a token, the server answers only as localhost")
        is_named = headers.get("origin") in self._settings.origins
        if not is_named and _is_from_another_site(scope, headers):
            return problem(403, "requests from other web sites are refused; see --allow-origin")
        if token is not None and not is_public(scope) and not _bears(headers, token):
            return problem(401, "send the server's token as: Authorization: Bearer TOKEN")
        is_write = scope["method"] in _WRITES and own_path(scope) != _SCAN
        if is_write and not self._settings.write:
            return problem(403, "the server is read-only; start it with --write")
        return None


def _came_to_loopback(scope: Scope, headers: Headers) -> bool:
    """Host gives away DNS rebinding. The socket gives away an app served on another address."""
    host = _HOST.fullmatch(headers.get("host", ""))
    address, port = scope.get("server") or ("", None)  # a Unix socket has no port
    named = host is not None and is_loopback(host["six"] or host["name"] or "")
    return named and (port is None or is_loopback(address))


def _is_from_another_site(scope: Scope, headers: Headers) -> bool:
    """Browsers send no Origin for an <img> or a link, but do say where it came from."""
    origin = headers.get("origin")
    if origin is not None and origin.partition("://")[2] != headers.get("host"):
        return True
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and not (own_path(scope) == "/" and headers.get("sec-fetch-mode") == "navigate")


def _bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode())
