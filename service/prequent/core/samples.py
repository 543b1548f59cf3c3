"""Forecasts given by draws."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from prequent.core.arrays import Floats, Rows
from prequent.core.distribution import LEVEL_SLACK, Fault, Form, Pieces, Precedence
from prequent.core.losses import wis
from prequent.core.rows import dot, last_up_to, pick, rank


def step_middles(count: int) -> Floats:
    """The CRPS of sorted draws is their WIS, as quantiles at these levels."""
    return np.arange(0.5, count) / count


class Samples(Form):
    """The empirical distribution of k draws: their values in draw order, then their k ids."""

    name = "samples"
    precedence = Precedence.SAMPLES
    piecewise = True

    @property
    def draws(self) -> Floats:
        return self.numbers[:, : self._count]

    def take(self, rows: Rows) -> Self:
        taken = super().take(rows)
        if "_sorted" in vars(self):
            taken._sorted = self._sorted[rows]
        return taken

    def by_id(self) -> tuple[Floats, Floats]:
        """Each row's ids in ascending order, and the draws that they name."""
        ids = self.numbers[:, self._count :]
        order = np.argsort(ids, axis=1)
        return pick(ids, order), pick(self.draws, order)

    @property
    def _count(self) -> int:
        return int(self.numbers.shape[1] // 2)

    @cached_property
    def _sorted(self) -> Floats:
        ascending = self.draws.copy()
        ascending.sort(axis=1)
        return ascending

    def cdf(self, x: Floats) -> Floats:
        return rank(self._sorted, x) / self._count

    def cdf_left(self, x: Floats) -> Floats:
        return rank(self._sorted, x, strict=True) / self._count

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """A true outcome is one more draw, and as likely to take any rank."""
        ranks = self._count + 1
        return rank(self._sorted, x, strict=True) / ranks, (rank(self._sorted, x) + 1) / ranks

    def quantile(self, levels: Floats) -> Floats:
        needed = np.ceil((levels - LEVEL_SLACK) * self._count).astype(np.int64)
        return self._sorted.take(np.maximum(needed - 1, 0), axis=1)

    def mean(self) -> Floats:
        # Measured from a draw, so that equal draws have exactly that mean and no variance.
        least = self._sorted[:, :1]
        excess: Floats = (self._sorted - least).mean(axis=1)
        return least[:, 0] + excess

    def variance(self) -> Floats:
        deviations = self._sorted - self.mean()[:, None]
        return dot(deviations, deviations) / self._count

    def crps(self, outcomes: Floats) -> Floats:
        return wis(self._sorted, outcomes=outcomes, levels=step_middles(self._count))

    def midpoint_of_medians(self, least: Floats) -> Floats:
        """As in R and NumPy, an even number of draws gives the mean of the middle two."""
        return (least + self._sorted[:, self._count // 2]) / 2

    def last_break(self, x: Floats) -> Floats:
        return last_up_to(self._sorted, x)

    def pieces(self) -> Pieces:
        mass = np.zeros(2 * self._count - 1)
        mass[::2] = 1 / self._count
        return Pieces(np.repeat(self._sorted, 2, axis=1), mass)

    def _checks(self) -> Iterator[Fault]:
        yield Fault(np.isinf(self.numbers), "a sample must be finite", "Correct the value.")
