"""The normal family, and mixtures of normals."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Floats
from prequent.core.distribution import Fault, Form, Pieces, Precedence, probability_faults
from prequent.core.families.family import Family
from prequent.core.losses import OWN_SPREAD, mean_distance, normal_crps
from prequent.core.mixture import Mixture
from prequent.core.pool_search import search_quantiles
from prequent.core.probit_curve import ProbitCurve, grid_at
from prequent.core.rows import quiet


def mixture_crps(means: Floats, sds: Floats, weights: Floats, outcomes: Floats) -> Floats:
    """E|X - y| - E|X - X'| / 2, with a column for each component.

    Sums run in the components' order, so that padding of weight 0 changes no bit.
    """
    means, sds, weights = (np.ascontiguousarray(part.T) for part in (means, sds, weights))
    terms = mean_distance(outcomes - means, sds) - OWN_SPREAD * weights * sds
    variances = sds * sds
    for lag in range(1, len(means)):
        joint = np.sqrt(variances[lag:] + variances[:-lag])
        terms[:-lag] -= weights[lag:] * mean_distance(means[lag:] - means[:-lag], joint)
    crps: Floats = reduce(np.add, weights * terms)
    return crps


class Normal(Family):
    """With `sd` 0 it is an atom, on which there is no density."""

    name = "normal"
    parameters = ("mean", "sd")
    non_negative = ("sd",)
    piecewise = True
    smooth_on = (-np.inf, np.inf)

    @quiet
    def _z(self, x: Floats) -> Floats:
        """NaN on an atom, which fmin and fmax turn into the limit from either side."""
        mean, sd = self.columns(x.ndim)
        return (x - mean) / np.abs(sd)  # abs, because -0.0 would swap the sides

    def cdf(self, x: Floats) -> Floats:
        return gaussian.cdf(np.fmin(self._z(x), np.inf))

    def cdf_left(self, x: Floats) -> Floats:
        return gaussian.cdf(np.fmax(self._z(x), -np.inf))

    @quiet
    def quantile(self, levels: Floats) -> Floats:
        mean, sd = self.columns(2)
        return np.where(sd > 0, mean + sd * gaussian.quantile(levels), mean)

    def mean(self) -> Floats:
        return self.numbers[:, 0].copy()

    def variance(self) -> Floats:
        return self.numbers[:, 1] ** 2

    def crps(self, outcomes: Floats) -> Floats:
        mean, sd = self.columns()
        return normal_crps(mean, sd, outcomes)

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        z = self._z(outcomes)
        return np.where(np.isinf(z), -np.inf, gaussian.log_density(z) - np.log(self.numbers[:, 1]))

    @quiet
    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        mean, sd = self.columns(x.ndim)
        z = x - mean
        z /= sd
        density = gaussian.density(z)
        density /= sd
        return gaussian.cdf(z), density, z * density / -sd

    def finest_scale(self) -> Floats:
        return self.numbers[:, 1]

    def last_break(self, x: Floats) -> Floats:
        mean, sd = self.columns(x.ndim)
        return np.where((sd == 0) & (mean <= x), mean, -np.inf)

    def pieces(self) -> Pieces:
        return ProbitCurve(grid_at((0.0, 1.0)), self.numbers.cumsum(axis=1), None).pieces()


class NormalMixture(Form):
    """k means, k standard deviations, then k weights. Components of weight 0 are padding."""

    name = "mixnorm"
    precedence = Precedence.FAMILY
    parameters = ("means", "sds", "weights")
    states_density = True
    smooth_on = Normal.smooth_on

    def components(self) -> Mixture:
        """The normals of positive weight, with a task for each row."""
        means, sds, weights = np.hsplit(self.numbers, 3)
        used = weights > 0
        normals = Normal(np.column_stack([means[used], sds[used]]))
        return Mixture(normals, np.nonzero(used)[0], weights[used])

    def cdf(self, x: Floats) -> Floats:
        return self.components().cdf(x)

    def cdf_left(self, x: Floats) -> Floats:
        return self.components().cdf_left(x)

    def quantile(self, levels: Floats) -> Floats:
        return search_quantiles(self.components(), levels)

    def mean(self) -> Floats:
        return self.components().moments()[0]

    def variance(self) -> Floats:
        _, between, within = self.components().moments()
        return between + within

    @quiet
    def crps(self, outcomes: Floats) -> Floats:
        means, sds, weights = np.hsplit(self.numbers, 3)
        return mixture_crps(means, sds, weights, outcomes)

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        mix = self.components()
        return mix.reduce(
            np.logaddexp, np.log(mix.weights) + mix.members.log_density(outcomes[mix.task])
        )

    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        return self.components().local_shape(x)

    def finest_scale(self) -> Floats:
        return self.components().finest_scale()

    def last_break(self, x: Floats) -> Floats:
        return self.components().last_break(x)

    def _checks(self) -> Iterator[Fault]:
        count = self.numbers.shape[1] // 3
        remedy = "Correct the value."
        yield Fault(np.isinf(self.numbers), "a parameter must be finite", remedy)
        is_sd = np.arange(3 * count) // count == 1
        yield Fault(is_sd & (self.numbers < 0), "sd cannot be negative", remedy)
        yield from probability_faults(self.numbers[:, 2 * count :], first_column=2 * count)
