"""Bounded memories of additive evidence.

A revision takes back what the earlier value added, so each forecast counts once. Age is measured
in beats, the usual gap between rounds, so that a long pause forgets as much as a long run.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints, grown
from prequent.core.dependence import ratio

_MOST_ROUNDS = 256
# The tasks of a round share its surprises: however many there are, they are worth 10 lone ones.
_CORRELATION = 0.1
_LAST_HORIZON = 511
_ROUND_PRIOR = 10
_FORGOTTEN = 200

Count = TypeVar("Count", float, Floats)


@dataclass(frozen=True)
class Lesson:
    """Tasks whose outcomes arrived, changed or were withdrawn. Every array has a row per task.

    `beat` is that of the task's round and `lag` the number of rounds since. Evidence is to be added
    for each of the `entries`, which are pairs of outcome and sign.
    """

    beat: Floats
    lag: Ints
    series: Ints
    horizon: Ints
    entries: list[tuple[Floats, Floats]]

    @cached_property
    def change(self) -> Floats:
        """1 for a new outcome, 0 for a revised one and -1 for one withdrawn."""
        total: Floats = np.sum([sign for _, sign in self.entries], axis=0)
        return total


def summed(group: Ints, values: Floats, groups: int) -> Floats:
    """The sum of the rows of `values` in each group."""
    width = values.shape[1]
    cells = (group[:, None] * width + np.arange(width)).reshape(-1)
    totals = np.bincount(cells, values.reshape(-1), groups * width).astype(float, copy=False)
    return totals.reshape(groups, width)


def horizon_group(horizon: Ints) -> Ints:
    return np.minimum(np.maximum(horizon, 0), _LAST_HORIZON)


def worth(tasks: Count) -> Count:
    """How many independent outcomes that many tasks of one round amount to."""
    return tasks / (1 + (tasks - 1) * _CORRELATION)


def luck(tasks: Count) -> Count:
    """How far the loss in a round of that many tasks is luck, rather than its difficulty."""
    return _ROUND_PRIOR / (tasks + _ROUND_PRIOR)


class Ledger(msgspec.Struct, frozen=True):
    """`sums[round, account, figure]`, for the latest rounds that have outcomes.

    `tally` has each round's tasks with an outcome, its arrivals, and the sum of their lags.
    """

    beats: Floats = msgspec.field(default_factory=lambda: np.zeros(0))
    tally: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 3)))
    sums: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 1)))

    def posted(self, lesson: Lesson, task: Ints, account: Ints, figures: Floats) -> Self:
        """With each row of `figures` added to its account, in the round of its task."""
        beats = np.union1d(self.beats, lesson.beat)
        earlier, row = beats.searchsorted(self.beats), beats.searchsorted(lesson.beat)
        accounts = max(self.sums.shape[1], int(account.max()) + 1)
        sums = summed(row[task] * accounts + account, figures, len(beats) * accounts)
        sums = sums.reshape(len(beats), accounts, -1)
        sums[earlier, : self.sums.shape[1]] += self.sums
        arrived = lesson.change > 0
        counts = np.column_stack([lesson.change, arrived, arrived * lesson.lag])
        tally = summed(row, counts, len(beats))
        tally[earlier] += self.tally
        sums[tally[:, 0] == 0] = 0  # withdrawals would leave their rounding errors behind
        return type(self)(beats[-_MOST_ROUNDS:], tally[-_MOST_ROUNDS:], sums[-_MOST_ROUNDS:])

    @property
    def tasks(self) -> Floats:
        return self.tally[:, 0]

    @property
    def lags(self) -> Floats:
        """How many rounds each round waited for its outcomes, on average."""
        return ratio(self.tally[:, 2], self.tally[:, 1])

    def overlap(self, kept: Floats) -> float:
        """How many rounds are pending at a time, and so share their surprises."""
        return max(float(kept @ self.lags) / max(float(kept.sum()), 1e-300), 1)

    def measures(self, loss: Floats, size: Floats, kept: Floats) -> tuple[Floats, float]:
        """What to divide each round's losses by, so that rounds count alike; and the loss per size.

        That is the round's own `loss` where it has many tasks. Where it has few, its loss is mostly
        luck, and the loss that is usual for its `size` takes over.
        """
        usual = float(kept @ ratio(loss, size)) / max(float(kept @ (size > 0)), 1e-300)
        return loss + luck(self.tasks) * (usual * size - loss), usual

    def kept(self, beat: float, half_life: Floats | float) -> Floats:
        """How much each round still counts. It ages from when its outcomes came, or forecasts of
        long horizons would be stale on arrival."""
        ages = np.maximum(beat - self.beats - self.lags, 0)
        kept: Floats = 0.5 ** np.minimum(ages / half_life, _FORGOTTEN) * (self.tasks > 0)
        return kept


class Fading(msgspec.Struct, frozen=True):
    """`sums[group, figure]`, in which a task counts for less the older it is than `newest`."""

    newest: float = 0.0
    sums: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 1)))

    def posted(self, beat: Floats, group: Ints, figures: Floats, half_life: float) -> Self:
        newest = max(self.newest, float(beat.max()))
        kept = 0.5 ** ((newest - beat) / half_life)
        sums = summed(group, figures * kept[:, None], max(len(self.sums), int(group.max()) + 1))
        sums[: len(self.sums)] += self.sums * 0.5 ** ((newest - self.newest) / half_life)
        return type(self)(newest, sums)

    def of(self, group: Ints) -> Floats:
        """Those groups' rows, with zeros for any that are new."""
        return grown(self.sums, int(group.max()) + 1)[group]
