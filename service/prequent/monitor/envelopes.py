"""Gathers the forecasts that a selection covers, and envelopes them a few rounds at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.core.envelope import Envelope
from prequent.core.samples import Samples
from prequent.core.stack import Stack
from prequent.engine.clock import LATEST
from prequent.engine.events import CALIBRATION_KINDS, alarms_from
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED
from prequent.engine.support import support
from prequent.engine.timeline import Timeline
from prequent.monitor.queries import View
from prequent.store import alarms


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
    def of(cls, view: View) -> "Submissions":
        return cls(view, Timeline(view.inputs(), weigh_scenarios=False, intervals=True))

    @classmethod
    def of_samples(cls, view: View, inputs: Inputs) -> "Submissions":
        """Samples alone, including those that a model's quantiles for the task would outrank."""
        sampled = inputs.forecasts.filter(
            pl.col("form").is_in([Samples.name, RETRACTED]),
            pl.col("origin").is_between(view.scope.first, view.scope.last),
        )
        # The step is inferred from all the forecasts, and so has to be handed on.
        chosen = inputs.target.chosen | {"step": str(inputs.step)}
        target = msgspec.structs.replace(inputs.target, chosen=chosen)
        narrowed = replace(
            inputs, target=target, forecasts=sampled, outcomes=inputs.outcomes.clear()
        )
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

    def load(self, entries: pl.DataFrame) -> Stack:
        return self.timeline.load(entries["entry"].to_numpy())

    def envelope(self, forecasts: Stack, task: Ints) -> Envelope:
        # A bound that past outcomes only suggest is as much an invention as a tail.
        bounds = support(self.timeline.settings, "real", forecasts)
        return Envelope(forecasts, task, bounds.lower, bounds.upper)

    def enveloped(self) -> Iterator[Enveloped]:
        rounds = self.entries["round"].unique(maintain_order=True).to_numpy()
        for run in self.timeline.chunks(rounds, 5_000_000):
            entries = self.entries.filter(pl.col("round").is_between(run[0], run[-1]))
            forecasts = self.load(entries)
            task = np.unique(entries["task"].to_numpy(), return_inverse=True)[1]
            tasks = self.tasks.join(entries, "task", "semi", maintain_order="left")
            yield Enveloped(tasks, entries, forecasts, self.envelope(forecasts, task))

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
