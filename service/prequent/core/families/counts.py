"""Families for counts."""

from abc import abstractmethod

import numpy as np
import scipy

from prequent.core.arrays import Floats
from prequent.core.families.family import NonNegativeFamily
from prequent.core.rows import blocks, quiet
from prequent.core.whole_search import whole_quantiles

_NODES = np.linspace(0, 1, 256)
_REACH = 24.0  # the integrand of the negative binomial's spread falls by e^-24 within this


class _Counts(NonNegativeFamily):
    whole = True

    @abstractmethod
    def _up_to(self, count: Floats, *, size_biased: bool) -> Floats:
        """P(Y <= count), one count a row. If `size_biased`, for Y - 1 weighted by Y."""

    @abstractmethod
    def _log_mass(self, count: Floats) -> Floats: ...

    def _cdf(self, count: Floats, *, size_biased: bool = False) -> Floats:
        if count.ndim == 2:
            # Neighbouring levels mostly ask about the same count, and each answer is costly.
            new = np.ones(count.shape, np.bool_)
            new[:, 1:] = count[:, 1:] != count[:, :-1]
            answers = self.take(np.nonzero(new)[0])._cdf(count[new], size_biased=size_biased)
            return answers.take(np.cumsum(new) - 1).reshape(count.shape)
        inside = self._up_to(np.maximum(count, 0), size_biased=size_biased)
        return np.where(count < 0, 0, np.where(count == np.inf, 1, inside))

    def cdf(self, x: Floats) -> Floats:
        return self._cdf(np.floor(x))

    def cdf_left(self, x: Floats) -> Floats:
        return self._cdf(np.ceil(x) - 1)

    def _share_of_mean(self, x: Floats) -> Floats:
        return self._cdf(np.floor(x) - 1, size_biased=True)

    def quantile(self, levels: Floats) -> Floats:
        inner = (levels > 0) & (levels < 1)
        values = np.where((levels == 1) & (self.variance() > 0)[:, None], np.inf, 0)
        if inner.any():
            for rows in blocks(len(self), width=3 * len(levels)):
                part = self.take(rows)
                moments = part.mean(), part.variance()
                values[rows, inner] = whole_quantiles(part.take, *moments, levels[inner])
        return values

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        impossible = (outcomes < 0) | (outcomes > np.floor(outcomes))
        return np.where(impossible, -np.inf, self._log_mass(outcomes))

    def last_break(self, x: Floats) -> Floats:
        return np.floor(x)


class Poisson(_Counts):
    name = "poisson"
    parameters = ("lambda",)
    non_negative = parameters

    def _up_to(self, count: Floats, *, size_biased: bool) -> Floats:
        return scipy.special.gammaincc(count + 1, self.columns()[0])

    def _log_mass(self, count: Floats) -> Floats:
        mean = self.mean()
        return scipy.special.xlogy(count, mean) - mean - scipy.special.gammaln(count + 1)

    def mean(self) -> Floats:
        return self.numbers[:, 0].copy()

    def variance(self) -> Floats:
        return self.mean()

    def _spread(self) -> Floats:
        mean = self.mean()
        return mean * (scipy.special.i0e(2 * mean) + scipy.special.i1e(2 * mean))


class NegativeBinomial(_Counts):
    """With mean `mu` and variance `mu + mu^2 / size`."""

    name = "negbinom"
    parameters = ("size", "mu")
    positive = ("size",)
    non_negative = ("mu",)

    def _up_to(self, count: Floats, *, size_biased: bool) -> Floats:
        size, mu = self.columns()
        up_to = scipy.special.betainc(size + size_biased, count + 1, size / (size + mu))
        return np.asarray(up_to, np.float64)

    def _log_mass(self, count: Floats) -> Floats:
        size, mu = self.columns()
        ways = -scipy.special.betaln(size, count + 1) - np.log(size + count)
        chance = scipy.special.xlogy(count, mu / (size + mu)) - size * np.log1p(mu / size)
        return np.asarray(ways + chance, np.float64)

    def mean(self) -> Floats:
        return self.numbers[:, 1].copy()

    def variance(self) -> Floats:
        size, mu = self.columns()
        return mu + mu**2 / size

    def _spread(self) -> Floats:
        """The integral over u > 0 of (1 - |phi(2 arctan u)|^2) / (2 pi u^2), by steps in log u.

        phi is the characteristic function. The closed form needs a hypergeometric function at
        arguments where library routines fail.
        """
        spread = np.empty(len(self))
        for rows in blocks(len(self), width=len(_NODES)):
            size, mu = (column[rows] for column in self.columns(2))
            swing = 4 * mu / size * (1 + mu / size)
            span = 2 * _REACH + np.log1p(swing * np.maximum(size, 1)) / 2
            inverse = np.exp(span * _NODES - _REACH)
            heights = -np.expm1(-size * np.log1p(swing / (1 + inverse**2))) * inverse
            spread[rows] = heights.sum(axis=1) * span[:, 0] * _NODES[1] / (2 * np.pi)
        return spread
