"""Removing images and spare copies from the index, and undoing that. No file is ever deleted."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request

from visword.collection.duplicates.groups import Group
from visword.collection.duplicates.spares import gone_from, spares_of, still_spare
from visword.errors import UnknownKeyError
from visword.index import Index
from visword.indexing.undoable import Removal
from visword.server import answers
from visword.server.lanes import Lanes
from visword.server.parameters import ImageRemoval, ScannedGroups, SpareRemoval, Undoing
from visword.server.removals import Removals
from visword.server.scan import Scan, Scans
from visword.server.wire import ExactRoute, Json
from visword.sources.names import Skipped


def removal_routes(index: Index, lanes: Lanes, scans: Scans) -> APIRouter:
    removals = Removals(index)

    @asynccontextmanager
    async def lifespan(app: object) -> AsyncIterator[None]:
        yield
        removals.close()

    routes = APIRouter(route_class=ExactRoute, tags=["removing"], lifespan=lifespan)

    def reviewed(asked: ScannedGroups) -> tuple[Scan, list[Group]]:
        if not (scan := scans.latest) or scan.id != asked.scan:
            raise HTTPException(409, "another scan has taken the place of that one")
        return scan, scan.read(asked.start, asked.limit)[2]

    @routes.delete("/image", status_code=204)
    async def remove_image(request: Request, asked: Annotated[ImageRemoval, Query()]) -> None:
        """Remove an image from the index. Its file is left alone."""

        def work() -> int:
            if asked.undo is None:
                return index.remove(asked.key)
            with removals.under(asked.undo) as removal:
                return removal.remove([asked.key])

        if not await lanes.writes.run(request, work):
            raise UnknownKeyError(asked.key)

    @routes.get("/spares", response_model=answers.SpareFiles)
    async def list_spares(request: Request, asked: Annotated[ScannedGroups, Query()]) -> Json:
        """The spare files of some groups of copies. Each, and the one to keep, is checked again."""

        def work() -> Json:
            files, skipped = [], []
            for group in reviewed(asked)[1]:
                spares, changed = still_spare(*spares_of(group))
                skipped += changed
                for spare in spares:
                    if spare.source and os.path.isabs(spare.source):
                        files.append(spare.source)
                    else:
                        skipped.append(Skipped(spare.key, "it is inside an archive"))
            return Json(answers.SpareFiles(list(dict.fromkeys(files)), skipped))

        return await lanes.pictures.run(request, work)

    @routes.delete("/spares", response_model=answers.Removed)
    async def remove_spares(request: Request, asked: Annotated[SpareRemoval, Query()]) -> Json:
        """Remove the spares of some groups of copies from the index. A group's first never goes."""

        def work() -> Json:
            scan, groups = reviewed(asked)
            with removals.under(asked.undo) as removal, scan.own_change():
                done = [_remove_spares(removal, group, asked.key) for group in groups]
            if asked.undo:
                scan.removals.add(asked.undo)
            skipped = [each for some in done for each in some.skipped]
            return Json(answers.Removed(sum(some.removed for some in done), skipped))

        return await lanes.writes.run(request, work)

    @routes.put("/undo", response_model=answers.Restored)
    async def undo_removal(request: Request, asked: Annotated[Undoing, Query()]) -> Json:
        """Bring back what was removed under a name, with its metadata and thumbnail."""

        def work() -> Json:
            scan = scans.latest
            with scan.own_change() if scan and asked.name in scan.removals else nullcontext():
                return Json(removals.undo(asked.name))

        return await lanes.writes.run(request, work)

    return routes


def _remove_spares(removal: Removal, group: Group, only: str | None) -> answers.Removed:
    first, spares = spares_of(group)
    gone = gone_from(removal.backend, group)
    spares = [spare for spare in spares if spare.key not in gone and only in (None, spare.key)]
    if first.key in gone or not spares:
        reason = f"the copy to keep, {first.key}, is no longer in the index"
        return answers.Removed(0, [Skipped(spare.key, reason) for spare in spares])
    spares, skipped = still_spare(first, spares)
    return answers.Removed(removal.remove([spare.key for spare in spares], first.key), skipped)
