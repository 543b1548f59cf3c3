"""The sum of a target's forecasts over series or horizons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.envelope import Envelope
from prequent.core.samples import Samples
from prequent.core.scores import STANDARD_LEVELS
from prequent.engine.issued import Issued
from prequent.engine.settings import COMPOSITE
from prequent.errors import UsageError
from prequent.monitor.envelopes import Submissions
from prequent.monitor.forecasts import quantile_levels
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Progress, Workspace
from prequent.reporting import forecasts
from prequent.reporting.bounds import side_by_side
from prequent.reporting.selection import Moment, Names, Selection, column_of, listed
from prequent.reporting.table import Table
from prequent.reporting.totals import COLUMNS, Totals
from prequent.store import blocks


def total(
    self: Workspace,
    *,
    over: Names = None,
    without: Mapping[str, Names] | None = None,
    origin: Moment | None = None,
    quantiles: float | Sequence[float] | None = None,
    **selection: Unpack[Selection],
) -> Table:
    """Bounds on the quantiles of a sum: under independence, under perfect dependence, under any
    dependence, and from each member's joint samples.

    `over` is "series" (the default, where a target has keys), "horizon", a key column, or several.
    `without` leaves out values of keys. The terms are the composite's, or those of each `model`.
    """
    levels = quantile_levels(quantiles)
    summed = [name for text in listed(over) for name in text.split(",")]
    with query(self, selection) as found:
        keys = [key for view in found.views for key in view.scope.target.keys]
        _check(summed, dict.fromkeys(["series", "horizon", "time", *keys]), "sum over")
        _check(list(without or {}), dict.fromkeys(keys), "leave out a value of")
        frames: list[pl.DataFrame] = []
        notes: list[str] = []
        for view in found.views:
            if not view.scope.target.categorical:
                totals = _totals(view, summed, STANDARD_LEVELS if levels is None else levels)
                _Summing(totals, without or {}, self.progress).run(view, origin)
                frames, notes = frames + totals.frames, notes + totals.notes()
        return found.table(frames, COLUMNS, notes=list(dict.fromkeys(notes)), brief=side_by_side)


def _check(names: Sequence[str], choices: Mapping[str, None], verb: str) -> None:
    for name in names:
        if name not in choices:
            raise UsageError(
                f"Cannot {verb} {name!r}. Choose from: {', '.join(choices) or 'none'}."
            )


def _totals(view: View, over: Sequence[str], levels: Floats) -> Totals:
    keys = view.scope.keys
    summed = set(view.groups(over or ["series" if keys else "horizon"]))
    if summed & {"time", "horizon"}:
        summed |= {"time", "horizon"}
    kept = [name for name in view.scope.task_columns if name not in summed]
    return Totals(kept, [] if "time" in summed else [key for key in keys if key in summed], levels)


class _Summing:
    def __init__(self, totals: Totals, without: Mapping[str, Names], progress: Progress) -> None:
        self.totals, self.without, self.progress = totals, without, progress

    def run(self, view: View, origin: Moment | None) -> None:
        scope = view.scope
        if set(scope.models) - {COMPOSITE}:
            given = Submissions.of(view)
            view = view.at(origin, given.timeline.origins.tolist())
            given, inputs = replace(given, view=view), given.timeline.inputs
            tasks = self._wanted(given.tasks)
            self._composite(view)
            self._own(given, tasks)
        else:
            view = view.at(origin, view.results.origins())
            tasks, inputs = self._composite(view), None
            if scope.models or not blocks.has_form(view.connection, view.stored.id, Samples.name):
                return
        if len(tasks):
            self._joint(Submissions.of_samples(view, inputs or view.inputs()), tasks)

    def _wanted(self, tasks: pl.DataFrame) -> pl.DataFrame:
        kept = pl.lit(True)
        for key, given in self.without.items() if len(tasks) else ():
            if (column := column_of(key)) in tasks.columns:
                values = [str(value) for value in listed(given)]
                self.totals.unmatched |= {
                    f"{key}={value}" for value in {*values} - {*tasks[column]}
                }
                kept &= ~pl.col(column).is_in(values)
        return tasks.filter(kept)

    def _composite(self, view: View) -> pl.DataFrame:
        """Gives back the tasks that it summed."""
        if not view.stored.readable or not view.scope.wants(COMPOSITE):
            return pl.DataFrame()
        rounds = list(view.results.rounds(view.scope.first, view.scope.last))
        series = view.catalogue.roster.series
        tasks = self._wanted(forecasts.tasks_of([each for each, _ in rounds], series, view.scope))
        issued = Issued.of([each for _, each in rounds]).take(tasks["row"].to_numpy())
        if len(tasks) and all(form.numeric for form in issued.composite.parts):
            self.totals.unspread |= bool(issued.per_task["unspread"].any())
            rows = tasks.with_columns(model=pl.lit(COMPOSITE))
            self._add(rows, tasks, Envelope(issued.composite, np.arange(len(rows))))
        return tasks

    def _own(self, given: Submissions, tasks: pl.DataFrame) -> None:
        rows = self._named(given, tasks)
        terms = given.load(rows)
        if len(rows) and all(form.numeric for form in terms.parts):
            self.totals.unspread |= not all(form.states_uncertainty for form in terms.parts)
            self._add(rows, tasks, given.envelope(terms, np.arange(len(rows))))

    def _add(self, rows: pl.DataFrame, tasks: pl.DataFrame, terms: Envelope) -> None:
        found = list(self.totals.sums(rows, tasks))
        for done, (heading, own) in enumerate(found):
            self.progress("Totals", done, len(found))
            self.totals.add(heading, terms.take(own), rows[own])

    def _joint(self, given: Submissions, tasks: pl.DataFrame) -> None:
        if len(rows := self._named(given, tasks)):
            terms = given.load(rows)
            limits = given.envelope(terms, np.arange(len(rows)))
            for heading, own in self.totals.sums(rows, tasks):
                self.totals.add_joint(heading, terms.take(own), limits.lower, limits.upper)

    def _named(self, given: Submissions, tasks: pl.DataFrame) -> pl.DataFrame:
        roster = given.timeline.roster
        rows = given.entries.select("entry", "task", "model", "scenario")
        rows = rows.join(given.tasks, "task", maintain_order="left")
        shared = given.view.scope.task_columns
        rows = rows.join(tasks, shared, "semi", nulls_equal=True, maintain_order="left")
        rows = rows.with_columns(
            pl.Series(name, names, pl.String).gather(rows[name])
            for name, names in (("model", roster.models), ("scenario", roster.scenarios))
        )
        return rows if any(roster.scenarios) else rows.drop("scenario")
