"""The standard normal distribution and its integrals.

Plain `import scipy` defers loading `scipy.special`, a third of a second, until the first call.
"""

import math

import numpy as np
import scipy

from prequent.core.arrays import Floats

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
FAR = 40.0  # the tail beyond this holds nothing in float64


def cdf(z: Floats) -> Floats:
    return scipy.special.ndtr(z)


def quantile(levels: Floats) -> Floats:
    return scipy.special.ndtri(levels)


def log_density(z: Floats) -> Floats:
    return -0.5 * z * z - LOG_ROOT_TWO_PI


def density(z: Floats) -> Floats:
    return np.exp(log_density(z))


def log_mass(low: Floats, high: Floats) -> Floats:
    """log P(low < Z <= high), taken in the nearer tail so that it does not round to log 0."""
    mirrored = low > 0
    outer = scipy.special.log_ndtr(np.where(mirrored, -high, low))
    inner = scipy.special.log_ndtr(np.where(mirrored, -low, high))
    return np.where(low < high, inner + np.log(-np.expm1(outer - inner)), -np.inf)


def shortfall(z: Floats) -> Floats:
    """E max(z - Z, 0), which is the integral of the CDF up to z."""
    return z * cdf(z) + density(z)


def squared_shortfall(z: Floats) -> Floats:
    """E max(z - Z, 0)^2."""
    return z * shortfall(z) + cdf(z)


def spread_below(z: Floats) -> Floats:
    """The integral of F (1 - F) up to z."""
    below = cdf(z)
    ends = z * below * cdf(-z) + density(z) * (1 - 2 * below)
    return ends + cdf(math.sqrt(2) * z) / math.sqrt(math.pi)
