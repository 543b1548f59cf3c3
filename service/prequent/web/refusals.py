"""The one place where errors become HTTP responses."""

import logging
from dataclasses import asdict

from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from prequent.errors import InputError, Problem, StoreError, UsageError
from prequent.monitor.crew import ClusterError

log = logging.getLogger(__name__)

_MOST_PROBLEMS = 100


class Refusal(BaseModel):
    """What was wrong and what to do. `problems` are the faults in a table that was sent."""

    detail: str
    problems: list[Problem] = []


def response_for(error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        if any(isinstance(each.get("input"), bytes) for each in error.errors()):
            return _answer("Send the body as JSON, with `Content-Type: application/json`.", 422)
        faults = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()]
        return _answer(" ".join(faults), 422)
    if isinstance(error, StoreError | ClusterError):
        # Its message says where the store is, which is the operator's business.
        log.error("%s", error)
        what = "store" if isinstance(error, StoreError) else "cluster"
        detail = f"The {what} cannot be used just now: the service's log says why. Try again."
        return JSONResponse({"detail": detail}, 503, {"Retry-After": "30"})
    if isinstance(error, InputError):
        problems = error.problems[:_MOST_PROBLEMS]
        body = {"detail": "\n".join(map(str, problems)), "problems": list(map(asdict, problems))}
        return JSONResponse(body, 422)
    return _answer(str(error), 422 if isinstance(error, UsageError) else 400)


def _answer(detail: str, status: int) -> JSONResponse:
    # It may quote half of a surrogate pair, which JSON allows and UTF-8 does not.
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
