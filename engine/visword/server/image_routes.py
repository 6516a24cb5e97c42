"""Listing, reading and changing stored images.

A key is a parameter and never part of the path, where clients would tidy its dots and slashes.
"""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, File, Form, HTTPException, Query, Request, Response

from visword.index import Index
from visword.server import answers
from visword.server.lanes import Lanes
from visword.server.parameters import Listing, NewImage, NewMetadata, OneKey, Thumbnail
from visword.server.pictures import small_copy
from visword.server.wire import ExactRoute, Json, content_of, query_string
from visword.sources.digests import digest_of
from visword_storage.catalogue.entries import Entry


def image_routes(index: Index, lanes: Lanes) -> APIRouter:
    routes = APIRouter(route_class=ExactRoute, tags=["images"])

    @routes.get("/images", response_model=answers.Page)
    async def list_images(request: Request, asked: Annotated[Listing, Query()]) -> Json:
        """One page of images, in the order of their keys."""

        def work() -> Json:
            entries = index.entries(where=asked.where, prefix=asked.prefix, after=asked.after)
            page = list(islice(entries, asked.limit))
            if next(entries, None) is None:
                return Json(answers.Page(page, None))
            following = query_string({**request.query_params, "after": page[-1].key})
            return Json(answers.Page(page, following))

        return await lanes.lookups.run(request, work)

    @routes.get("/image", response_model=Entry)
    async def get_image(request: Request, asked: Annotated[OneKey, Query()]) -> Json:
        """An image's source, size and metadata."""
        return await lanes.lookups.run(request, lambda: Json(index.get(asked.key)))

    @routes.put("/image", status_code=204)
    async def put_image(request: Request, asked: Annotated[NewImage, File()]) -> None:
        """Add or replace an image. It is on disk, and searchable, when the answer comes."""

        def work() -> None:
            content = content_of(asked.image)
            present = None if asked.replace else index.backend.find([asked.key]).get(asked.key)
            if present is None:
                index.put(asked.key, content, asked.metadata, thumbnail=True)
            elif present.digest != digest_of(content):
                raise HTTPException(409, "another picture has this name already")

        await lanes.writes.run(request, work)

    @routes.patch("/image", status_code=204)
    async def update_image(request: Request, asked: Annotated[NewMetadata, Form()]) -> None:
        """Replace an image's metadata."""
        await lanes.writes.run(request, lambda: index.update(asked.key, asked.metadata))

    @routes.get("/thumbnail", response_class=Response, responses=answers.JPEG)
    async def get_thumbnail(request: Request, asked: Annotated[Thumbnail, Query()]) -> Response:
        """A small JPEG of a stored image, or 409 if its file is remote, gone or changed."""

        def work() -> Response:
            entry = index.get(asked.key)
            headers = {"ETag": f'"{entry.digest}-{asked.side}"'} if entry.digest else {}
            if headers and request.headers.get("if-none-match") == headers["ETag"]:
                return Response(None, 304, headers)
            return Response(small_copy(index, entry, asked.side), 200, headers, "image/jpeg")

        return await lanes.pictures.run(request, work)

    return routes
