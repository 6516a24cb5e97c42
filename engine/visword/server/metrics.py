"""Counts and times of requests, for Prometheus."""

import math
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visword.errors import ViswordError
from visword.index import Index

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _count(index: Index) -> float:
    """The other metrics matter most when the index cannot be read."""
    try:
        return len(index)
    except ViswordError:
        return math.nan


class Metrics:
    def __init__(self, index: Index) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        Gauge("visword_images", "Images in the index", registry=registry).set_function(
            lambda: _count(index)
        )
        self.under_way = Gauge("visword_requests_under_way", "Open requests", registry=registry)
        self.requests = Counter(
            "visword_requests", "Answers", ["method", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "visword_request_seconds", "Time to answer", ["method", "route"], registry=registry
        )


class Measured:
    """Labels come from fixed sets, so no caller can make them grow or put text in them."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, started = 500, time.perf_counter()

        async def send_noted(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            with self._metrics.under_way.track_inprogress():
                await self._app(scope, receive, send_noted)
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = getattr(scope.get("route"), "path", "none")
            self._metrics.requests.labels(method, route, status).inc()
            self._metrics.seconds.labels(method, route).observe(time.perf_counter() - started)
