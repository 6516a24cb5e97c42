"""Starting a scan for duplicates, and reading its groups while it runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from visword.collection.duplicates.groups import Group
from visword.collection.duplicates.spares import gone_from
from visword.errors import UnknownKeyError
from visword.index import Index
from visword.server import answers
from visword.server.lanes import Lanes
from visword.server.parameters import GroupRange, NewScan
from visword.server.scan import Scan, Scans
from visword.server.wire import ExactRoute, Json

ENTRIES_A_GROUP = 24


def duplicate_routes(index: Index, lanes: Lanes, scans: Scans) -> APIRouter:
    starting = asyncio.Lock()

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        yield
        if scans.latest:
            scans.latest.stop()

    routes = APIRouter(route_class=ExactRoute, tags=["duplicates"], lifespan=lifespan)

    @routes.post("/duplicates", status_code=204)
    async def start_scan(request: Request, asked: Annotated[NewScan, Query()]) -> None:
        """Start a scan in place of the last. One that is still running goes on instead."""
        async with starting:
            await lanes.lookups.run(request, lambda: start(asked))

    def start(asked: NewScan) -> None:
        scan = scans.latest
        if scan and scan.state == "running":
            if scan.asked != asked:
                raise HTTPException(409, "a scan with other options is still running")
            return
        duplicates = index.duplicates(
            kind=asked.kind,
            mirror=asked.mirror,
            confirm=asked.confirm,
            where=asked.where,
            prefix=asked.prefix,
            fetch=False,
            progress=False,
        )
        if scan:
            scan.stop()
        scans.latest = Scan(index, duplicates, asked)

    @routes.delete("/duplicates", status_code=204)
    async def stop_scan() -> None:
        """Stop the scan. The groups that it has found can still be read."""
        if scans.latest:
            scans.latest.stop()

    @routes.get("/duplicates", response_model=answers.Scanned)
    async def list_duplicates(request: Request, asked: Annotated[GroupRange, Query()]) -> Json:
        """Some of the groups found so far. A paused scan resumes as its groups are read."""

        def work() -> Json:
            if not (current := scans.latest):
                return Json(answers.Scanned("idle", None, 0, []))
            state, found, groups = current.read(asked.start, asked.limit)
            scanned = answers.Scanned(
                state,
                current.error,
                found,
                [_group(index, group) for group in groups],
                current.asked.kind,
                current.duplicates.status,
                current.spare_bytes,
                len(current.duplicates.unconfirmed),
                current.id,
                current.asked.mirror,
                current.spares,
                current.is_stale,
            )
            return Json(scanned)

        return await lanes.lookups.run(request, work)

    return routes


def _group(index: Index, group: Group) -> answers.Group:
    images = []
    for key in group:
        with suppress(UnknownKeyError):
            images.append(index.get(key))
        if len(images) == ENTRIES_A_GROUP:
            break
    members, gone = list(group.members), sorted(gone_from(index.backend, group))
    return answers.Group(
        list(group), images, group.kind, group.confirmed, group.spare_bytes, members, gone
    )
