"""The dashboard: the report for any target, series and past round, and the sliders' answers."""

from functools import lru_cache
from threading import Lock
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import FiniteFloat

from prequent.errors import UsageError
from prequent.monitor import report as reports
from prequent.monitor.sliders import Trials
from prequent.monitor.workspace import Workspace
from prequent.reporting.report.document import Report
from prequent.reporting.report.mixer import MOST_THRESHOLDS
from prequent.reporting.report.page import Live, page, refusal
from prequent.web.context import Store
from prequent.web.parameters import Whole

_PAST_PAGES = 16


def router() -> APIRouter:
    routes, trials = APIRouter(include_in_schema=False), Trials()
    # A page holds a whole target in memory while it is made, so they are made in turn.
    turn = Lock()

    @lru_cache(_PAST_PAGES)
    def past(
        workspace: Workspace, target: str, origin: str, series: str | None, _: object
    ) -> Report:
        """Going back in time scores every forecast afresh, which is worth keeping."""
        return reports.report(workspace, target=target, as_of=origin, series=series)

    @routes.get("/")
    def dashboard(
        workspace: Store, target: str = "", origin: str = "", series: str | None = None
    ) -> HTMLResponse:
        if not workspace.database.exists():
            return HTMLResponse(
                page(Report([], {}, workspace.now(), {}, None), Live([], "", [], None))
            )
        contents = reports.contents(workspace)
        name = target or next(iter(contents), "")
        origins = contents[name].origins if name in contents else []
        if (target and target not in contents) or (origin and origin not in origins):
            missing = f"round {origin!r} of {name!r}" if name in contents else f"target {name!r}"
            return HTMLResponse(refusal(f"There are no results for the {missing}."), 404)
        with turn:
            if origin:
                made = past(workspace, name, origin, series, contents[name].version)
            else:
                made = reports.report(workspace, target=name or None, series=series)
        return HTMLResponse(page(made, Live(list(contents), name, origins, origin or None)))

    @routes.get("/dashboard/what-if")
    def what_if(
        workspace: Store,
        target: str,
        origin: str,
        priors: str,
        above: Annotated[list[FiniteFloat], Query(max_length=2 * MOST_THRESHOLDS)],
        series: str = "",
        horizon: Whole | None = None,
    ) -> Response:
        try:
            tried = msgspec.json.decode(priors, type=dict[str, float])
        except msgspec.DecodeError as error:
            raise UsageError(f"priors must be a JSON object of numbers: {error}.") from None
        answer = trials.composite(
            workspace, tried, above, target=target, origin=origin, series=series, horizon=horizon
        )
        return Response(msgspec.json.encode(answer), media_type="application/json")

    return routes
