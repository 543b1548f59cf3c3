"""Every table, a page at a time."""

import inspect
import json
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from prequent.monitor import (
    alarms,
    backtest,
    bounds,
    diagnostics,
    forecasts,
    listings,
    questions,
    scenarios,
    scores,
    status,
    supposition,
    totals,
)
from prequent.reporting.table import Table
from prequent.web.context import Store
from prequent.web.parameters import SELECTING, Strict, arguments, model_for

# A new table needs a line here, and one in `parameters` for any argument that is new too.
TABLES: dict[str, Callable[..., Table]] = {
    "forecast": forecasts.forecast,
    "weights": forecasts.weights,
    "audit": forecasts.audit,
    "scores": scores.scores,
    "calibration": scores.calibration,
    "pit": scores.pit,
    "coverage": scores.coverage,
    "alarms": alarms.alarms,
    "worst-series": alarms.worst_series,
    "compare": diagnostics.compare,
    "reliability": diagnostics.reliability,
    "errors": diagnostics.errors,
    "bounds": bounds.bounds,
    "bounds-record": bounds.bounds_record,
    "total": totals.total,
    "ask": questions.ask,
    "suppose": supposition.suppose,
    "backtest": backtest.backtest,
    "scenarios": scenarios.scenarios,
    "targets": listings.targets,
    "models": listings.models,
    "outcomes": listings.outcomes,
    "late": listings.late,
    "batches": listings.batches,
    "runs": listings.runs,
    "notifications": status.notifications,
    "status": status.status,
}
_CHANGING_WITH_THE_CLOCK = {"status"}

_JSON = "application/json"
_MOST_BYTES = 256 * 2**20
_MOST_TABLES = 256


class Paging(Strict):
    limit: int = Field(1000, ge=1, le=100_000, description="The most rows in a page.")
    offset: int = Field(0, ge=0, le=10**12, description="The rows to skip.")
    format: Literal["json", "csv"] = "json"


class Page(BaseModel):
    rows: list[dict[str, Any]]
    total: int = Field(description="The rows in all pages.")
    next: str | None = Field(description="The next page's path and query.")
    generation: int = Field(
        description="Pages that agree in this come from one state of the store."
    )
    stale: list[str] = Field(description="The targets whose results are out of date.")
    notes: list[str]


class Shelf:
    """The tables computed since the store last changed, so that paging computes each once."""

    def __init__(self) -> None:
        self._generation = -1
        self._tables: OrderedDict[str, Table] = OrderedDict()
        self._guard = threading.Lock()
        # Callers who ask alike wait for the first. Few at a time also bounds the memory in use.
        self._computing = [threading.Lock() for _ in range(8)]

    def get(self, generation: int, key: str, compute: Callable[[], Table]) -> Table:
        if (table := self._find(generation, key)) is None:
            with self._computing[hash(key) % len(self._computing)]:
                if (table := self._find(generation, key)) is None:
                    table = compute()
                    self._keep(generation, key, table)
        return table

    def _find(self, generation: int, key: str) -> Table | None:
        with self._guard:
            if generation != self._generation:
                self._generation, self._tables = generation, OrderedDict()
            if key in self._tables:
                self._tables.move_to_end(key)
            return self._tables.get(key)

    def _keep(self, generation: int, key: str, table: Table) -> None:
        with self._guard:
            if generation == self._generation:
                kept = self._tables
                kept[key] = table
                while len(kept) > _MOST_TABLES or (
                    len(kept) > 1
                    and sum(each.frame.estimated_size() for each in kept.values()) > _MOST_BYTES
                ):
                    kept.popitem(last=False)


def router() -> APIRouter:
    routes, shelf = APIRouter(tags=["Tables"]), Shelf()
    for name, operation in TABLES.items():
        summary, _, description = (inspect.getdoc(operation) or "").partition("\n\n")
        routes.get(
            f"/{name}",
            operation_id=name.replace("-", "_"),
            summary=" ".join(summary.split()),
            description=description,
            response_model=Page,
            responses={200: {"content": {"text/csv": {}}}},
        )(_endpoint(name, operation, shelf))
    return routes


def _endpoint(name: str, operation: Callable[..., Table], shelf: Shelf) -> Callable[..., Response]:
    parameters = inspect.signature(operation).parameters.values()
    positional = [each.name for each in parameters if each.kind is each.POSITIONAL_ONLY][1:]

    def endpoint(query: Paging, request: Request, workspace: Store) -> Response:
        given = {
            key: value for key, value in arguments(query).items() if key not in Paging.model_fields
        }
        key, generation = repr((name, given)), workspace.database.generation()

        def compute() -> Table:
            return operation(workspace, *(given.pop(each) for each in positional), **given)

        table = (
            compute() if name in _CHANGING_WITH_THE_CLOCK else shelf.get(generation, key, compute)
        )
        return _page(table, query, request, generation)

    endpoint.__annotations__["query"] = Annotated[model_for(operation, SELECTING, Paging), Query()]
    return endpoint


def _page(table: Table, paging: Paging, request: Request, generation: int) -> Response:
    total, stop = len(table.frame), paging.offset + paging.limit
    text = Table(table.frame.slice(min(paging.offset, total), paging.limit)).text(paging.format)
    headers = {"X-Total-Count": str(total), "X-Stale-Targets": str(len(table.stale))}
    following = None
    if stop < total:
        following = f"{request.url.path}?{request.url.include_query_params(offset=stop).query}"
        headers["Link"] = f'<{following}>; rel="next"'
    if paging.format == "csv":
        return Response(text, headers=headers, media_type="text/csv")
    about = {"total": total, "next": following, "generation": generation}
    rest = json.dumps(about | {"stale": table.stale, "notes": table.notes})
    return Response(f'{{"rows": {text.rstrip()}, {rest[1:]}', headers=headers, media_type=_JSON)
