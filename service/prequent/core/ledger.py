"""Bounded memories of additive evidence.

A revision takes back what the earlier value added, so each forecast counts once. Age is measured
in beats, the usual gap between rounds, so that a long pause forgets as much as a long run.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import inf, log2
from typing import Self

import msgspec
import numpy as np

from prequent.core.additive import padded_sum
from prequent.core.arrays import Floats, Ints, grown
from prequent.core.dependence import ratio

_MOST_ROUNDS = 256
# The tasks of a round share its surprises: however many there are, they are worth 10 lone ones.
_CORRELATION = 0.1
_LAST_HORIZON = 511
_ROUND_PRIOR = 10
_FORGOTTEN = 200


@dataclass(frozen=True)
class Lesson:
    """Tasks whose outcomes arrived, changed or were withdrawn. Every array has a row per task.

    `beat` is that of the task's round and `lag` the number of rounds since. Evidence is to be added
    for each of the `entries`, which are pairs of outcome and sign. These may be one piece of a
    step's tasks, which are `among` in all.
    """

    beat: Floats
    lag: Ints
    series: Ints
    horizon: Ints
    entries: list[tuple[Floats, Floats]]
    among: int

    @cached_property
    def change(self) -> Floats:
        """1 for a new outcome, 0 for a revised one and -1 for one withdrawn."""
        total: Floats = reduce(np.add, (sign for _, sign in self.entries))
        return total

    def take(self, rows: Ints) -> Lesson:
        columns = (self.beat[rows], self.lag[rows], self.series[rows], self.horizon[rows])
        return Lesson(*columns, [(y[rows], sign[rows]) for y, sign in self.entries], self.among)


def summed(group: Ints, values: Floats, groups: int) -> Floats:
    """The sum of the rows of `values` in each group."""
    width = values.shape[1]
    cells = (group[:, None] * width + np.arange(width)).reshape(-1)
    totals = np.bincount(cells, values.reshape(-1), groups * width).astype(float, copy=False)
    return totals.reshape(groups, width)


def horizon_group(horizon: Ints) -> Ints:
    return np.minimum(np.maximum(horizon, 0), _LAST_HORIZON)


def worth[Count: (float, Floats)](tasks: Count) -> Count:
    """How many independent outcomes that many tasks of one round amount to."""
    return tasks / (1 + (tasks - 1) * _CORRELATION)


def luck[Count: (float, Floats)](tasks: Count) -> Count:
    """How far the loss in a round of that many tasks is luck, rather than its difficulty."""
    return _ROUND_PRIOR / (tasks + _ROUND_PRIOR)


class Ledger(msgspec.Struct, frozen=True, dict=True):
    """`sums[round, account, figure]`, for the latest rounds that have outcomes.

    `tally` has each round's tasks with an outcome, its arrivals, and the sum of their lags.
    """

    beats: Floats = np.zeros(0)
    tally: Floats = np.zeros((0, 3))
    sums: Floats = np.zeros((0, 0, 1))

    @classmethod
    def posted(cls, lesson: Lesson, task: Ints, account: Ints, figures: Floats) -> Self:
        """Each row of `figures` in its account, in the round of its task."""
        beats = np.array(sorted(set(lesson.beat.tolist())))
        row, accounts = beats.searchsorted(lesson.beat), int(account.max()) + 1
        sums = summed(row[task] * accounts + account, figures, len(beats) * accounts)
        arrived = lesson.change > 0
        counts = np.array([lesson.change, arrived, arrived * lesson.lag]).T
        return cls(beats, summed(row, counts, len(beats)), sums.reshape(len(beats), accounts, -1))

    def __add__(self, other: Self) -> Self:
        if not len(self.beats) or not len(other.beats):
            return self if len(self.beats) else other
        beats = np.concatenate([self.beats, other.beats])
        beats.sort()
        beats = beats[np.concatenate([[True], beats[1:] != beats[:-1]])]
        accounts = max(self.sums.shape[1], other.sums.shape[1])
        tally, sums = (
            np.zeros((len(beats), 3)),
            np.zeros((len(beats), accounts, self.sums.shape[2])),
        )
        ours, theirs = _places(beats, self.beats), _places(beats, other.beats)
        tally[ours], sums[ours, : self.sums.shape[1]] = self.tally, self.sums
        tally[theirs] += other.tally
        sums[theirs, : other.sums.shape[1]] += other.sums
        return type(self)(beats, tally, sums)

    def settled(self) -> Self:
        """As it stands once a step's evidence is all in."""
        beats, tally, sums = (each[-_MOST_ROUNDS:] for each in (self.beats, self.tally, self.sums))
        if not tally[:, 0].all():  # withdrawals would leave their rounding errors behind
            sums = np.where(tally[:, :1, None] == 0, 0, sums)
        return type(self)(beats, tally, sums)

    @property
    def tasks(self) -> Floats:
        return self.tally[:, 0]

    @cached_property
    def lags(self) -> Floats:
        """How many rounds each round waited for its outcomes, on average."""
        return ratio(self.tally[:, 2], self.tally[:, 1])

    @cached_property
    def _heard(self) -> Floats:
        return self.beats + self.lags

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
        ages = np.maximum(beat - self._heard, 0)
        kept: Floats = np.exp2(np.maximum(ages / -half_life, -_FORGOTTEN)) * (self.tasks > 0)
        return kept


def _places(ascending: Floats, some: Floats) -> Ints | slice:
    """Where those lie among all. They mostly follow one another, and a slice copies faster."""
    places = ascending.searchsorted(some)
    first, stop = int(places[0]), int(places[-1]) + 1
    return slice(first, stop) if stop - first == len(places) else places


class Fading(msgspec.Struct, frozen=True):
    """`sums[group, figure]`, in which a task counts for less the older it is than `newest`."""

    half_life: float = 0.0
    newest: float = 0.0
    sums: Floats = np.zeros((0, 1))

    @classmethod
    def posted(cls, beat: Floats, group: Ints, figures: Floats, half_life: float) -> Self:
        """Each row of `figures` in its group."""
        newest, kept = fading(beat, half_life)
        return cls(half_life, newest, summed(group, figures * kept[:, None], int(group.max()) + 1))

    def __add__(self, other: Self) -> Self:
        if not self.sums.size or not other.sums.size:
            return self if self.sums.size else other
        older, newer = (self, other) if self.newest <= other.newest else (other, self)
        faded = older.sums * 0.5 ** ((newer.newest - older.newest) / self.half_life)
        return type(self)(self.half_life, newer.newest, padded_sum(faded, newer.sums))

    def of(self, group: Ints) -> Floats:
        """Those groups' rows, with zeros for any that are new."""
        count = int(group.max()) + 1
        return (self.sums if count <= len(self.sums) else grown(self.sums, count))[group]


def fading(beat: Floats, half_life: float) -> tuple[float, Floats]:
    """The newest of those beats, and how much each one counts beside it."""
    newest = float(beat.max())
    return newest, np.exp2((beat - newest) / half_life)


def half_life_of(factor: float) -> float:
    """The beats in which evidence halves, if each one multiplies it by that factor."""
    return -1 / log2(factor) if factor < 1 else inf
