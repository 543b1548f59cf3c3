"""The tables of what was forecast: composites, members, weights and the audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.stack import Stack
from prequent.engine.clock import Clock
from prequent.engine.issued import Issued
from prequent.engine.methods.adaptive import uncorrected
from prequent.engine.results import Publication
from prequent.engine.settings import COMPOSITE, POOL
from prequent.errors import UsageError
from prequent.monitor.composites import Composites, composites
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Workspace
from prequent.reporting import forecasts as views
from prequent.reporting.answers import NO_SPREAD
from prequent.reporting.selection import Moment, Scope, Selection, listed
from prequent.reporting.table import Table, by_target, stacked
from prequent.reporting.tally import Sums
from prequent.store.publications import published
lazy from prequent.monitor.envelopes import Submissions
lazy from prequent.monitor.layouts import replays

_WEIGHTS = ("target", "origin", "scenario", "model", "weight")
_MOST_LEVELS = 1000
_FORECASTS_AT_ONCE = 100_000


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
            pieces = (piece for view in found.views for piece in _published(view, run))
            frames = [_as_published(*piece, levels) for piece in pieces]
            return Table(stacked(frames, views.COLUMNS), brief=views.side_by_side)
        frames, notes = [], set[str]()
        chosen = [view.at(origin, view.results.origins()) for view in found.computed]
        for part in composites(*(view for view in chosen if view.scope.wants(COMPOSITE))):
            frames.append(_values(part, COMPOSITE, part.issued.composite, levels))
            notes |= _caveats(part.issued)
        pooled = (v for v in chosen if POOL in {*v.scope.models} - {*v.catalogue.roster.models})
        for part in composites(*pooled):
            frames.append(_values(part, POOL, uncorrected(part.issued), levels))
        if set(listed(selection.get("model"))) - {COMPOSITE}:
            frames += [each for view in found.computed for each in _submitted(view, origin, levels)]
            frames = [by_target(frames)]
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


def _published(view: View, run: int) -> Iterator[tuple[Scope, Publication]]:
    for piece in published(view.connection, run, view.stored.id):
        yield replace(view.scope, target=piece.catalogue.target), piece


def _values(part: Composites, model: str, forecasts: Stack, levels: Floats | None) -> pl.DataFrame:
    rows = part.tasks.select(*part.columns, model=pl.lit(model))
    return views.values(rows, forecasts, _with_median(part.levels) if levels is None else levels)


def _with_median(levels: Floats) -> Floats:
    """Members may state only the ends of their intervals, but a reader needs the middle too."""
    return np.array(sorted({*levels.tolist(), 0.5}))


def _as_published(scope: Scope, piece: Publication, levels: Floats | None) -> pl.DataFrame:
    tasks = views.tasks_of([piece.heading], piece.catalogue.roster.series, scope)
    rows = tasks.select(*scope.task_columns, model=pl.lit(COMPOSITE))
    own = _with_median(piece.heading.levels) if levels is None else levels
    return views.values(rows, piece.composite.take(tasks["row"].to_numpy()), own)


def _submitted(view: View, origin: Moment | None, levels: Floats | None) -> Iterator[pl.DataFrame]:
    for given in Submissions.at(view, origin):
        timeline, rows = given.timeline, given.named
        scenario = ["scenario"] if any(timeline.roster.scenarios) else []
        shown = [*view.scope.task_columns, *scenario, "model"]
        for own in rows.partition_by("round") if levels is None else [rows]:
            for part in own.iter_slices(_FORECASTS_AT_ONCE):
                chosen = timeline.levels[part["round"][0]][0] if levels is None else levels
                yield views.values(part.select(shown), given.load(part), chosen)


def weights(
    self: Workspace,
    *,
    origin: Moment | None = None,
    run: int | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """The members' weights in one round, or in "all". By default, what a next round would get."""
    with query(self, selection) as found:
        frames = []
        for _, alike in groupby(found.computed if run is None else found.views, _clock):
            own = list(alike)
            parts = (
                (view, _weights(view, origin) if run is None else _published_weights(view, run))
                for view in own
            )
            rows = stacked(
                (each.with_columns(target=pl.lit(v.stored.name)) for v, each in parts), ()
            )
            frames += [_as_shown(rows, own[0].scope)] if len(rows) else []
        return found.table(frames, _WEIGHTS) if run is None else Table(stacked(frames, _WEIGHTS))


def _clock(view: View) -> Clock:
    return view.scope.target.clock


def _weights(view: View, origin: Moment | None) -> pl.DataFrame:
    if view.scope.horizons or view.scope.where:
        return _weights_in_tasks(view.at(origin, view.results.origins()))
    scope = view.at(origin, []).scope
    following = origin is None and scope.every_round
    return view.results.weights(None if following else (scope.first, scope.last))


def _published_weights(view: View, run: int) -> pl.DataFrame:
    """Every piece of a publication has all its weights."""
    pieces = islice(published(view.connection, run, view.stored.id), 1)
    rows = [(piece.heading.origin, *each) for piece in pieces for each in piece.weights]
    return pl.DataFrame(rows, _WEIGHTS[1:], orient="row")


def _as_shown(rows: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    rows = scope.of_models(rows).sort("target", "origin", -pl.col("weight"), "model", "scenario")
    return rows.select(
        "target",
        scope.target.clock.exactly(rows["origin"]),
        pl.col("scenario").replace("", None),
        pl.exclude("target", "origin", "scenario"),
    )


def _weights_in_tasks(view: View) -> pl.DataFrame:
    sums = Sums(["origin", "scenario", "model"])
    for voices in (_scenario_voices if any(view.catalogue.roster.scenarios) else _voices)(view):
        sums.add(voices, {"weight": pl.col("weight")})
    if (totals := sums.frame()).is_empty():
        return totals
    return totals.with_columns(pl.col("weight") / pl.sum("weight").over("origin"))


def _voices(view: View) -> Iterator[pl.DataFrame]:
    models = pl.Series(view.catalogue.roster.models)
    for part in composites(view):
        notes = part.issued.per_voice
        origin = np.repeat(part.tasks["tick"].to_numpy(), part.issued.sizes)
        model = models.gather(notes["model"].astype(int))
        yield pl.DataFrame(
            {"origin": origin, "scenario": "", "model": model, "weight": notes["weight"]}
        )


def _scenario_voices(view: View) -> Iterator[pl.DataFrame]:
    """The results keep each model's weight in a task. Its scenarios' shares are in the inputs."""
    for replay, _ in replays(view):
        timeline, roster = replay.timeline, replay.timeline.roster
        chosen = view.scope.named(timeline.tasks.filter("combined"), roster.series)
        if len(tasks := chosen["task"].to_numpy()):
            members = timeline.panel(tasks).members
            weight = replay.issued(tasks).per_voice["weight"][members.voice]
            author = members.model if members.author is None else members.author
            yield pl.DataFrame(
                {
                    "origin": timeline.origins[members.tasks.round[members.task]],
                    "scenario": pl.Series(roster.scenarios).gather(members.scenario),
                    "model": pl.Series(roster.models).gather(author),
                    "weight": weight * members.scenario_share,
                }
            )


def audit(
    self: Workspace, *, origin: Moment | None = None, **selection: Unpack[Selection]
) -> Table:
    """Draper's split of each composite's variance: between scenarios, between models and within
    them. For the newest round, or for one `origin`, or for "all"."""
    with query(self, selection) as found:
        frames, notes = [], set[str]()
        numeric = [view for view in found.computed if not view.scope.target.categorical]
        for part in composites(*(view.at(origin, view.results.origins()) for view in numeric)):
            frames.append(views.audit(part.tasks.select(part.columns), part.issued))
            notes |= _caveats(part.issued)
        return found.table(frames, views.AUDIT_COLUMNS, notes=[*notes], brief=views.audit_shares)
