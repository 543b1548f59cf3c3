"""Families for positive quantities."""

import numpy as np
import scipy

from prequent.core import gaussian
from prequent.core.arrays import Floats
from prequent.core.families.family import NonNegativeFamily
from prequent.core.rows import quiet


class LogNormal(NonNegativeFamily):
    name = "lognormal"
    parameters = ("meanlog", "sdlog")
    positive = ("sdlog",)
    smooth_on = (0, np.inf)

    @quiet
    def _z(self, x: Floats) -> Floats:
        meanlog, sdlog = self.columns(x.ndim)
        return (np.log(np.maximum(x, 0)) - meanlog) / sdlog

    def cdf(self, x: Floats) -> Floats:
        return gaussian.cdf(self._z(x))

    @quiet
    def quantile(self, levels: Floats) -> Floats:
        meanlog, sdlog = self.columns(2)
        return np.exp(meanlog + sdlog * gaussian.quantile(levels))

    @quiet
    def mean(self) -> Floats:
        meanlog, sdlog = self.columns()
        return np.exp(meanlog + sdlog**2 / 2)

    @quiet
    def variance(self) -> Floats:
        return self.mean() ** 2 * np.expm1(self.columns()[1] ** 2)

    def _share_of_mean(self, x: Floats) -> Floats:
        return gaussian.cdf(self._z(x) - self.columns()[1])

    def _spread(self) -> Floats:
        return self.mean() * scipy.special.erf(self.columns()[1] / 2)

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        sdlog = self.columns(outcomes.ndim)[1]
        inside = gaussian.log_density(self._z(outcomes)) - np.log(outcomes * sdlog)
        return np.where(outcomes <= 0, -np.inf, inside)

    def _log_slope(self, x: Floats) -> Floats:
        return -(1 + self._z(x) / self.columns(x.ndim)[1]) / x


class Gamma(NonNegativeFamily):
    name = "gamma"
    parameters = ("shape", "rate")
    positive = parameters
    smooth_on = (0, np.inf)

    def cdf(self, x: Floats) -> Floats:
        shape, rate = self.columns(x.ndim)
        return scipy.special.gammainc(shape, rate * np.maximum(x, 0))

    def quantile(self, levels: Floats) -> Floats:
        shape, rate = self.columns(2)
        return scipy.special.gammaincinv(shape, levels) / rate

    def mean(self) -> Floats:
        shape, rate = self.columns()
        return shape / rate

    def variance(self) -> Floats:
        return self.mean() / self.columns()[1]

    def _share_of_mean(self, x: Floats) -> Floats:
        shape, rate = self.columns()
        return scipy.special.gammainc(shape + 1, rate * np.maximum(x, 0))

    def _spread(self) -> Floats:
        shape, rate = self.columns()
        return np.exp(-scipy.special.betaln(0.5, shape)) / rate

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        shape, rate = self.columns(outcomes.ndim)
        scaled = rate * outcomes
        kernel = scipy.special.xlogy(shape - 1, scaled) - scaled
        return np.where(outcomes < 0, -np.inf, kernel + np.log(rate) - scipy.special.gammaln(shape))

    def _log_slope(self, x: Floats) -> Floats:
        shape, rate = self.columns(x.ndim)
        return (shape - 1) / x - rate
