"""What a model may do with its own token. It cannot backdate, or speak for another."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

import polars as pl

from prequent.engine.clock import DAY
from prequent.engine.inputs import Inputs
from prequent.engine.records import Delivery, ForecastRecords
from prequent.errors import InputError, Problem
from prequent.ingest import delivery as reading
from prequent.ingest.inputs import Input
from prequent.ingest.options import ReadOptions
from prequent.monitor import intake, mending
from prequent.monitor.workspace import Workspace, present, with_data
from prequent.reporting.receipt import Receipt
from prequent.reporting.selection import Moment, Selection
from prequent.store import inputs, models

# Hubs take a round's forecasts in the week before its origin.
_EARLY = 7 * DAY


def submit(
    workspace: Workspace, model: str, table: Input, /, **options: Unpack[intake.IngestOptions]
) -> Receipt:
    """Stores that model's forecasts as issued now, whatever the table says."""
    for name in ("restate", "settings", "issued_at"):
        if options.get(name):
            rule = f"a model's token cannot give {name}"
            raise InputError([Problem(table.name, rule, "Leave it out, or ask the operator")])

    def read(given: ReadOptions, context: reading.Context) -> Delivery:
        # The same table can be news again, as after a retraction.
        context = replace(context, is_stored=lambda name, digest: False)
        delivery = reading.read_forecasts([table], given, context)
        if any("no 'model' column" in str(each) for each in delivery.sources[0].problems):
            delivery = reading.read_forecasts([table], given | {"model": model}, context)
        return _as_own(workspace, model, delivery)

    return intake.take(workspace, "forecasts", read, options)


def withdraw(
    workspace: Workspace, own: str, origin: Moment, *, reason: str, **selection: Unpack[Selection]
) -> tuple[int, int]:
    selection["model"] = glob.escape(own)
    return mending.retract_forecasts(
        workspace, origin, reason=reason, only_in_time=True, **selection
    )


def _as_own(workspace: Workspace, model: str, delivery: Delivery) -> Delivery:
    source = delivery.sources[0].name
    with workspace.database.read() as connection:
        known = {stored.name: (stored.id, target) for stored, target in with_data(connection)}
        names = {old for old, new in models.current_names(connection).items() if new == model}
        if strange := delivery.targets.keys() - known.keys():
            rule = f"there is no target {min(strange)!r}, and a model's token cannot start one"
            raise InputError([Problem(source, rule, "Check the name, or ask the operator")])
        now, stamps = workspace.now(), {}
        for name in delivery.targets:
            held = inputs.read(connection, *known[name])
            stamps[name] = present(connection, known[name][0], held, now)
            if problems := list(_out_of_turn(delivery, held, stamps[name])):
                raise InputError(problems)
    # A layout may declare settings, such as the step. Those of the store stand.
    delivery.targets = {name: known[name][1] for name in delivery.targets}
    for records in delivery.forecasts:
        for line, other in records.keys.filter(~pl.col("model").is_in(names))[
            "line", "model"
        ].rows():
            rule = f"this token is for {model!r} alone"
            raise InputError([Problem(source, rule, "Correct the name", line, "model", other)])
    if any(records.keys["issued_at"].count() for records in delivery.forecasts):
        delivery.notes.append("The table's issued_at was ignored: the service's clock decides.")
    if delivery.outcomes:
        delivery.outcomes = []
        delivery.notes.append("The table's outcomes were ignored: a model's token cannot give any.")
    delivery.forecasts = [
        _stamped(records, stamps[records.target], delivery) for records in delivery.forecasts
    ]
    return delivery


def _out_of_turn(delivery: Delivery, held: Inputs, moment: int) -> Iterator[Problem]:
    """One model's slip must not become everyone's newest round, or move everyone's deadlines."""
    source, clock = delivery.sources[0].name, held.target.clock
    own = [each.keys for each in delivery.forecasts if each.target == held.target.name]
    if not own or held.forecasts.is_empty():
        return
    sent = pl.concat(keys.select("line", "origin", "time") for keys in own)
    soon = held.later(pl.Series([moment]), "1")[0] + (clock.kind != "integer") * _EARLY
    early = (pl.col("origin") > soon) & ~pl.col("origin").is_in(held.forecasts["origin"].implode())
    for line, origin in sent.filter(early).select("line", "origin").head(1).rows():
        rule = "this round is too far ahead for a model's token to open"
        remedy = "Correct the origin, or send it nearer the time"
        yield Problem(source, rule, remedy, line, "origin", clock.text(origin))
    tasks = pl.concat(frame.select("origin", "time") for frame in (held.forecasts, sent))
    step = replace(held, forecasts=tasks).step
    # Skipping a round can lengthen a young target's step, which the next round puts right.
    if step != held.step and not clock.divides(held.step, tasks["time"].unique()):
        rule = f"these times would change the target's step from {held.step} to {step}"
        yield Problem(source, rule, "Correct them, or ask the operator to set the step")


def _stamped(records: ForecastRecords, moment: int, delivery: Delivery) -> ForecastRecords:
    issued = pl.lit(moment, pl.Int64)
    if delivery.targets[records.target].clock.kind == "integer":
        # This clock stands still within a round, so only the order of arrival tells versions apart.
        issued = pl.when(pl.col("origin") + 1 < moment).then(issued)
    return replace(records, keys=records.keys.with_columns(issued_at=issued))
