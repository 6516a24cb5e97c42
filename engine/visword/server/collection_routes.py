"""What a person needs to look after a collection: counts, names, fields and whole pictures."""

import functools
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from visword.errors import UnknownKeyError
from visword.filtering.browsing import Browse
from visword.filtering.understanding import field_names
from visword.index import Index
from visword.indexing import labels
from visword.server import answers
from visword.server.filters import filter_of, warnings_for
from visword.server.lanes import Lanes
from visword.server.parameters import Browsing, FieldChanges, OneKey
from visword.server.pictures import full_copy
from visword.server.wire import ExactRoute, Json
from visword_storage.batch import Batch
from visword_storage.catalogue.fields import checked_metadata


def collection_routes(index: Index, lanes: Lanes) -> APIRouter:
    routes = APIRouter(route_class=ExactRoute, tags=["images"])

    @routes.get("/browse", response_model=answers.Browsed)
    async def browse(request: Request, asked: Annotated[Browsing, Query()]) -> Json:
        """One page of images, with its place among all that pass. `/images` counts nothing."""

        def work() -> Json:
            files = index.backend
            page = Browse(filter_of(files, asked), asked.name, asked.after, asked.limit).page(files)
            return Json(answers.Browsed(**vars(page), warnings=warnings_for(files, asked)))

        return await lanes.lookups.run(request, work)

    @routes.get("/fields", response_model=answers.Fields)
    async def list_fields(request: Request) -> Json:
        """The names of the metadata fields that any image has."""
        names = await lanes.lookups.run(request, lambda: field_names(index._searched_files))
        return Json(answers.Fields(names))

    @routes.patch("/fields", status_code=204)
    async def change_fields(request: Request, asked: Annotated[FieldChanges, Form()]) -> None:
        """Set and unset some of an image's metadata fields. The others stay as they are."""

        def work() -> None:
            new = checked_metadata(asked.set or {})
            change = functools.partial(labels.changed, new, asked.unset or ())
            if not index.backend.commit(Batch(edits={asked.key: change})).edited:
                raise UnknownKeyError(asked.key)

        await lanes.writes.run(request, work)

    @routes.get("/picture", response_class=Response, responses={200: answers.JPEG[200]})
    async def get_picture(request: Request, asked: Annotated[OneKey, Query()]) -> Response:
        """A stored image as an upright JPEG of its full size, or else its stored thumbnail."""
        jpeg = await lanes.pictures.run(request, lambda: full_copy(index, index.get(asked.key)))
        return Response(jpeg, media_type="image/jpeg")

    return routes
