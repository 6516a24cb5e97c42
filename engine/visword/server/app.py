"""The ASGI application."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import prometheus_client
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware import Middleware
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from visword import __version__
from visword.index import Index
from visword.server import answers, problems
from visword.server.access import Access, for_named_origins
from visword.server.admission import Admission
from visword.server.collection_routes import collection_routes
from visword.server.duplicate_routes import duplicate_routes
from visword.server.image_routes import image_routes
from visword.server.lanes import Lanes
from visword.server.metrics import Measured, Metrics
from visword.server.removal_routes import removal_routes
from visword.server.scan import Scans
from visword.server.search_routes import search_routes
from visword.server.served import Served
from visword.server.settings import ServerSettings
from visword.server.wire import Json

STATIC = Path(__file__).with_name("static")
DESCRIPTION = (
    "Find the same object, cover, painting or place. Any text field of a form may stand in the "
    "query string instead. A key that is not valid Unicode must, percent-encoded as WTF-8."
)

mimetypes.add_type("text/javascript", ".js")  # the Windows registry may say text/plain


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return answers.with_plain_arrays(super().openapi())


def create_app(index: Index, settings: ServerSettings | None = None) -> FastAPI:
    """The API and page over an index, which warms in the background. The caller closes it."""
    settings = settings or ServerSettings()
    served = Served(index)
    lanes, metrics = Lanes(served), Metrics(index)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        served.start()
        yield
        lanes.close()
        served.close()

    app = _App(
        title="visword",
        version=__version__,
        description=DESCRIPTION,
        docs_url=None,  # FastAPI's own pages load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        responses=problems.DESCRIBED,
        generate_unique_id_function=lambda route: route.name,
        # This only describes the token. `Access` checks it, before a body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.token else [],
        middleware=[
            Middleware(Measured, metrics),
            *for_named_origins(settings),
            Middleware(Access, settings),
            Middleware(Admission, settings),
        ],
        lifespan=lifespan,
    )
    problems.handle_problems(app)
    for routes in search_routes, image_routes, collection_routes:
        app.include_router(routes(index, lanes))
    scans = Scans()
    app.include_router(duplicate_routes(index, lanes, scans))
    app.include_router(removal_routes(index, lanes, scans))
    app.include_router(_status_routes(index, served, lanes, settings, metrics))
    app.add_route("/", lambda request: FileResponse(STATIC / "index.html"), include_in_schema=False)
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _status_routes(
    index: Index, served: Served, lanes: Lanes, settings: ServerSettings, metrics: Metrics
) -> APIRouter:
    routes = APIRouter(tags=["status"])

    @routes.get("/info", response_model=answers.About)
    async def info(request: Request) -> Json:
        """The index's counts and settings, and what the server allows."""
        about = vars(await lanes.lookups.run(request, index.info))
        own = {"write": settings.write, "upload_bytes": settings.upload_bytes}
        return Json({**about, **own, "version": __version__})

    @routes.get("/health")
    async def health() -> answers.Health:
        """Answers at once, however long the queue is. It needs no token."""
        served.start()  # a mounted application has no lifespan
        return answers.Health("ready", served.is_warm)

    @routes.get("/metrics", response_class=PlainTextResponse)
    def prometheus_metrics() -> Response:
        """Metrics in Prometheus's text format."""
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    return routes
