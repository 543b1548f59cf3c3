"""Gathers what a report says about one target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from prequent.engine import deadlines
from prequent.engine.clock import EARLIEST
from prequent.engine.events import Alarm
from prequent.engine.inputs import ModelRule, standing
from prequent.engine.settings import COMPOSITE
from prequent.engine.timeline import Timeline
from prequent.engine.windows import Windows
from prequent.monitor import diagnostics, scenarios
from prequent.monitor.layouts import Versions, windows_in
from prequent.monitor.log import log_of
from prequent.monitor.outlook import PAST_TIMES, Sight, as_published, outlook
from prequent.monitor.queries import Query, View
from prequent.monitor.scores import Judged
from prequent.monitor.workspace import Workspace
from prequent.reporting.alarms import Log
from prequent.reporting.calibration import calibration
from prequent.reporting.explanations import Records
from prequent.reporting.report.dossier import Dossier, Record
from prequent.reporting.report.findings import alarm_name
from prequent.reporting.report.health import Activity, changes, health
from prequent.reporting.report.record import of_models, record
from prequent.reporting.selection import Moment, Selection
from prequent.store import copies, runs


@dataclass(frozen=True)
class Request:
    """`room` is about how many rows of forecasts and outcomes each target may add to a page."""

    as_of: Moment | None
    since: Moment | None
    now: datetime
    series: str | None
    room: int


def dossier(view: View, request: Request) -> Dossier | None:
    """None if the selection leaves the target no round, or no model."""
    view = view.until(as_of := view.tick(request.as_of))
    scope, clock, every = view.scope, view.scope.target.clock, view.results.origins()
    windows = windows_in(view)
    history = windows.history
    if not (spans := windows.runs(np.flatnonzero(history.origins <= scope.last))):
        return None
    activity = Activity.joined(Activity.of(windows.whole(run), scope, as_of) for run in spans)
    so_far = [origin for origin in every if origin in activity.origins]
    if not (origins := [origin for origin in so_far if origin >= scope.first]):
        return None
    weights = _weights(view, origins[-1])
    models = _models(activity.senders(origins), history.inputs.rules, origins[-1], weights)
    if not (own := [model for model in models["model"] if scope.wants(model)]):
        return None
    subject = own[0] if len(own) == 1 else models["model"][0]
    sight = Sight(as_of, request.room, request.series, subject != COMPOSITE and bool(scope.models))
    newest = outlook(view, _newest_rounds(windows, origins), activity.asked, origins, sight)
    del windows  # it holds a timeline
    recent = _since(view, so_far, request)
    # What came after a past period is no news of that period.
    until = as_of if every[-1] <= scope.last else scope.last
    since = recent[0] if recent[1:] else EARLIEST
    found, alarms = _judged(view, request, models, _log_until(view, until), since)
    shown, own_weights = weights.filter(pl.col("origin") >= origins[0]), scope.of_models(weights)
    return Dossier(
        scope.target,
        origins=[str(each) for each in clock.exactly(pl.Series([origins[0], origins[-1]]))],
        run=view.stored.run,
        stale=not view.stored.current,
        record=found,
        outlook=as_published(view, newest, _publishers(view, origins[-1:]).get(origins[-1])),
        weights=shown.with_columns(clock.exactly(shown["origin"])),
        health=health(history, activity, origins, as_of, _late(view, origins)),
        changes=changes(history, activity, recent, until, own_weights) if recent[1:] else None,
        alarms=alarms,
        subject=subject,
        has_scenarios=any(history.roster.scenarios),
    )


def _weights(view: View, last: int) -> pl.DataFrame:
    """Each model's in each round, under all scenarios together."""
    shares = view.results.weights((EARLIEST, last))
    return shares.group_by("origin", "model", maintain_order=True).agg(pl.sum("weight"))


def _newest_rounds(windows: Windows, origins: Sequence[int]) -> Timeline:
    """The last of those rounds, with as many of the ones that a fan shows as fit in memory."""
    rounds = np.searchsorted(windows.history.origins, origins[-1 - PAST_TIMES :])
    return windows.whole(windows.runs(rounds[::-1])[0][::-1])


def _late(view: View, origins: Sequence[int]) -> int:
    versions = Versions(view.scoped(first=origins[0], last=origins[-1]))
    return sum(int(deadlines.judged(inputs)["late"].sum()) for inputs in versions)


def completed(
    workspace: Workspace, dossier: Dossier, selection: Selection, as_of: Moment | None
) -> Dossier:
    """Adds the tables that only some targets have."""
    own: Selection = {**selection, "target": dossier.name}
    if dossier.has_scenarios:
        span: Selection = {"target": dossier.name, "end": as_of or own.get("end")}
        history = scenarios.scenarios(workspace, history=True, **span).frame
        dossier = replace(dossier, scenarios=history.rename({"as_of": "origin"}))
    if dossier.record.board["brier"].count() and "probability" in dossier.outlook.composite.columns:
        curves = diagnostics.reliability(workspace, curve=True, as_of=as_of, **own).frame
        dossier = replace(dossier, record=replace(dossier.record, reliability=curves))
    return dossier


def _models(
    senders: set[str], rules: Sequence[ModelRule], origin: int, weights: pl.DataFrame
) -> pl.DataFrame:
    """The composite if there is one, and each sender, with its role and weight at that origin."""
    names = sorted(senders)
    roles = [standing(name, rules)[0] for name in names]
    rows = pl.DataFrame({"model": [COMPOSITE, *names], "role": [COMPOSITE, *roles]})
    if weights.is_empty():
        rows = rows[1:]
    newest = weights.filter(pl.col("origin") == origin).drop("origin")
    return rows.join(newest, "model", "left", maintain_order="left")


def _publishers(view: View, origins: Sequence[int], by: datetime | None = None) -> dict[int, int]:
    """For each of those rounds that was the newest at some run, the first such run."""
    shown = view.scope.target.clock.show(pl.Series(origins, dtype=pl.Int64))
    ticks = dict(zip(map(str, shown), origins, strict=True))
    listed: Sequence[Any] = runs.listing(view.connection)
    return {
        ticks[run["newest_origin"]]: run["run"]
        for run in reversed(listed)
        if run["target"] == view.stored.name
        and run["newest_origin"] in ticks
        and (by is None or run["finished_at"] <= by)
    }


def _since(view: View, origins: Sequence[int], request: Request) -> Sequence[int]:
    """The rounds from the one to compare with. By default, that is the last that a run had
    published by the service's previous report, or else by now."""
    if request.since is not None:
        start = view.tick(request.since)
    else:
        # A report of the same day is one that the service will replace.
        reports = copies.listing(view.connection, "report").values()
        previous = max((at for at in reports if at.date() < request.now.date()), default=None)
        published = _publishers(view, origins[:-1], previous)
        start = max(published, default=origins[-2:][0])
    return origins[max(sum(origin <= start for origin in origins) - 1, 0) :]


def _log_until(view: View, until: int) -> Log:
    """The alarms as they stood then."""
    log, entries = log_of(view), []
    for entry in log.entries:
        if sightings := [event for event in entry.alarm.sightings if event.at <= until]:
            end = entry.alarm.cleared
            cleared = end if end and end.at <= until else None
            entries.append(replace(entry, alarm=Alarm(sightings, cleared)))
    origins = [origin for origin in log.origins if origin <= until]
    return replace(log, origins=origins, entries=entries)


def _judged(
    view: View, request: Request, models: pl.DataFrame, log: Log, since: int
) -> tuple[Record, pl.DataFrame]:
    """The record, and the alarms that stand or were cleared after `since`. Among those, `new`
    marks the ones raised after it."""
    names = models["model"].to_list()
    entries = [
        entry
        for entry in log.entries
        if (
            entry.model in names and view.scope.wants(entry.model)
            if entry.model
            else not view.scope.models
        )
        and not (entry.alarm.cleared and entry.alarm.cleared.at <= since)
    ]
    shown = replace(log, entries=entries)
    alone = Query([view.scoped(models=())])
    records = Records(shown.to_explain)
    with alone.held:
        (scored,) = Judged(alone, {"as_of": request.as_of}).batches
        judged = calibration(records.tapping(of_models(scored.counted, names)), ["model"])
        found = record(scored.counted, judged, models, view.scope)
    verdicts = dict(view.scope.of_models(found.board).select("model", "verdict").iter_rows())
    remarks = {
        model: alarm_name(remark)
        for model, verdict in verdicts.items()
        if (remark := log.beside(model, verdict))
    }
    table = shown.table(records, verdicts)
    new = {(entry.model, entry.kind) for entry in entries if entry.alarm.raised.at > since}
    marks = [pair in new for pair in table.select("model", "kind").iter_rows()]
    return replace(found, remarks=remarks), table.with_columns(
        new=pl.Series(marks, dtype=pl.Boolean)
    )
