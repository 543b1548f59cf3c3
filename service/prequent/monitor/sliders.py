"""What the what-if sliders need: the members to mix, and the composite under other priors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from prequent.engine import what_if
from prequent.engine.inputs import standing
from prequent.engine.issued import Issued
from prequent.engine.step import speaking
from prequent.engine.support import KINDS
from prequent.engine.timeline import Timeline
from prequent.errors import UsageError
from prequent.monitor.queries import View, query
from prequent.monitor.questions import Bench
from prequent.monitor.workspace import Workspace
from prequent.reporting import forecasts as views
from prequent.reporting.report.dossier import with_series
from prequent.reporting.report.mixer import MOST_THRESHOLDS, Mixer, above, thresholds
from prequent.store import blocks


def mixer(
    view: View, timeline: Timeline, origin: int, issued: Issued, series: Sequence[str], room: int
) -> Mixer | None:
    """For the furthest task of each series, as far as `room` allows. `issued` is the round's."""
    tasks = timeline.tasks.filter("combined", pl.col("origin") == origin)
    tasks = with_series(view.scope.named(tasks, timeline.roster.series), view.scope.target.keys)
    order = pl.DataFrame({"series": series}, {"series": pl.String})
    tasks = order.join(tasks.unique("series", keep="last"), "series", maintain_order="left")
    voices = len(timeline.entries_of(tasks["task"].to_numpy())) / max(len(tasks), 1)
    tasks = tasks.head(max(1, int(room / (MOST_THRESHOLDS * (voices + 2)))))
    whole = (timeline.settings.kind or KINDS[timeline.kinds[tasks["round"][0]]]) == "count"
    pieces = [
        _task(view, timeline, task, issued.take(task["composite_row"].to_numpy()), whole=whole)
        for task in tasks.iter_slices(1)
    ]
    if not (usable := [piece for piece in pieces if piece]):
        return None
    heads, members = (pl.concat(frames) for frames in zip(*usable, strict=True))
    priors = _priors(timeline, origin, members)
    return Mixer(heads, members, priors) if len(priors) else None


def _task(
    view: View, timeline: Timeline, task: pl.DataFrame, issued: Issued, *, whole: bool
) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    number, roster = task["task"].to_numpy(), timeline.roster
    places = timeline.entries_of(number)
    panel = timeline.panel(number, timeline.load(places, partial(blocks.load, view.connection)))
    members, entries = speaking(panel.members, issued), timeline.entries[places].filter("member")
    own = np.flatnonzero(
        members.model == (members.model if members.author is None else members.author)
    )
    forecasts, entries = members.forecasts.take(own), entries[own]
    if not members.numeric or not len(grid := thresholds(forecasts, issued.composite, whole=whole)):
        return None
    lists = pl.List(pl.Float64)
    head = views.audit(task.select("series", "time", "horizon"), issued).with_columns(
        thresholds=pl.Series(grid[None]).cast(lists),
        above=pl.Series(above(issued.composite, grid)).cast(lists),
        where=pl.lit(task.select(pl.struct(view.scope.target.keys).struct.json_encode()).item())
        if view.scope.target.keys
        else pl.lit("{}"),
    )
    return head, entries.select(
        series=pl.lit(task["series"][0]),
        model=pl.Series(roster.models).gather(entries["model"]),
        scenario=pl.Series(roster.scenarios).gather(entries["scenario"]),
        lends=pl.col("scenario") == entries.get_column("stated", default=entries["scenario"]),
        mean=forecasts.mean(),
        variance=forecasts.variance(),
        above=pl.Series(above(forecasts, grid)).cast(lists),
    )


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
            bench = kept[1]
            if bench.number < 0:
                raise UsageError(f"{target!r} has no round at {origin}.")
            inputs = replace(bench.inputs, load=partial(blocks.load, view.connection))
            trial = bench.trial(what_if.with_priors(inputs, next(what_if.corners(priors))))
        tasks = with_series(trial.tasks, view.scope.target.keys)
        task = tasks.filter(pl.col("series") == series, pl.col("horizon").eq_missing(horizon))[:1]
        if task.is_empty():
            raise UsageError("With those priors, no member answers this task.")
        issued = trial.issued.take(task["row"].to_numpy())
        audit = views.audit(task.select("row"), issued).drop("row").row(0, named=True)
        return audit | {"above": above(issued.composite, np.array(grid))[0].tolist()}
