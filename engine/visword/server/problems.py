"""Every failure as a status and `{"error": "one sentence"}`."""

import logging
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from visword.errors import (
    ClusterError,
    ImageError,
    IndexBusyError,
    OptionError,
    UnknownKeyError,
    ViswordError,
)
from visword.server.answers import Problem
from visword.server.pictures import NoPixelsError
from visword.server.wire import Json
from visword_storage.errors import IndexChangedError

LONGEST_MESSAGE = 500  # messages quote what the caller sent
DESCRIBED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "The request is refused; `error` says why"},
    503: {"model": Problem, "description": "Too busy; try again after `Retry-After` seconds"},
}
_STATUSES = {
    UnknownKeyError: 404,
    NoPixelsError: 409,
    ImageError: 422,
    OptionError: 422,
    IndexBusyError: 503,
    IndexChangedError: 503,
    ClusterError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}

log = logging.getLogger(__name__)


def problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Json:
    return Json({"error": message[:LONGEST_MESSAGE]}, status, headers or _HEADERS.get(status))


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(ViswordError)
    async def deliberate(request: Request, error: ViswordError) -> Json:
        status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
        if status == 500:  # a damaged index or a full disk
            log.error("%s", error)
        return problem(status, str(error))

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Json:
        return problem(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Json:
        return problem(422, "; ".join(map(_sentence, error.errors()[:3])))


def _sentence(fault: Mapping[str, Any]) -> str:
    name = fault["loc"][1] if len(fault["loc"]) > 1 else ""
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        return f"there is no parameter {name!r}"
    if message.startswith("Expected UploadFile"):
        return f"{name} must be an uploaded file (with curl, -F {name}=@FILE), not text"
    return f"{name}: {message}" if name else message
