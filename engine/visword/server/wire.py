"""How text crosses HTTP, so that every `str` can be a key.

A file name that is not UTF-8 becomes a key with lone surrogates. JSON carries those as escapes,
and a query string as percent-encoded WTF-8.
"""

import functools
import json
from collections import Counter
from collections.abc import Callable, Coroutine, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import HTTPException, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from starlette.datastructures import FormData, QueryParams

_FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")


class Json(JSONResponse):
    """ASCII JSON, with dataclasses as objects."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False, separators=(",", ":"), default=vars).encode()


def content_of(upload: UploadFile) -> bytes:
    """All of it, even if the request's work is being done again."""
    upload.file.seek(0)
    return upload.file.read()


def query_string(parameters: Mapping[str, Any]) -> str:
    return urlencode(parameters, errors="surrogatepass")


class ExactRoute(APIRoute):
    """A route whose parameters arrive as they were sent, or not at all."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_exactly(request: Request) -> Response:
            return await handle(_ExactRequest(request.scope, request.receive))

        return handle_exactly


class _ExactRequest(Request):
    @functools.cached_property
    def query_params(self) -> QueryParams:
        try:
            text = self.scope["query_string"].decode()
            items = parse_qsl(text, keep_blank_values=True, errors="surrogatepass")
        except UnicodeDecodeError:
            raise HTTPException(400, "the query string is not percent-encoded UTF-8") from None
        _refuse_repeats(items)
        return QueryParams(items)

    async def form(self, **limits: Any) -> FormData:  # type: ignore[override]
        """The body's fields and the query string's, so that an option may stand in either."""
        if not self.headers.get("content-type", _FORMS[0]).lower().startswith(_FORMS):
            raise HTTPException(415, "the body must be a multipart form (with curl, use -F)")
        items = [*self.query_params.multi_items(), *(await super().form(**limits)).multi_items()]
        _refuse_repeats(items)
        return FormData(items)


def _refuse_repeats(items: list[tuple[str, Any]]) -> None:
    for name, count in Counter(name for name, _ in items).most_common(1):
        if count > 1:
            raise HTTPException(422, f"{name!r} is given {count} times; send it once")
