"""Searching and comparing.

`Index` reads a `str` image as a path, so an upload here is always bytes.
"""

import base64
import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, File, Query, Request, UploadFile

from visword.images.decode import ImageInput, decode
from visword.images.thumbnail import thumbnail
from visword.index import Index
from visword.search.explanation import Explanation, explain_pair
from visword.search.options import SearchOptions
from visword.search.results import Results
from visword.server import answers
from visword.server.filters import filter_of, warnings_for
from visword.server.lanes import Lanes
from visword.server.parameters import Comparison, Preview, Search, SearchByKey, SearchByUpload
from visword.server.pictures import original
from visword.server.settings import LARGEST_SIDE
from visword.server.wire import ExactRoute, Json, content_of


def search_routes(index: Index, lanes: Lanes) -> APIRouter:
    routes = APIRouter(route_class=ExactRoute, tags=["search"])

    def answer(asked: Search, search: Callable[..., Results]) -> Json:
        files = index._searched_files
        options = asked.options() | {"where": filter_of(files, asked)}
        found = search(asked.k, **options).to_dict()
        warnings = warnings_for(files, asked, asked.group_by)
        return Json(found | {"warnings": warnings} if warnings else found)

    @routes.post("/search", response_model=answers.Found)
    async def search(request: Request, asked: Annotated[SearchByUpload, File()]) -> Json:
        """The stored images that best match an upload."""

        def search_upload(k: int, **options: Any) -> Results:
            results = index.search(content_of(asked.image), k, **options)
            return replace(results, query=asked.image.filename)

        return await lanes.searches.run(request, lambda: answer(asked, search_upload))

    @routes.get("/search", response_model=answers.Found)
    async def search_key(request: Request, asked: Annotated[SearchByKey, Query()]) -> Json:
        """The images most like a stored one. `region`, `mirror` and `detail` need its file."""

        def work() -> Json:
            if asked.region or asked.mirror or asked.detail:
                original(index.get(asked.key))  # refuses a file that is not the one indexed
            return answer(asked, functools.partial(index.search_key, asked.key))

        return await lanes.searches.run(request, work)

    @routes.post("/compare", response_model=answers.Compared)
    async def compare(request: Request, asked: Annotated[Comparison, File()]) -> Json:
        """The verdict on one pair, with the features that match."""

        def content(upload: UploadFile | None, key: str | None) -> ImageInput:
            return content_of(upload) if upload else original(index.get(key or ""))

        def explained() -> Explanation:
            region, mirror = asked.region, asked.mirror
            if asked.key and asked.other_key and not region and not mirror:
                return _explain_stored(index, asked.key, asked.other_key)
            query = content(asked.image, asked.key)
            if asked.other_key is not None:
                return index.explain(query, asked.other_key, region=region, mirror=mirror)
            return explain_pair(
                query,
                content(asked.other, None),
                region=region,
                mirror=mirror,
                vocabulary=index.vocabulary,
                preset=index.settings.preset,
            )

        def work() -> Json:
            found = explained()
            points = found.query_keypoints.tolist(), found.keypoints.tolist()
            return Json(answers.Compared(found.hit, *points))

        return await lanes.searches.run(request, work)

    @routes.post("/preview", response_model=answers.Previewed)
    async def preview(request: Request, asked: Annotated[Preview, File()]) -> Json:
        """The upload itself as a search sees it, for formats that browsers cannot show."""

        def work() -> Json:
            picture = decode(content_of(asked.image), area=LARGEST_SIDE**2 // 2, colour=True)
            jpeg = base64.b64encode(thumbnail(picture.pixels, LARGEST_SIDE)).decode()
            return Json(answers.Previewed(picture.size, f"data:image/jpeg;base64,{jpeg}"))

        return await lanes.pictures.run(request, work)

    return routes


def _explain_stored(index: Index, key: str, other_key: str) -> Explanation:
    """By the stored features, as `search_key` goes, so that the two give one verdict."""
    found = index._searcher.explain_key(key, other_key)
    (hit,) = index._confirmed(SearchOptions(), Results((found.hit,), query=key), by_key=True)
    return replace(found, hit=hit)
