"""Forecasts that state no uncertainty."""

from collections.abc import Iterator

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.distribution import Fault, Form, Pieces, Precedence
from prequent.core.rows import along


class Point(Form):
    """One value, which acts as an atom where a distribution is needed."""

    name = "point"
    precedence = Precedence.POINT
    parameters = ("point",)
    piecewise = True
    states_uncertainty = False

    def cdf(self, x: Floats) -> Floats:
        return (along(self.mean(), x) <= x).astype(np.float64)

    def cdf_left(self, x: Floats) -> Floats:
        return (along(self.mean(), x) < x).astype(np.float64)

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """A point is read as a median."""
        low = (self.cdf(x) if upper else self.cdf_left(x)) / 2
        return low, low + 0.5

    def quantile(self, levels: Floats) -> Floats:
        return np.repeat(self.numbers, len(levels), axis=1)

    def mean(self) -> Floats:
        return self.numbers[:, 0].copy()

    def variance(self) -> Floats:
        return np.zeros(len(self))

    def crps(self, outcomes: Floats) -> Floats:
        return np.abs(outcomes - self.mean())

    def last_break(self, x: Floats) -> Floats:
        point = along(self.mean(), x)
        return np.where(point <= x, point, -np.inf)

    def pieces(self) -> Pieces:
        return Pieces(np.repeat(self.numbers, 2, axis=1), np.ones(1))

    def _checks(self) -> Iterator[Fault]:
        yield Fault(np.isinf(self.numbers), "a point must be finite", "Correct the value.")
