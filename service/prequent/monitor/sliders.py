"""What the what-if sliders need: the members to mix, and the composite under other priors."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine import what_if
from prequent.engine.inputs import standing
from prequent.engine.issued import Issued
from prequent.engine.panel import Panel
from prequent.engine.step import speaking
from prequent.engine.support import KINDS
from prequent.engine.timeline import Timeline
from prequent.errors import UsageError
from prequent.monitor.composites import Composites
from prequent.monitor.queries import View, query
from prequent.monitor.questions import Bench
from prequent.monitor.workspace import Workspace
from prequent.reporting import forecasts as views
from prequent.reporting.report.dossier import with_series
from prequent.reporting.report.mixer import MOST_THRESHOLDS, Mixer, above, as_lists, thresholds
from prequent.store import inputs


def mixer(
    view: View, timeline: Timeline, newest: Composites, series: Sequence[str], room: int
) -> Mixer | None:
    """For the furthest task of each series, as far as `room` allows. `newest` has their tasks."""
    origin = newest.tasks["tick"][0]
    tasks, keys = _furthest(view, timeline, origin, series, room), view.scope.keys
    places = np.searchsorted(newest.tasks["composite_row"], tasks["composite_row"])
    numbers, issued = tasks["task"].to_numpy(), newest.issued.take(places)
    members, entries = _own_forecasts(timeline, numbers, issued)
    if not members.numeric:
        return None
    whole = (timeline.settings.kind or KINDS[timeline.kinds[tasks["round"][0]]]) == "count"
    forecasts, roster = members.forecasts, timeline.roster
    grid = thresholds(forecasts, members.task, issued.composite, whole=whole)
    named = zip(view.scope.target.keys, keys, strict=True)
    where = (
        pl.struct(pl.col(own).alias(key) for key, own in named).struct.json_encode()
        if keys
        else pl.lit("{}")
    )
    heads = views.audit(tasks.select("series", "time", "horizon", where=where), issued)
    heads = heads.with_columns(thresholds=as_lists(grid), above=above(issued.composite, grid))
    rows = entries.select(
        series=tasks["series"].gather(members.task),
        model=pl.Series(roster.models).gather(members.model),
        scenario=pl.Series(roster.scenarios).gather(members.scenario),
        lends=pl.col("scenario") == entries.get_column("stated", default=entries["scenario"]),
        mean=forecasts.mean(),
        variance=forecasts.variance(),
        above=above(forecasts, grid[members.task]),
    )
    heads, rows = (each.filter(pl.col("above").list.len() > 2) for each in (heads, rows))
    priors = _priors(timeline, origin, rows)
    return Mixer(heads, rows, priors) if len(priors) else None


def _furthest(
    view: View, timeline: Timeline, origin: int, series: Sequence[str], room: int
) -> pl.DataFrame:
    tasks = timeline.tasks.filter("combined", pl.col("origin") == origin)
    tasks = with_series(view.scope.named(tasks, timeline.roster.series), view.scope.keys)
    order = pl.DataFrame({"series": series}, {"series": pl.String})
    tasks = order.join(tasks.unique("series", keep="last"), "series", maintain_order="left")
    voices = len(timeline.entries_of(tasks["task"].to_numpy())) / len(tasks)
    return tasks.head(max(1, int(room / (MOST_THRESHOLDS * (voices + 2))))).sort("task")


def _own_forecasts(timeline: Timeline, tasks: Ints, issued: Issued) -> tuple[Panel, pl.DataFrame]:
    """The members as they entered the composites, less what they borrowed from one another."""
    places = timeline.entries_of(tasks)
    panel = timeline.panel(tasks, timeline.load(places))
    members, entries = speaking(panel.members, issued), timeline.entries[places].filter("member")
    if members.author is None:
        return members, entries
    own = np.flatnonzero(members.model == members.author)
    return members.take(own), entries[own]


def _priors(timeline: Timeline, origin: int, members: pl.DataFrame) -> pl.DataFrame:
    """A slider for each model and each scenario, where there is more than one."""
    models = members["model"].unique().sort()
    rows = [("model", name, standing(name, timeline.inputs.rules)[1]) for name in models]
    rows = rows if len(rows) > 1 else []
    names = [name for name in members["scenario"].unique() if name]
    if (odds := timeline.odds) and len(names) > 1:
        offered = pl.DataFrame({"scenario": [odds.names.index(name) for name in names]})
        table = odds.table(offered.with_columns(occasion=0, moment=pl.lit(origin, pl.Int64)))
        chances = table.select("scenario", "scenario_prior").iter_rows()
        rows = [*(("scenario", odds.names[number], prior) for number, prior in chances), *rows]
    return pl.DataFrame(rows, ["kind", "name", "prior"], orient="row")


class Trials:
    """Answers a round under other priors. It keeps the last round's state, for the next move."""

    def __init__(self) -> None:
        self._kept: tuple[object, Bench] | None = None

    def composite(
        self,
        workspace: Workspace,
        priors: Mapping[str, float],
        grid: Sequence[float],
        *,
        target: str,
        origin: str,
        series: str,
        horizon: int | None,
    ) -> dict[str, object]:
        """The composite's chance of a value above each of `grid`, and its audit."""
        with query(workspace, {"target": target}) as found:
            view = found.views[0]
            key, kept = (view.stored.id, view.stored.revision, origin), self._kept
            if kept is None or kept[0] != key:
                kept = self._kept = key, Bench(view, origin)
            bench = copy(kept[1])
            if bench.number < 0:
                raise UsageError(f"{target!r} has no round at {origin}.")
            # What was kept would read through a connection that has closed.
            live = inputs.stock(view.connection, view.stored.id, view.scope.target).inputs
            bench.inputs = replace(bench.inputs, load=live.load, peers=live.peers)
            trial = bench.trial(next(what_if.corners(priors)))
        tasks = with_series(trial.tasks, view.scope.keys)
        task = tasks.filter(pl.col("series") == series, pl.col("horizon").eq_missing(horizon))[:1]
        if task.is_empty():
            raise UsageError("With those priors, no member answers this task.")
        issued = trial.issued.take(task["row"].to_numpy())
        audit = views.audit(task.select("row"), issued).drop("row").row(0, named=True)
        return audit | {"above": above(issued.composite, np.array([grid])).to_list()[0]}
