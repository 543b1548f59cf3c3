"""Tasks with the forecasts that answer them: the shape in which the step sees its data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, shares_within
from prequent.core.pools import fine_levels, mixture
from prequent.core.stack import Stack


@dataclass(frozen=True)
class Tasks:
    """Series are numbered in order of first appearance. A one-off quantity has horizon 0.

    `beat` is the time of the round, counted in usual gaps between rounds.
    """

    round: Ints
    series: Ints
    horizon: Ints
    beat: Floats

    def __len__(self) -> int:
        return len(self.round)

    def take(self, rows: Ints) -> Tasks:
        return Tasks(self.round[rows], self.series[rows], self.horizon[rows], self.beat[rows])


@dataclass(frozen=True)
class Panel:
    """A row per forecast, sorted by task and then by the model's name. Every task has a row.

    Models are numbered in order of first appearance. `member` is false for benchmarks, and for
    members in rounds that they are excluded from. `chance` and `author` are for targets with
    scenarios: see `scenarios.weighed`.
    """

    tasks: Tasks
    task: Ints
    model: Ints
    scenario: Ints
    member: Bools
    prior: Floats
    forecasts: Stack
    chance: Floats | None = None
    author: Ints | None = None

    def __len__(self) -> int:
        return len(self.task)

    @property
    def numeric(self) -> bool:
        return self.forecasts.numeric

    @cached_property
    def points(self) -> Bools:
        """Which rows state no uncertainty."""
        bare = np.array([not form.states_uncertainty for form in self.forecasts.parts], bool)
        return bare[self.forecasts.part]

    def total(self, values: Floats) -> Floats:
        """The sum of a value per forecast, within each task."""
        return np.bincount(self.task, values, len(self.tasks)).astype(float, copy=False)

    def normalised(self, weights: Floats) -> Floats:
        """Weights that sum to 1 in each task, so that absent models' shares go to those present."""
        return weights / self.total(weights)[self.task]

    def shares(self, log_weights: Floats) -> Floats:
        """As `normalised`, from logs."""
        return shares_within(self.task, log_weights)

    def take(self, rows: Ints) -> Panel:
        """Those rows, which must be in order, without the tasks that they leave empty."""
        kept, task = np.unique(self.task[rows], return_inverse=True)
        columns = (self.model[rows], self.scenario[rows], self.member[rows], self.prior[rows])
        panel = Panel(self.tasks.take(kept), task, *columns, self.forecasts.take(rows))
        if self.chance is None or self.author is None:
            return panel
        return replace(panel, chance=self.chance[rows], author=self.author[rows])

    @property
    def members(self) -> Panel:
        return self if self._members is None else self._members

    @cached_property
    def _members(self) -> Panel | None:
        # Never `self`: a panel that held itself would wait for the collector of cycles.
        return None if self.member.all() else self.take(np.flatnonzero(self.member))

    @cached_property
    def combined(self) -> Ints:
        """The positions of the tasks that have a member, and so a composite."""
        return np.bincount(self.task, self.member).nonzero()[0]

    @cached_property
    def voice(self) -> Ints:
        """For each row, its row in `voices`."""
        opens = np.ones(len(self), bool)
        opens[1:] = (self.task[1:] != self.task[:-1]) | (self.model[1:] != self.model[:-1])
        voice: Ints = opens.cumsum(dtype=np.int64) - 1
        return voice

    @cached_property
    def scenario_share(self) -> Floats:
        """For each row, its share in its model's mixture over scenarios."""
        if self.chance is None:
            return np.ones(len(self))
        return self.chance / np.bincount(self.voice, self.chance)[self.voice]

    @property
    def voices(self) -> Panel:
        """One row per task and model: a model speaks through its mixture over scenarios."""
        return self if self._mixed is None else self._mixed

    @cached_property
    def _mixed(self) -> Panel | None:
        if not len(self) or self.voice[-1] + 1 == len(self):
            return None
        first = self.take(np.unique(self.voice, return_index=True)[1])
        mixed = mixture(self.forecasts, self.voice, self.scenario_share, fine_levels(np.empty(0)))
        return replace(first, forecasts=Stack.of([mixed]), chance=None, author=None)
