"""The FastAPI application."""

from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from prequent.errors import PrequentError
from prequent.monitor.access import Http
from prequent.monitor.workspace import Workspace
from prequent.web.guard import Guard
from prequent.web.refusals import response_for


def create_app(
    workspace: Workspace, http: Http | None = None, *, failing: Callable[[], bool] = lambda: False
) -> FastAPI:
    """`failing` tells of failures that the store has not been able to record."""
    http = http or Http()
    app = FastAPI(
        title="prequent",
        version=version("prequent"),
        docs_url=None,
        redoc_url=None,
        max_body_size=http.body_megabytes * 2**20,
        exception_handlers={PrequentError: _refuse, RequestValidationError: _refuse},
    )
    app.state.workspace, app.state.http, app.state.failing = workspace, http, failing
    app.add_middleware(Guard, workspace=workspace, http=http)
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    return response_for(error)
