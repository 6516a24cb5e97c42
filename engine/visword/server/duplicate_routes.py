"""Starting a scan for duplicates, and reading its groups while it runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from visword.errors import UnknownKeyError
from visword.index import Index
from visword.server import answers
from visword.server.lanes import Lanes
from visword.server.parameters import GroupRange, NewScan
from visword.server.scan import Scan
from visword.server.wire import ExactRoute, Json

ENTRIES_A_GROUP = 24


def duplicate_routes(index: Index, lanes: Lanes) -> APIRouter:
    scan: Scan | None = None

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        yield
        if scan:
            scan.stop()

    routes = APIRouter(route_class=ExactRoute, tags=["duplicates"], lifespan=lifespan)

    @routes.post("/duplicates", status_code=204)
    async def start_scan(asked: Annotated[NewScan, Query()]) -> None:
        """Start a scan in place of the last. One that is still running goes on instead."""
        nonlocal scan
        if scan and scan.state == "running":
            if scan.mirror != asked.mirror:
                raise HTTPException(409, "a scan with other options is still running")
            return
        if scan:
            scan.stop()
        scan = Scan(index.duplicates(mirror=asked.mirror, progress=False), asked.mirror)

    @routes.get("/duplicates", response_model=answers.Scanned)
    async def list_duplicates(request: Request, asked: Annotated[GroupRange, Query()]) -> Json:
        """Some of the groups found so far. A paused scan resumes as its groups are read."""

        def work() -> Json:
            if not (current := scan):
                return Json(answers.Scanned("idle", None, 0, []))
            state, found, groups = current.read(asked.start, asked.limit)
            shown = [_group(index, keys) for keys in groups]
            return Json(answers.Scanned(state, current.error, found, shown))

        return await lanes.lookups.run(request, work)

    return routes


def _group(index: Index, keys: tuple[str, ...]) -> answers.Group:
    images = []
    for key in keys:
        with suppress(UnknownKeyError):
            images.append(index.get(key))
        if len(images) == ENTRIES_A_GROUP:
            break
    return answers.Group(list(keys), images)
