"""The sum of a target's forecasts over series or horizons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.cores import side_by_side
from prequent.core.envelope import Envelope
from prequent.core.pbox import sums
from prequent.core.samples import Samples
from prequent.core.scores import STANDARD_LEVELS
from prequent.engine import knowledge
from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.inputs import Inputs
from prequent.engine.settings import COMPOSITE
from prequent.errors import UsageError
from prequent.monitor.composites import Composites, composites
from prequent.monitor.envelopes import Submissions
from prequent.monitor.forecasts import quantile_levels
from prequent.monitor.layouts import Versions
from prequent.monitor.queries import View, query
from prequent.monitor.workspace import Progress, Workspace
from prequent.reporting import bounds
from prequent.reporting.selection import Moment, Names, Selection, column_of, listed
from prequent.reporting.table import KEY_MARK, Table
from prequent.reporting.totals import COLUMNS, Totals, aggregate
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
    `without` leaves out values of keys, and one whose outcomes have been the sum of the rest is
    always left out. The terms are the composite's, or those of each `model`.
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
        return found.table(
            frames, COLUMNS, notes=list(dict.fromkeys(notes)), brief=bounds.side_by_side
        )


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
        self._aggregates: dict[str, str] = {}

    def run(self, view: View, origin: Moment | None) -> None:
        self._find_aggregates(view)
        if set(view.scope.models) - {COMPOSITE}:
            for given in Submissions.at(view, origin):
                if len(origins := given.timeline.origins):
                    self._composite(view.scoped(first=int(origins[0]), last=int(origins[-1])))
                    self._own(given, tasks := given.tasks.filter(self._kept(given.tasks)))
                    self._joint(given.view, given.timeline.inputs, tasks)
            return
        view = view.at(origin, view.results.origins())
        tasks = self._composite(view)
        if not view.scope.models and blocks.has_form(view.connection, view.stored.id, Samples.name):
            for inputs in Versions(view):
                self._joint(view, inputs, tasks)

    def _find_aggregates(self, view: View) -> None:
        """A nation that is forecast beside its regions would otherwise be counted twice."""
        if not self.totals.summed:
            return
        scope = replace(view.scope, first=EARLIEST, last=LATEST, horizons=())
        latest = knowledge.releases(Versions(view).inputs).filter(knowledge.ends("outcome"))
        known = latest.filter(pl.col("value").is_not_nan())
        outcomes = scope.named_versions(known.with_columns(origin=pl.lit(0, pl.Int64)))
        for key in self.totals.summed:
            if name := aggregate(outcomes, key, [other for other in scope.keys if other != key]):
                self._aggregates[key] = name

    def _kept(self, tasks: pl.DataFrame) -> pl.Expr:
        kept = pl.repeat(True, pl.len())
        for key, given in self.without.items() if len(tasks) else ():
            if (column := column_of(key)) in tasks.columns:
                values = [str(value) for value in listed(given)]
                self.totals.unmatched |= {
                    f"{key}={value}" for value in {*values} - {*tasks[column]}
                }
                kept &= ~pl.col(column).is_in(values)
        for column, name in self._aggregates.items() if len(tasks) else ():
            if name in (terms := tasks.filter(kept)[column]) and terms.n_unique() > 1:
                self.totals.aggregates.add(f"{column.removeprefix(KEY_MARK)}={name}")
                kept &= pl.col(column) != name
        return kept

    def _composite(self, view: View) -> pl.DataFrame:
        """Gives back the tasks that it summed."""
        if not view.stored.readable or not view.scope.wants(COMPOSITE):
            return pl.DataFrame()
        whole = Composites.joined(composites(view))
        whole = whole.filter(self._kept(whole.tasks)) if len(whole.tasks) else whole
        tasks, issued = whole.tasks, whole.issued
        if len(tasks) and issued.composite.numeric:
            self.totals.unspread |= bool(issued.per_task["unspread"].any())
            rows = tasks.with_columns(model=pl.lit(COMPOSITE))
            self._add(rows, tasks, Envelope(issued.composite, np.arange(len(rows))))
        return tasks

    def _own(self, given: Submissions, tasks: pl.DataFrame) -> None:
        rows = self._named(given, tasks)
        terms = given.load(rows)
        if len(rows) and terms.numeric:
            self.totals.unspread |= not all(form.states_uncertainty for form in terms.parts)
            self._add(rows, tasks, given.envelope(terms, np.arange(len(rows))))

    def _add(self, rows: pl.DataFrame, tasks: pl.DataFrame, terms: Envelope) -> None:
        found = list(self.totals.sums(rows, tasks))
        each = (terms.take(own) for _, own in found)
        summed = side_by_side(lambda own: (own, sums.total(own, self.totals.levels)), each)
        for done, ((heading, places), (own, edges)) in enumerate(zip(found, summed, strict=True)):
            self.progress("Totals", done, len(found))
            self.totals.add(heading, own, rows[places], edges.items())

    def _joint(self, view: View, inputs: Inputs, tasks: pl.DataFrame) -> None:
        given = Submissions.of_samples(view, inputs)
        if len(tasks) and len(rows := self._named(given, tasks)):
            terms = given.load(rows)
            limits = given.envelope(terms, np.arange(len(rows)))
            for heading, own in self.totals.sums(rows, tasks):
                self.totals.add_joint(heading, terms.take(own), limits.lower, limits.upper)

    def _named(self, given: Submissions, tasks: pl.DataFrame) -> pl.DataFrame:
        shared = given.view.scope.task_columns
        rows = given.named.join(tasks, shared, "semi", nulls_equal=True, maintain_order="left")
        return rows if any(given.timeline.roster.scenarios) else rows.drop("scenario")
