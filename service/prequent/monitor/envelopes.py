"""Gathers the forecasts that a selection covers, and envelopes them a few rounds at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints, in_runs
from prequent.core.envelope import Envelope
from prequent.core.samples import Samples
from prequent.core.stack import Stack
from prequent.engine.clock import LATEST
from prequent.engine.columns import opening
from prequent.engine.events import CALIBRATION_KINDS, alarms_from
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED
from prequent.engine.support import support
from prequent.engine.timeline import Timeline
from prequent.monitor.layouts import Versions
from prequent.monitor.queries import View
from prequent.reporting.selection import Moment
from prequent.store import alarms

_VALUES_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Enveloped:
    """`tasks` has a row for each of the envelope's tasks, and `entries` for each of `forecasts`."""

    tasks: pl.DataFrame
    entries: pl.DataFrame
    forecasts: Stack
    envelope: Envelope

    def models(self, kept: Bools) -> Ints:
        """For each task, how many models those entries come from."""
        voices = self.entries.with_columns(task=self.envelope.task).filter(kept)
        tasks = voices.unique(["task", "model"])["task"].to_numpy()
        return np.bincount(tasks, minlength=len(self.tasks))


@dataclass(frozen=True)
class Submissions:
    """The members' forecasts under every scenario, or those of the models that the view names."""

    view: View
    timeline: Timeline

    @classmethod
    def of(cls, view: View, inputs: Inputs) -> Submissions:
        return cls(view, Timeline(inputs, weigh_scenarios=False, intervals=True))

    @classmethod
    def at(cls, view: View, origin: Moment | None) -> Iterator[Submissions]:
        """Those of the rounds that `View.at` would choose, a few rounds at a time."""
        view = view.at(origin, [])
        versions = Versions(view)
        if origin is not None or not view.scope.every_round:
            yield from (cls.of(view, inputs) for inputs in versions)
            return
        # The newest origin may have nothing but forecasts that were late or retracted.
        for newest in versions.origins[::-1, None]:
            if len((given := cls.of(view, versions.at(newest))).timeline):
                yield replace(given, view=view.at(None, newest.tolist()))
                return

    @classmethod
    def of_samples(cls, view: View, inputs: Inputs) -> Submissions:
        """Samples alone, including those that a model's quantiles for the task would outrank."""
        sampled = inputs.forecasts.filter(pl.col("form").is_in([Samples.name, RETRACTED]))
        narrowed = replace(inputs, forecasts=sampled, outcomes=inputs.outcomes.clear())
        return cls(view, Timeline(narrowed, weigh_scenarios=False))

    @cached_property
    def tasks(self) -> pl.DataFrame:
        return self.view.scope.named(self.timeline.tasks, self.timeline.roster.series)

    @cached_property
    def entries(self) -> pl.DataFrame:
        scope, models = self.view.scope, self.timeline.roster.models
        named = [number for number, model in enumerate(models) if scope.wants(model)]
        columns = ("task", "round", "origin", "model", "scenario", "member", "form")
        return (
            self.timeline.entries.select(columns)
            .with_row_index("entry")
            .filter(pl.col("model").is_in(named) if scope.models else "member")
            .join(self.tasks, "task", "semi", maintain_order="left")
        )

    @cached_property
    def named(self) -> pl.DataFrame:
        """The entries with their tasks, and with the names of their models and scenarios."""
        roster = self.timeline.roster
        rows = self.entries.select("entry", "task", "model", "scenario")
        rows = rows.join(self.tasks, "task", maintain_order="left")
        return rows.with_columns(
            pl.Series(name, names, pl.String).gather(rows[name])
            for name, names in (("model", roster.models), ("scenario", roster.scenarios))
        )

    def load(self, entries: pl.DataFrame) -> Stack:
        return self.timeline.load(entries["entry"].to_numpy())

    def envelope(self, forecasts: Stack, task: Ints) -> Envelope:
        # A bound that past outcomes only suggest is as much an invention as a tail.
        bounds = support(self.timeline.settings, "real", forecasts)
        return Envelope(forecasts, task, bounds.lower, bounds.upper)

    def enveloped(self) -> Iterator[Enveloped]:
        numbers = self.entries["task"].to_numpy()
        distinct = numbers[opening(numbers)]
        places = np.searchsorted(self.tasks["task"].to_numpy(), distinct)
        sizes = self.timeline.task_sizes[distinct]
        for run in in_runs(np.arange(len(distinct)), sizes, _VALUES_AT_ONCE):
            own = distinct[run]
            first, stop = np.searchsorted(numbers, [own[0], own[-1] + 1])
            entries, task = self.entries[first:stop], np.searchsorted(own, numbers[first:stop])
            forecasts = self.load(entries)
            yield Enveloped(
                self.tasks[places[run]], entries, forecasts, self.envelope(forecasts, task)
            )

    def credible(self, entries: pl.DataFrame) -> Bools:
        """Which entries are from a model with no open alarm on its calibration at their origin."""
        origin, model = (entries[name].to_numpy() for name in ("origin", "model"))
        kept = np.ones(len(entries), bool)
        for number, raised, cleared in self._spells:
            rows = slice(*np.searchsorted(origin, [raised, cleared]))
            kept[rows] &= model[rows] != number
        return kept

    @cached_property
    def _spells(self) -> list[tuple[int, int, int]]:
        """Matched by name and moment, which hold even where the results are out of date."""
        if not self.view.stored.readable:
            return []
        stored, models = self.view.catalogue.roster.models, self.timeline.roster.models
        numbers = {old: models.index(name) for old, name in enumerate(stored) if name in models}
        return [
            (numbers[first.model], first.at, alarm.cleared.at if alarm.cleared else LATEST)
            for alarm in alarms_from(alarms.events(self.view.connection, self.view.stored.id))
            if (first := alarm.raised).kind in CALIBRATION_KINDS and first.model in numbers
        ]
