"""Families on a finite interval."""

from collections.abc import Iterator

import numpy as np
import scipy

from prequent.core.arrays import Floats
from prequent.core.distribution import Fault
from prequent.core.families.family import Family, NonNegativeFamily
from prequent.core.rows import quiet


class Beta(NonNegativeFamily):
    name = "beta"
    parameters = ("shape1", "shape2")
    positive = parameters
    smooth_on = (0, 1)

    def cdf(self, x: Floats) -> Floats:
        a, b = self.columns(x.ndim)
        return np.asarray(scipy.special.betainc(a, b, np.clip(x, 0, 1)), np.float64)

    def quantile(self, levels: Floats) -> Floats:
        a, b = self.columns(2)
        return np.asarray(scipy.special.betaincinv(a, b, levels), np.float64)

    def mean(self) -> Floats:
        a, b = self.columns()
        return a / (a + b)

    def variance(self) -> Floats:
        a, b = self.columns()
        return a * b / ((a + b) ** 2 * (a + b + 1))

    def _share_of_mean(self, x: Floats) -> Floats:
        a, b = self.columns()
        return np.asarray(scipy.special.betainc(a + 1, b, np.clip(x, 0, 1)), np.float64)

    def _spread(self) -> Floats:
        a, b = self.columns()
        log_ratio = scipy.special.betaln(2 * a, 2 * b) - 2 * scipy.special.betaln(a, b)
        spread: Floats = 2 * np.exp(log_ratio) / (a + b)
        return spread

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        a, b = self.columns(outcomes.ndim)
        kernel = scipy.special.xlogy(a - 1, outcomes) + scipy.special.xlog1py(b - 1, -outcomes)
        outside = (outcomes < 0) | (outcomes > 1)
        return np.where(outside, -np.inf, kernel - scipy.special.betaln(a, b))

    def _log_slope(self, x: Floats) -> Floats:
        a, b = self.columns(x.ndim)
        return (a - 1) / x - (b - 1) / (1 - x)


class _Interval(Family):
    """The first parameter is `min` and the last is `max`."""

    def _ends(self, ndim: int = 1) -> tuple[Floats, Floats]:
        """The start and the length."""
        low, *_, high = self.columns(ndim)
        return low, high - low

    def _place(self, x: Floats) -> Floats:
        """Where x lies, with the interval scaled to [0, 1]."""
        low, length = self._ends(x.ndim)
        return (x - low) / length

    def _checks(self) -> Iterator[Fault]:
        yield from super()._checks()
        empty = self.numbers[:, -1:] <= self.numbers[:, :1]
        yield Fault(self._cells("min", "max") & empty, "max must be above min", "Correct the ends.")


class Uniform(_Interval):
    name = "uniform"
    parameters = ("min", "max")

    def cdf(self, x: Floats) -> Floats:
        return np.clip(self._place(x), 0, 1)

    def quantile(self, levels: Floats) -> Floats:
        low, length = self._ends(2)
        return low + length * levels

    def mean(self) -> Floats:
        low, length = self._ends()
        return low + length / 2

    def variance(self) -> Floats:
        return self._ends()[1] ** 2 / 12

    def crps(self, outcomes: Floats) -> Floats:
        inside = self.cdf(outcomes)
        beyond = np.abs(self._place(outcomes) - inside)
        return self._ends()[1] * (beyond + inside * (inside - 1) + 1 / 3)

    def log_density(self, outcomes: Floats) -> Floats:
        place = self._place(outcomes)
        return np.where((place < 0) | (place > 1), -np.inf, -np.log(self._ends()[1]))


class Triangular(_Interval):
    name = "triangular"
    parameters = ("min", "mode", "max")

    def _peak(self, ndim: int = 1) -> Floats:
        return self._place(self.columns(ndim)[1])

    @quiet
    def _side(self, place: Floats) -> tuple[Floats, Floats]:
        """The distance to the end on this side of the mode, and the height relative to the top."""
        peak = self._peak(place.ndim)
        rising = place < peak
        distance = np.where(rising, place, 1 - place)
        return distance, np.where(place == peak, 1, distance / np.where(rising, peak, 1 - peak))

    def cdf(self, x: Floats) -> Floats:
        place = np.clip(self._place(x), 0, 1)
        distance, height = self._side(place)
        return np.where(place < self._peak(x.ndim), distance * height, 1 - distance * height)

    def quantile(self, levels: Floats) -> Floats:
        (low, length), peak = self._ends(2), self._peak(2)
        falling = 1 - np.sqrt((1 - levels) * (1 - peak))
        return low + length * np.where(levels < peak, np.sqrt(levels * peak), falling)

    def mean(self) -> Floats:
        low, length = self._ends()
        return low + length * (1 + self._peak()) / 3

    def variance(self) -> Floats:
        peak = self._peak()
        return self._ends()[1] ** 2 * (1 - peak * (1 - peak)) / 18

    def crps(self, outcomes: Floats) -> Floats:
        place, peak = self._place(outcomes), self._peak()
        inside = np.clip(place, 0, 1)
        distance, height = self._side(inside)
        to_mean = np.where(inside < peak, 1, -1) * ((1 + peak) / 3 - inside)
        mean_distance = np.abs(place - inside) + to_mean + 2 * distance**2 * height / 3
        crps: Floats = self._ends()[1] * (mean_distance - (2 - peak * (1 - peak)) / 15)
        return crps

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        height: Floats = np.maximum(self._side(self._place(outcomes))[1], 0)
        return np.log(2 * height / self._ends()[1])

    def _checks(self) -> Iterator[Fault]:
        yield from super()._checks()
        low, mode, high = self.columns(2)
        cells = self._cells("mode") & ((mode < low) | (mode > high))
        yield Fault(cells, "mode must lie between min and max", "Correct the value.")
