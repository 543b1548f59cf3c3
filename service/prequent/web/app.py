"""The FastAPI application."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from anyio import CapacityLimiter
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi_swagger import patch_fastapi

from prequent.errors import PrequentError
from prequent.monitor.access import Http
from prequent.monitor.workspace import Workspace
from prequent.web import dashboard, health, tables, writing
from prequent.web.guard import Guard
from prequent.web.refusals import Refusal, response_for

# This only describes the scheme. The guard enforces it.
_BEARER = Depends(HTTPBearer(auto_error=False, description="From `prequent tokens create`."))
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused. Nothing was changed."},
    503: {"model": Refusal, "description": "The store cannot be used just now."},
}
_SWAGGER = {"validatorUrl": None, "tryItOutEnabled": True}


def create_app(
    workspace: Workspace,
    http: Http | None = None,
    *,
    failing: Callable[[], bool] = lambda: False,
    cluster: str | None = None,
) -> FastAPI:
    """`failing` tells of failures that the store could not record. Runs use `cluster`."""
    http = http or Http()
    app = FastAPI(
        title="prequent",
        version=version("prequent"),
        summary="Send forecasts and outcomes, and read the tables.",
        docs_url=None,
        swagger_ui_oauth2_redirect_url=None,
        redoc_url=None,
        max_body_size=http.body_megabytes * 2**20,
        exception_handlers={PrequentError: _refuse, RequestValidationError: _refuse},
    )
    app.state.workspace, app.state.http, app.state.failing = workspace, http, failing
    app.state.posting, app.state.running = CapacityLimiter(2), CapacityLimiter(1)
    app.state.cluster = cluster
    app.state.registry = health.registry(workspace)
    app.add_middleware(Guard, workspace=workspace, http=http)
    app.add_middleware(health.Timing, registry=app.state.registry)
    for router in (tables.router(), writing.router):
        app.include_router(router, prefix="/api", dependencies=[_BEARER], responses=_REFUSALS)
    app.include_router(health.router)
    app.include_router(dashboard.router())
    # The page's scripts are served from here: another site's would run with our rights.
    patch_fastapi(app, redirect_from_root_to_docs=False, swagger_ui_parameters=_SWAGGER)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return response_for(error)
