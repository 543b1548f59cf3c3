"""The routes that change something."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field

from prequent.monitor import alarms, intake, mending, recalibration, submission
from prequent.reporting.receipt import Receipt
from prequent.web.bodies import MEDIA_TYPES, as_input
from prequent.web.context import Caller, Store
from prequent.web.parameters import READING, Strict, Text, Texts, Whole, arguments, model_for

router = APIRouter(tags=["Changes"])

Reading = model_for(intake.ingest_forecasts, READING)


def _table(example: str) -> dict[str, Any]:
    records = {"schema": {"type": "array", "items": {"type": "object"}}}
    content: dict[str, Any] = {kind: {"schema": {"type": "string"}} for kind in MEDIA_TYPES}
    content["text/csv"]["example"] = example
    return {"requestBody": {"required": True, "content": content | {"application/json": records}}}


@router.post(
    "/forecasts",
    openapi_extra=_table(
        "model,target,origin,time,mean,sd\narima,sales,2025-01-04,2025-01-11,10,2"
    ),
)
async def post_forecasts(
    request: Request,
    options: Annotated[Reading, Query()],  # type: ignore[valid-type]
    workspace: Store,
    caller: Caller,
) -> Receipt:
    """Stores the table in the body, whole or not at all. The answer comes once it is on disk.

    With a model's own token, the forecasts must be that model's, and are issued now.
    """
    if caller.model is None:
        return await _ingest(request, caller, partial(intake.ingest_forecasts, workspace), options)
    submit = partial(submission.submit, workspace, caller.model)
    return await _ingest(request, caller, submit, options)


@router.post("/outcomes", openapi_extra=_table("target,time,value\nsales,2025-01-11,12"))
async def post_outcomes(
    request: Request,
    options: Annotated[Reading, Query()],  # type: ignore[valid-type]
    workspace: Store,
    caller: Caller,
) -> Receipt:
    """Stores outcomes and their revisions, in the way that forecasts are stored."""
    return await _ingest(request, caller, partial(intake.ingest_outcomes, workspace), options)


async def _ingest(
    request: Request, caller: Caller, ingest: Callable[..., Receipt], options: Strict
) -> Receipt:
    state, body = request.app.state, await request.body()

    def store() -> Receipt:
        table = as_input(body, caller.name, state.http.body_megabytes * 2**20)
        return ingest(table, **arguments(options))

    # Posts that wait for the one writer have threads of their own, and so never starve a reader.
    return await to_thread.run_sync(store, limiter=state.posting)


class Retraction(Strict):
    origin: Text = Field(description="The round, or `all`.")
    reason: Text = Field(min_length=1)
    model: Text | None = Field(None, description="A model's token always retracts its own.")
    target: Texts | None = None
    horizon: list[Whole] | None = None
    where: dict[Text, Texts] | None = None


@dataclass
class Retracted:
    batch: int
    forecasts: int


@router.post("/forecasts/retract")
def retract_forecasts(what: Retraction, workspace: Store, caller: Caller) -> Retracted:
    """Withdraws a model's forecasts. Its own token can do so only before their deadline."""
    given = what.model_dump(exclude_none=True)
    if caller.model is None:
        return Retracted(*mending.retract_forecasts(workspace, **given))
    if given.pop("model", caller.model) != caller.model:
        raise HTTPException(403, f"This token is for {caller.model!r} alone.")
    return Retracted(*submission.withdraw(workspace, caller.model, **given))


class Run(Strict):
    full: bool = Field(default=False, description="Replay from the first round.")
    target: Texts | None = None


@dataclass
class Done:
    """`run` is null where nothing was new. `replayed` counts each target's rounds."""

    run: int | None
    replayed: dict[str, int]


@router.post("/runs")
async def start_run(request: Request, workspace: Store, what: Run | None = None) -> Done:
    """Brings the results up to date, and answers when they are."""
    state, chosen = request.app.state, (what or Run()).model_dump()
    run = partial(recalibration.recalibrate, workspace, cluster=state.cluster, **chosen)
    summary = await to_thread.run_sync(run, limiter=state.running)
    return Done(summary.run, {name: done.replayed for name, done in summary.targets.items()})


class Acknowledgement(Strict):
    note: Text = Field(min_length=1, description="What is known, or what is being done.")
    target: Texts | None = None
    model: Texts | None = None
    kind: Texts | None = None


@dataclass
class Acknowledged:
    alarms: int


@router.post("/alarms/acknowledge")
def acknowledge_alarms(what: Acknowledgement, workspace: Store) -> Acknowledged:
    """Notes that the chosen open alarms are known."""
    return Acknowledged(alarms.acknowledge(workspace, **what.model_dump()))
