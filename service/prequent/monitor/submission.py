"""What a model may do with its own token. It cannot backdate, or speak for another."""

import glob
from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

import polars as pl

from prequent.engine import deadlines, knowledge
from prequent.engine.clock import DAY
from prequent.engine.inputs import Inputs
from prequent.engine.records import Delivery, ForecastRecords
from prequent.errors import InputError, PrequentError, Problem
from prequent.ingest import delivery as reading
from prequent.ingest.inputs import Input
from prequent.ingest.options import ReadOptions
from prequent.monitor import intake, mending
from prequent.monitor.workspace import Workspace, present, with_data
from prequent.reporting.receipt import Receipt
from prequent.reporting.selection import Moment, Selection
from prequent.store import inputs, models, windows

# Hubs take a round's forecasts in the week before its origin.
_EARLY = 7 * DAY
_MOST_PROBLEMS = 100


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
    return mending.retract_forecasts(workspace, origin, reason=reason, check=_in_time, **selection)


def _in_time(rows: pl.DataFrame, held: Inputs, moment: int) -> None:
    if late := len(rows.filter(deadlines.deadline_of(rows, held) < moment)):
        fault = f"The deadline has passed for {late:,}"
    elif answered := len(_answered(rows, held)):
        fault = f"The outcome has arrived for {answered:,}"
    else:
        return
    raise PrequentError(
        f"{fault} of those forecasts, so none was withdrawn. Only the operator can do that now."
    )


def _answered(rows: pl.DataFrame, held: Inputs) -> pl.DataFrame:
    """The rows whose outcome has arrived since their origin, as it can before the deadline.

    One that was known at the origin is no hindsight: every model had it, and it teaches nothing.
    """
    as_text = pl.col("series").cast(pl.String)
    tasks = rows.with_columns(as_text, held.horizons(rows)).with_row_index("task")
    recent = held.outcomes.filter((pl.col("time") >= pl.lit(rows["time"].min())).fill_null(True))
    released = knowledge.releases(replace(held, outcomes=recent, known_step=held.step))
    released, zeros = released.with_columns(as_text), held.settings.absent == "zero"
    changes = knowledge.for_tasks(tasks, released, release=None, absent_is_zero=zeros)
    first = changes.group_by("task").agg(pl.col("as_of").min())
    return tasks.join(first, on="task").filter(pl.col("as_of") > pl.col("origin")).sort("task")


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
            target_id, target = known[name]
            outline = windows.outline(connection, [target_id])
            held = replace(inputs.stock(connection, target_id, target).inputs, forecasts=outline)
            stamps[name] = present(connection, target_id, held, now)
            if problems := list(_problems(delivery, held, stamps[name])):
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


def _problems(delivery: Delivery, held: Inputs, moment: int) -> Iterator[Problem]:
    """Of the forecasts that are `held`, only the origins and times are needed."""
    source, clock = delivery.sources[0].name, held.target.clock
    own = [each.keys for each in delivery.forecasts if each.target == held.target.name]
    if not own:
        return
    columns = ("line", "origin", "time", pl.col("series").cast(pl.String))
    sent = pl.concat(keys.select(columns) for keys in own).sort("line")
    if held.forecasts.is_empty():
        held = replace(held, forecasts=sent)  # They give the step.
    else:
        yield from _out_of_turn(source, sent, held, moment)
    # A late forecast is kept and counts for nothing, so it needs no refusal.
    timely = sent.filter(deadlines.deadline_of(sent, held) >= moment)
    for line, time in _answered(timely, held).select("line", "time").head(_MOST_PROBLEMS).rows():
        rule, value = "its outcome has arrived", None if time is None else clock.text(time)
        yield Problem(source, rule, "Leave this forecast out", line, "time", value)


def _out_of_turn(source: str, sent: pl.DataFrame, held: Inputs, moment: int) -> Iterator[Problem]:
    """One model's slip must not become everyone's newest round, or move everyone's deadlines."""
    clock = held.target.clock
    # On an integer clock a new round is itself the passing of time, and would close the last.
    soon = moment if clock.kind == "integer" else held.later(pl.Series([moment]), "1")[0] + _EARLY
    early = (pl.col("origin") > soon) & ~pl.col("origin").is_in(held.forecasts["origin"].implode())
    for line, origin in sent.filter(early).select("line", "origin").head(1).rows():
        rule = "this round is too far ahead for a model's token to open"
        remedy = (
            "Correct the origin, send it nearer the time, or ask the operator to open the round"
        )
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
