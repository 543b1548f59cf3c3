"""What a load balancer and Prometheus ask."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prequent.errors import StoreError
from prequent.monitor import status
from prequent.monitor.workspace import Workspace
from prequent.web.context import Store

router = APIRouter(tags=["Health"])

_METHODS = ("GET", "HEAD", "POST")


@dataclass
class Health:
    status: Literal["ok", "failing", "overdue", "no store"]


@router.get("/healthz", responses={503: {"model": Health}}, openapi_extra={"security": []})
def healthz(request: Request, response: Response, workspace: Store) -> Health:
    """Fails while a job is failing or overdue. It needs no token, and so says only one word."""
    try:
        health = Health("failing" if request.app.state.failing() else status.health(workspace))
    except StoreError:
        health = Health("no store")
    response.status_code = 200 if health.status == "ok" else 503
    return health


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Jobs, targets, alarms, notifications and requests, for Prometheus."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


class _StoreGauges(Collector):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[GaugeMetricFamily]:
        found = status.findings(self._workspace)
        jobs, targets = ([f for f in found if f.kind == kind] for kind in ("job", "target"))
        alarms = {f.name: f.count or 0 for f in found if f.kind == "alarms"}
        for state in ("failing", "overdue"):
            flags = {job.name: float(job.state == state) for job in jobs}
            yield _gauge(f"job_{state}", f"1 while the job is {state}.", "job_name", flags)
        done = {job.name: job.done_at.timestamp() for job in jobs if job.done_at}
        yield _gauge("job_success_timestamp_seconds", "Its last success.", "job_name", done)
        stale = {target.name: float(target.state == "stale") for target in targets}
        yield _gauge("target_stale", "1 while the results are out of date.", "target", stale)
        counts = {target.name: float(alarms.get(target.name, 0)) for target in targets}
        yield _gauge("alarms_open", "Alarms that nobody has acknowledged.", "target", counts)
        for name, kind, text in (
            ("notifications_waiting", "channel", "Messages that are still to be sent."),
            ("files_refused", "file", "Watched files that could not be taken."),
        ):
            count = sum(finding.count or 0 for finding in found if finding.kind == kind)
            yield GaugeMetricFamily(f"prequent_{name}", text, count)


def _gauge(name: str, text: str, label: str, values: dict[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"prequent_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def registry(workspace: Workspace) -> CollectorRegistry:
    made = CollectorRegistry()
    made.register(_StoreGauges(workspace))
    ProcessCollector(registry=made)
    return made


class Timing:
    """Labels come from the routes, never from a request, so that their number is bounded."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app = app
        labels = ["method", "route", "status"]
        self._seconds = Histogram(
            "prequent_request_seconds", "The time to answer.", labels, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                method = scope["method"] if scope["method"] in _METHODS else "other"
                route = getattr(scope.get("route"), "path", "none")
                seconds = time.perf_counter() - began
                self._seconds.labels(method, route, message["status"]).observe(seconds)
            await send(message)

        await self._app(scope, receive, timed)
