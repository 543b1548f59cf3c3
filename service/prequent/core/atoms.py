"""Recalibration of the mass that lies on a bound, such as the chance of a dry day.

A shift or a stretch hardly changes that mass. Here its odds are multiplied by what outcomes have
shown for masses of about its size, and the rest of the distribution keeps its shape. Like the
correction of the spread, this is used from the start, and cut back if its record shows harm.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from prequent.core import gaussian
from prequent.core.additive import Additive
from prequent.core.arrays import Floats, Ints
from prequent.core.corrections import Pool
from prequent.core.ledger import Fading, Lesson
from prequent.core.merit import TRIALS, Merit
from prequent.core.outline import JUDGED, loss
from prequent.core.rows import pick
from prequent.core.scores import STANDARD_LEVELS

# The record is kept for masses of these sizes, and read between them.
_SIZES = np.array([0.0, 0.1, 0.25, 0.5, 0.75, 1.0])
_HALF_LIFE = 100
_PRIOR_COUNT = 2


@dataclass(frozen=True)
class Masses:
    """By task and bound: the mass `stated`, a log factor `offered` on its odds, and its `share`."""

    stated: Floats
    offered: Floats
    share: Floats

    def moved(self, values: Floats, levels: Floats, bounds: Floats) -> Floats:
        """Quantiles at those levels, with the masses changed."""
        rows = np.flatnonzero((self.offered * self.share).any(axis=1))
        if len(rows):
            values = values.copy()
            values[rows] = self.take(rows).read(values[rows], levels, levels, bounds[rows])
        return values

    def take(self, rows: Ints) -> Masses:
        return Masses(self.stated[rows], self.offered[rows], self.share[rows])

    def read(self, values: Floats, levels: Floats, wanted: Floats, bounds: Floats) -> Floats:
        """The new quantiles at the `wanted` levels, from the old `values` at `levels`."""
        mass = self.stated * np.exp(self.offered * self.share)
        total = mass.sum(axis=1, keepdims=True) + 1 - self.stated.sum(axis=1, keepdims=True)
        # What lies between the bounds has 1 / total of its old mass.
        old = self.stated[:, :1] + wanted * total - mass[:, :1]
        z, knots = gaussian.quantile(old.clip(1e-12, 1 - 1e-12)), gaussian.quantile(levels)
        left = (knots.searchsorted(z) - 1).clip(0, len(knots) - 2)
        start, stop = pick(values, left), pick(values, left + 1)
        read = start + (stop - start) * (z - knots[left]) / np.diff(knots)[left]
        clipped: Floats = np.maximum.accumulate(read.clip(bounds[:, :1], bounds[:, 1:]), axis=1)
        return clipped


class Atoms(Additive, frozen=True):
    """`rates` has, for each bound and size: the tasks, their outcomes on it, and their masses."""

    rates: Fading = Fading()
    merit: Merit = Merit()

    @classmethod
    def taught(cls, lesson: Lesson, pool: Pool, correction: Floats, made: Masses) -> Self:
        """`correction` is what the pool was given before its masses were changed."""
        if not len(rows := np.flatnonzero(made.stated.any(axis=1) & (pool.scale > 0))):
            return cls()
        lesson, made = lesson.take(rows), made.take(rows)
        pool = Pool(pool.quantiles[rows], pool.bounds[rows])
        values = pool.corrected(pool.quantiles, STANDARD_LEVELS, correction[rows])
        losses = np.zeros((len(TRIALS), 2, len(rows)))
        for trial, side in np.ndindex(losses.shape[:2]):
            share = np.where(np.arange(2) == side, TRIALS[trial], made.share)
            tried = Masses(made.stated, made.offered, share)
            outline = tried.read(values, STANDARD_LEVELS, JUDGED, pool.bounds)
            losses[trial, side] = sum(loss(outline, y) * sign for y, sign in lesson.entries)
        return cls(
            _rates(lesson, pool.bounds, made.stated), Merit.scored(lesson, losses, pool.scale)
        )

    def settled(self) -> Self:
        return type(self)(self.rates, self.merit.settled())

    def propose(self, values: Floats, levels: Floats, bounds: Floats, beat: float) -> Masses:
        """`values` are each task's quantiles at `levels`."""
        stated, offered, share = np.zeros((3, len(values), 2))
        inside = (values > bounds[:, :1]) & (values < bounds[:, 1:])
        for side, (own, ahead) in enumerate(
            [(levels, inside), (1 - levels[::-1], inside[:, ::-1])]
        ):
            stated[:, side] = np.concatenate([[0], own])[ahead.argmax(axis=1)]
        if self.rates.sums.size:
            count, hits, expected = self.rates.of(np.arange(2 * len(_SIZES))).T
            tilts = (_log_odds(hits, count) - _log_odds(expected, count)).reshape(2, -1)
            for side, own in enumerate(tilts):
                offered[:, side] = np.interp(stated[:, side], _SIZES, own) * (stated[:, side] > 0)
            share[:] = self.merit.shares(beat, np.ones(2, np.bool_))
        return Masses(stated, offered, share)


def _log_odds(part: Floats, count: Floats) -> Floats:
    rest = np.maximum(count - part, 0)
    odds: Floats = (np.maximum(part, 0) + _PRIOR_COUNT) / (rest + _PRIOR_COUNT)
    return np.log(odds)


def _rates(lesson: Lesson, bounds: Floats, stated: Floats) -> Fading:
    """Each task is shared between the two sizes nearest to its mass."""
    hits = reduce(
        np.add,
        (
            np.column_stack([y <= bounds[:, 0], y >= bounds[:, 1]]) * sign[:, None]
            for y, sign in lesson.entries
        ),
    )
    task, side = stated.nonzero()
    mass, change = stated[task, side], lesson.change[task]
    figures = np.column_stack([change, hits[task, side], change * mass])
    below, past = np.divmod(np.interp(mass, _SIZES, np.arange(len(_SIZES))), 1)
    group, beat = side * len(_SIZES) + below.astype(np.int64), lesson.beat[task]
    lower = Fading.posted(beat, group, figures * (1 - past)[:, None], _HALF_LIFE)
    return lower + Fading.posted(beat, group + 1, figures * past[:, None], _HALF_LIFE)
