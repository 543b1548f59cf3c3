"""Symmetric families with a location and a scale."""

import math
from abc import abstractmethod
from typing import ClassVar

import numpy as np
import scipy

from prequent.core.arrays import Floats
from prequent.core.families.family import Family
from prequent.core.rows import quiet


class _LocationScale(Family):
    """Subclasses describe the member with location 0 and scale 1."""

    parameters: ClassVar[tuple[str, ...]] = ("location", "scale")
    positive: ClassVar[tuple[str, ...]] = ("scale",)

    @abstractmethod
    def _cdf(self, z: Floats) -> Floats: ...

    @abstractmethod
    def _quantile(self, levels: Floats) -> Floats: ...

    @abstractmethod
    def _variance(self) -> Floats | float: ...

    @abstractmethod
    def _crps(self, distance: Floats) -> Floats: ...

    @abstractmethod
    def _log_density(self, distance: Floats) -> Floats: ...

    def _z(self, x: Floats) -> Floats:
        location, scale, *_ = self.columns(x.ndim)
        return (x - location) / scale

    @quiet
    def cdf(self, x: Floats) -> Floats:
        return self._cdf(self._z(x))

    @quiet
    def quantile(self, levels: Floats) -> Floats:
        location, scale, *_ = self.columns(2)
        return location + scale * self._quantile(levels)

    def mean(self) -> Floats:
        return self.numbers[:, 0].copy()

    @quiet
    def variance(self) -> Floats:
        return self.numbers[:, 1] ** 2 * self._variance()

    @quiet
    def crps(self, outcomes: Floats) -> Floats:
        return self.numbers[:, 1] * self._crps(np.abs(self._z(outcomes)))

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        scale = self.columns(outcomes.ndim)[1]
        return self._log_density(np.abs(self._z(outcomes))) - np.log(scale)


class Laplace(_LocationScale):
    name = "laplace"

    def _cdf(self, z: Floats) -> Floats:
        tail = np.exp(-np.abs(z)) / 2
        return np.where(z < 0, tail, 1 - tail)

    def _quantile(self, levels: Floats) -> Floats:
        return np.where(levels < 0.5, np.log(2 * levels), -np.log(2 - 2 * levels))

    def _variance(self) -> float:
        return 2.0

    def _crps(self, distance: Floats) -> Floats:
        return distance + np.exp(-distance) - 0.75

    def _log_density(self, distance: Floats) -> Floats:
        return -distance - math.log(2)


class Logistic(_LocationScale):
    name = "logistic"
    smooth_on = (-np.inf, np.inf)

    def _cdf(self, z: Floats) -> Floats:
        return scipy.special.expit(z)

    def _quantile(self, levels: Floats) -> Floats:
        return scipy.special.logit(levels)

    def _variance(self) -> float:
        return math.pi**2 / 3

    def _crps(self, distance: Floats) -> Floats:
        crps: Floats = distance + 2 * np.log1p(np.exp(-distance)) - 1
        return crps

    def _log_density(self, distance: Floats) -> Floats:
        log_density: Floats = -distance - 2 * np.log1p(np.exp(-distance))
        return log_density

    def _log_slope(self, x: Floats) -> Floats:
        return -np.tanh(self._z(x) / 2) / self.columns(x.ndim)[1]


class StudentT(_LocationScale):
    """The variance is infinite up to `df` 2, and the CRPS up to 1/2. `mean` is the location."""

    name = "t"
    parameters = ("location", "scale", "df")
    positive = ("scale", "df")
    smooth_on = (-np.inf, np.inf)

    def _cdf(self, z: Floats) -> Floats:
        return scipy.special.stdtr(self.columns(z.ndim)[2], z)

    def _quantile(self, levels: Floats) -> Floats:
        z = scipy.special.stdtrit(self.columns(2)[2], levels)
        return np.where(levels == 0, -np.inf, z)

    def _variance(self) -> Floats:
        df = self.columns()[2]
        return np.where(df > 2, df / (df - 2), np.inf)

    def _crps(self, distance: Floats) -> Floats:
        df = self.columns()[2]
        # The two terms over df - 1 have poles that cancel, so the Cauchy case is taken beside them.
        df = np.where(np.abs(df - 1) < 1e-7, 1 + 1e-7, df)
        log_beta = scipy.special.betaln(0.5, df / 2)
        tail = np.exp((1 - df) / 2 * np.log1p(distance**2 / df) - log_beta)
        spread = np.exp(scipy.special.betaln(0.5, df - 0.5) - 2 * log_beta)
        crps = distance * (2 * scipy.special.stdtr(df, distance) - 1)
        return np.where(df > 0.5, crps + 2 * np.sqrt(df) * (tail - spread) / (df - 1), np.inf)

    def _log_density(self, distance: Floats) -> Floats:
        df = self.columns(distance.ndim)[2]
        constant = scipy.special.betaln(0.5, df / 2) + np.log(df) / 2
        return -(df + 1) / 2 * np.log1p(distance**2 / df) - constant

    def _log_slope(self, x: Floats) -> Floats:
        (_, scale, df), z = self.columns(x.ndim), self._z(x)
        return -(df + 1) * z / (df + z * z) / scale
