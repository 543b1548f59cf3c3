"""How much a share of outcomes says, when outcomes move together.

The series of one round share their shocks, and so do rounds whose outcomes were pending at the
same time. A share is therefore treated as if it came from fewer, independent outcomes: its
effective number, which lies between the number of independent rounds and the number of outcomes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints

BAND = 1.96


@dataclass(frozen=True)
class Rounds:
    """Rows that are rounds, in order, group after group. `starts` has each group's first row.

    `lag` is the number of rounds until a round's last outcome was known.
    """

    starts: Ints
    lag: Ints

    @cached_property
    def count(self) -> Ints:
        return np.diff(self.starts, append=len(self.lag))

    @cached_property
    def group(self) -> Ints:
        return np.repeat(np.arange(len(self.starts)), self.count)

    @cached_property
    def reach(self) -> Ints:
        """How many neighbouring rounds may move together, as far as the record can tell."""
        usual = np.rint(np.add.reduceat(self.lag, self.starts) / self.count).astype(np.int64)
        return np.clip(usual, 1, np.maximum(self.count // 4, 1))

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts, axis=0)

    def independent(self, sizes: Floats) -> Floats:
        """The worth of each group if everything that can move together does."""
        return ratio(self.total(sizes) ** 2, self.total(sizes**2)) / self.reach[:, None]

    def variance(self, sums: Floats, sizes: Floats, tapered: Bools | bool = False) -> Floats:
        """The variance of each group's total, from the covariances within `reach` rounds.

        Bartlett's window is steady, but counts only part of what overlapping rounds share. So the
        flat window's estimate is taken where it is larger, except in the `tapered` columns.
        """
        residuals = sums - sizes * ratio(self.total(sums), self.total(sizes))[self.group]
        running = np.concatenate([np.zeros((1, sums.shape[1])), np.cumsum(residuals, axis=0)])
        row = np.arange(len(sums))
        first, reach = self.starts[self.group], self.reach[self.group]
        end = first + self.count[self.group]
        whole = running[row + 1] - running[np.maximum(row + 1 - reach, first)]
        cut_short = (running[end] - running[row]) * (end - row < reach)[:, None]
        windowed = self.total(whole**2 + cut_short**2) / self.reach[:, None]
        # Residuals are taken about the group's own mean, which uses up one window's worth.
        scale = self.count / np.maximum(self.count - self.reach, 1)
        variance: Floats = np.maximum(windowed, self.total(residuals**2)) * scale[:, None]
        flat = self.total(residuals * (2 * whole - residuals)) * (self.reach > 1)[:, None]
        flat *= (scale * self.count / (self.count - self.reach + 1))[:, None]
        return np.where(tapered, variance, np.maximum(variance, flat))

    def shares(
        self, hits: Floats, sizes: Floats, nominal: Floats, tapered: Bools | bool = False
    ) -> tuple[Floats, Floats]:
        """Each group's share for each column of `hits`, and its effective number of outcomes.

        Hits that were rarer than `nominal` show too little of their dependence, so such a column
        is worth no more than the columns are on average.
        """
        n = self.total(sizes)
        share = ratio(self.total(hits), n)
        spread = n**2 * share * (1 - share)
        variance = self.variance(hits, sizes, tapered)
        # Rounds that happen to agree exactly are no proof that their outcomes were independent.
        variance = np.maximum(variance, ratio(spread, n))
        pooled = ratio(spread.sum(1, keepdims=True), variance.sum(1, keepdims=True))
        own = np.where(variance > 1e-9, ratio(spread, variance), pooled)
        own = np.where(abs(share - 0.5) > abs(nominal - 0.5), np.minimum(own, pooled), own)
        freedom = np.maximum(1.5 * (self.count - 1) / self.reach, 1e-9)[:, None]
        # The variance is itself an estimate: this is the first-order ratio of z to Student's t.
        trusted = own / (1 + 1.8 / freedom) ** 2
        return share, np.minimum(np.maximum(trusted, self.independent(sizes)), n)


def ratio(above: Floats, below: Floats) -> Floats:
    """`above / below`, and 0 where there is nothing below."""
    result = np.zeros(np.broadcast(above, below).shape)
    return np.divide(above, below, out=result, where=below > 0)


def surprise(share: Floats, nominal: Floats, effective: Floats) -> Floats:
    """The signed root of the binomial likelihood ratio: about standard normal by chance."""
    share = np.clip(share, 1e-12, 1 - 1e-12)
    nominal = np.clip(nominal, 1e-12, 1 - 1e-12)
    divergence = share * np.log(share / nominal) + (1 - share) * np.log((1 - share) / (1 - nominal))
    signed: Floats = np.sign(share - nominal) * np.sqrt(2 * effective * np.maximum(divergence, 0))
    return signed


def chance_band(nominal: Floats, effective: Floats) -> tuple[Floats, Floats]:
    """The range that a share stays in 95% of the time when `nominal` is true."""
    angle = np.arcsin(np.sqrt(nominal))
    margin = BAND / (2 * np.sqrt(np.maximum(effective, 1e-9)))
    low, high = np.maximum(angle - margin, 0), np.minimum(angle + margin, np.pi / 2)
    return np.sin(low) ** 2, np.sin(high) ** 2
