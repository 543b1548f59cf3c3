"""Gathers what a report says about one target, from one snapshot of the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.inputs import standing
from prequent.engine.settings import COMPOSITE
from prequent.engine.timeline import Timeline
from prequent.monitor.outlook import outlook
from prequent.monitor.queries import Query, View, period
from prequent.monitor.scores import Judged
from prequent.reporting.report import health
from prequent.reporting.report.dossier import Dossier
from prequent.reporting.report.record import record
from prequent.reporting.selection import Moment
from prequent.store import runs


@dataclass(frozen=True)
class Request:
    """`room` is about how many rows of forecasts and outcomes each target may add to a page."""

    as_of: Moment | None
    since: Moment | None
    series: str | None
    room: int


def dossier(view: View, request: Request) -> Dossier | None:
    """None if the selection leaves the target no round, or no model."""
    clock = view.scope.target.clock
    as_of = LATEST if request.as_of is None else period(request.as_of, clock)[1]
    view = replace(view, scope=replace(view.scope, last=min(view.scope.last, as_of)))
    scope, all_origins = view.scope, view.results.origins()
    origins = [origin for origin in all_origins if scope.first <= origin <= scope.last]
    if not origins:
        return None
    timeline = Timeline(view.inputs())
    shares = view.results.weights((EARLIEST, origins[-1]))
    weights = shares.group_by("origin", "model", maintain_order=True).agg(pl.sum("weight"))
    models = _models(view, timeline, origins, weights)
    if len(models) == 1 and not scope.wants(COMPOSITE):
        return None
    judged = Judged(Query([view]), {"as_of": request.as_of})
    recent = _since(view, [each for each in all_origins if each <= origins[-1]], request.since)
    # What came after a period's last round is no part of that period.
    until = as_of if origins[-1] == all_origins[-1] else min(as_of, scope.last)
    history = weights.filter(pl.col("origin") >= origins[0])
    return Dossier(
        scope.target,
        origins=[clock.text(origin) for origin in (origins[0], origins[-1])],
        run=view.stored.run,
        stale=not view.stored.current,
        record=record(judged.rows[0][1] if judged.rows else pl.DataFrame(), models, scope),
        outlook=outlook(
            view, timeline, origins, as_of=as_of, room=request.room, first=request.series
        ),
        weights=history.with_columns(clock.show(history["origin"])),
        health=health.health(timeline, origins, scope, as_of),
        changes=health.changes(timeline, recent, scope, until, weights) if recent[1:] else None,
        subject=models["model"][1] if scope.models and len(models) == 2 else COMPOSITE,
    )


def _models(
    view: View, timeline: Timeline, origins: Sequence[int], weights: pl.DataFrame
) -> pl.DataFrame:
    """The composite, and each selected model with its role and its weight in the newest round."""
    names = sorted(health.senders(timeline, origins, view.scope))
    roles = [standing(name, timeline.inputs.rules)[0] for name in names]
    rows = pl.DataFrame({"model": [COMPOSITE, *names], "role": [COMPOSITE, *roles]})
    newest = weights.filter(pl.col("origin") == origins[-1]).drop("origin")
    return rows.join(newest, "model", "left", maintain_order="left")


def _since(view: View, origins: Sequence[int], since: Moment | None) -> Sequence[int]:
    """The rounds from the one to compare with: by default, the last that a run published."""
    clock = view.scope.target.clock
    if since is not None:
        start = period(since, clock)[1]
        return origins[max(sum(origin <= start for origin in origins) - 1, 0) :]
    listed = runs.listing(view.connection)
    published = {run["newest_origin"] for run in listed if run["target"] == view.stored.name}
    texts = clock.show(pl.Series(origins[:-1], dtype=pl.Int64))
    places = [place for place, text in enumerate(texts) if str(text) in published]
    return origins[places[-1] if places else -2 :]
