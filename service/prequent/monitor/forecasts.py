"""The tables of what was forecast: composites, members, weights and the audit."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.stack import Stack
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.issued import Issued
from prequent.engine.methods.adaptive import uncorrected
from prequent.engine.results import Heading, Publication
from prequent.engine.settings import COMPOSITE, POOL
from prequent.errors import UsageError
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace
from prequent.reporting import forecasts as views
from prequent.reporting.answers import NO_SPREAD
from prequent.reporting.selection import Moment, Scope, Selection, listed
from prequent.reporting.table import Table, stacked
from prequent.reporting.tally import Sums
from prequent.store.publications import published

_WEIGHTS = ("target", "origin", "scenario", "model", "weight")
_MOST_LEVELS = 1000


def forecast(
    self: Workspace,
    *,
    origin: Moment | None = None,
    quantiles: float | Sequence[float] | None = None,
    run: int | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """The composite's quantiles for the newest round, or for one `origin`, or for "all".

    `model` gives other models' forecasts, and "pool" the composite before its recalibration.
    `run` gives the composite as that run published it.
    """
    levels = quantile_levels(quantiles)
    if run is not None and set(listed(selection.get("model"))) - {COMPOSITE}:
        raise UsageError("A run keeps only the composite. Leave out --run or --model.")
    with query(self, selection) as found:
        if run is not None:
            frames = [
                _composites(
                    [(each.heading, each.composite)], each.catalogue.roster.series, scope, levels
                )
                for scope, each in _published(found.views, run)
            ]
            return Table(stacked(frames, views.COLUMNS), brief=views.side_by_side)
        frames, notes = [], set[str]()
        for view in found.computed:
            whole, view = view, view.at(origin, view.results.origins())
            if view.scope.wants(COMPOSITE):
                rounds = list(view.results.rounds(view.scope.first, view.scope.last))
                notes |= _caveats(rounds[-1][1]) if rounds else set()
                composites = [(heading, issued.composite) for heading, issued in rounds]
                series = view.catalogue.roster.series
                frames.append(_composites(composites, series, view.scope, levels))
            if POOL in view.scope.models and POOL not in view.catalogue.roster.models:
                frames.append(_pools(view, levels))
            if set(view.scope.models) - {COMPOSITE}:
                frames += _submitted(whole, origin, levels)
        return found.table(frames, views.COLUMNS, notes=[*notes], brief=views.side_by_side)


def quantile_levels(quantiles: float | Sequence[float] | None) -> Floats | None:
    if quantiles is None:
        return None
    levels = np.unique(np.array(quantiles, float, ndmin=1))
    if not 0 < len(levels) <= _MOST_LEVELS or not ((levels > 0) & (levels < 1)).all():
        raise UsageError(
            f"Quantile levels lie between 0 and 1, as in 0.05,0.5,0.95. Give 1 to {_MOST_LEVELS}."
        )
    return levels


def _caveats(issued: Issued) -> set[str]:
    return {NO_SPREAD} if len(issued.sizes) and issued.per_task["unspread"].any() else set()


def _published(found: Sequence[View], run: int) -> list[tuple[Scope, Publication]]:
    return [
        (replace(view.scope, target=publication.catalogue.target), publication)
        for view in found
        for publication in published(view.connection, run, view.stored.id)
    ]


def _composites(
    rounds: Sequence[tuple[Heading, Stack]],
    series: Sequence[str],
    scope: Scope,
    levels: Floats | None,
) -> pl.DataFrame:
    frames = []
    for _, run in groupby(rounds, lambda each: levels is None and each[0].levels.tobytes()):
        headings, composites = zip(*run, strict=True)
        tasks = views.tasks_of(headings, series, scope)
        chosen = Stack.of(composites).take(tasks["row"].to_numpy())
        rows = tasks.select(*scope.task_columns, model=pl.lit(COMPOSITE))
        # Members may state only the ends of their intervals, but a reader needs the middle too.
        own = np.union1d(headings[0].levels, [0.5]) if levels is None else levels
        frames.append(views.values(rows, chosen, own))
    return stacked(frames, ())


def _pools(view: View, levels: Floats | None) -> pl.DataFrame:
    rounds = view.results.rounds(view.scope.first, view.scope.last)
    pools = [(heading, uncorrected(issued)) for heading, issued in rounds]
    frame = _composites(pools, view.catalogue.roster.series, view.scope, levels)
    return frame.with_columns(model=pl.lit(POOL)) if len(frame) else frame


def _submitted(view: View, origin: Moment | None, levels: Floats | None) -> list[pl.DataFrame]:
    from prequent.engine.timeline import Timeline

    timeline = Timeline(view.inputs(), weigh_scenarios=False, intervals=True)
    roster, scope = timeline.roster, view.at(origin, timeline.origins.tolist()).scope
    wanted = [number for number, model in enumerate(roster.models) if scope.wants(model)]
    entries = timeline.entries.select("task", "model", "scenario").with_row_index("entry")
    entries = entries.filter(pl.col("model").is_in(wanted)).join(timeline.tasks, "task")
    rows = scope.named(entries.sort("entry"), roster.series).with_columns(
        pl.col("model").replace_strict(dict(enumerate(roster.models)), return_dtype=pl.String),
        pl.col("scenario").replace_strict(
            dict(enumerate(roster.scenarios)), return_dtype=pl.String
        ),
    )
    shown = [*scope.task_columns, *(["scenario"] if any(roster.scenarios) else []), "model"]
    forecasts = timeline.load(rows["entry"].to_numpy())
    return [
        views.values(
            own.select(shown),
            forecasts.take(own["index"].to_numpy()),
            timeline.levels[own["round"][0]][0] if levels is None else levels,
        )
        for own in rows.with_row_index().partition_by("round" if levels is None else "target")
    ]


def weights(
    self: Workspace,
    *,
    origin: Moment | None = None,
    run: int | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """The members' weights in one round, or in "all". By default, what a next round would get."""
    with query(self, selection) as found:
        if run is not None:
            frames = [
                _as_shown(
                    pl.DataFrame(
                        each.weights, ["scenario", "model", "weight"], orient="row"
                    ).with_columns(origin=pl.lit(each.heading.origin, pl.Int64)),
                    scope,
                )
                for scope, each in _published(found.views, run)
                if each.weights
            ]
            return Table(stacked(frames, _WEIGHTS))
        frames = []
        for view in found.computed:
            by_task = bool(view.scope.horizons or view.scope.where)
            view = view.at(origin, view.results.origins() if by_task else [])
            span = (view.scope.first, view.scope.last)
            if by_task:
                rows = _weights_in_tasks(view)
            else:
                rows = view.results.weights(
                    None if origin is None and span == (EARLIEST, LATEST) else span
                )
            frames.append(_as_shown(rows, view.scope))
        return found.table(frames, _WEIGHTS)


def _as_shown(rows: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    rows = scope.of_models(rows).sort(
        "origin", "weight", "model", "scenario", descending=[False, True, False, False]
    )
    return rows.select(
        pl.lit(scope.target.name).alias("target"),
        scope.target.clock.exactly(rows["origin"]),
        pl.col("scenario").replace("", None),
        pl.exclude("origin", "scenario"),
    ).filter(pl.col("model").is_not_null())


def _weights_in_tasks(view: View) -> pl.DataFrame:
    voices = _scenario_voices(view) if any(view.catalogue.roster.scenarios) else _voices(view)
    if voices.is_empty():
        return view.results.weights((LATEST, LATEST))
    sums = Sums(["origin", "scenario", "model"])
    sums.add(voices, {"weight": pl.col("weight")})
    return sums.frame().with_columns(pl.col("weight") / pl.sum("weight").over("origin"))


def _scenario_voices(view: View) -> pl.DataFrame:
    """The results keep each model's weight in a task. Its scenarios' shares are in the inputs."""
    from prequent.engine.timeline import Timeline
    from prequent.monitor.computation import resume

    timeline = Timeline(view.inputs())
    roster = timeline.roster
    tasks = view.scope.named(timeline.tasks.filter("combined"), roster.series)["task"].to_numpy()
    if not len(tasks):
        return pl.DataFrame()
    issued = resume(view.connection, view.stored, timeline).finished().issued(tasks)
    forecasts = timeline.load(timeline.entries_of(tasks))
    members = timeline.panel(tasks, forecasts).members
    author = members.model if members.author is None else members.author
    return pl.DataFrame(
        {
            "origin": timeline.origins[members.tasks.round[members.task]],
            "scenario": pl.Series(roster.scenarios).gather(members.scenario),
            "model": pl.Series(roster.models).gather(author),
            "weight": issued.per_voice["weight"][members.voice] * members.scenario_share,
        }
    )


def _voices(view: View) -> pl.DataFrame:
    tasks, issued, origins = issued_in(view)
    if tasks.is_empty():
        return tasks
    return pl.DataFrame(
        {
            "origin": np.repeat(origins, issued.sizes),
            "scenario": "",
            "model": pl.Series(view.catalogue.roster.models)[issued.per_voice["model"].astype(int)],
            "weight": issued.per_voice["weight"],
        }
    )


def issued_in(view: View) -> tuple[pl.DataFrame, Issued, Ints]:
    """The selected tasks, what was issued for them, and their origins as ticks."""
    rounds = list(view.results.rounds(view.scope.first, view.scope.last))
    headings = [heading for heading, _ in rounds]
    tasks = views.tasks_of(headings, view.catalogue.roster.series, view.scope)
    rows = tasks["row"].to_numpy()
    origins = np.repeat([each.origin for each in headings], [len(each.series) for each in headings])
    issued = Issued.of([issued for _, issued in rounds]).take(rows)
    return tasks.select(view.scope.task_columns), issued, origins[rows]


def audit(
    self: Workspace, *, origin: Moment | None = None, **selection: Unpack[Selection]
) -> Table:
    """Draper's split of each composite's variance: between scenarios, between models and within
    them. For the newest round, or for one `origin`, or for "all"."""
    with query(self, selection) as found:
        frames, notes = [], set[str]()
        for view in found.computed:
            tasks, issued, _ = issued_in(view.at(origin, view.results.origins()))
            if len(tasks) and not view.scope.target.categorical:
                frames.append(views.audit(tasks, issued))
                notes |= _caveats(issued)
        return found.table(frames, views.AUDIT_COLUMNS, notes=[*notes], brief=views.audit_shares)
