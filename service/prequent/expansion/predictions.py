"""A fitted structure's predictions, in forms that the store keeps (Draper, section 5.2)."""

from typing import Any

import numpy as np
from scipy.special import ndtr
from scipy.stats import betabinom

from prequent.core.arrays import Floats
from prequent.core.categories import Event
from prequent.core.distribution import Distribution, Form
from prequent.core.families.counts import NegativeBinomial
from prequent.core.families.symmetric import StudentT
from prequent.core.histogram import Histogram
from prequent.core.stack import Stack
from prequent.expansion.design import Unfit
from prequent.expansion.options import Predict
from prequent.expansion.regression import Counts, Fit, link_named

_EDGES, _FINE_EDGES = np.linspace(-5, 5, 251), np.linspace(-5, 5, 601)
# More edges, closest near the ends of the range, where a very uncertain probability piles up.
_SHARES = (1 - np.cos(np.linspace(0, np.pi, 201)[1:-1])) / 2
_NODES = np.linspace(-8, 8, 641)
_NODE_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()
# Bins closer than this to 0 or to 1 would be too narrow to tell apart.
_NEAR_ZERO, _NEAR_ONE = 1e-15, 1 - 1e-9
_LARGEST_MEAN = 1e15
_MOST_ATOMS = 200


def normal_prediction(fit: Fit, points: Floats, predict: Predict) -> Form:
    location, variance = fit.at(points)
    scale = np.sqrt(variance + (fit.scatter if predict == "next" else 0))
    return StudentT(np.column_stack([location, scale, np.full(len(points), fit.freedom)]))


def count_prediction(
    fit: Fit, points: Floats, sizes: Floats, family: Counts, link: str, predict: Predict
) -> Distribution:
    """The linear predictor is normal (equation 15). For a count, the mean that it gives is taken
    as the beta or gamma with its moments, which makes the count's mean and variance exact."""
    centre, variance = fit.at(points)
    centre, spread, inverse = centre[:, None], np.sqrt(variance)[:, None], _inverse(link)
    means = inverse(centre + spread * _NODES)
    if not means.max() < _LARGEST_MEAN:
        raise Unfit("its prediction is too uncertain to have a size", fit.evidence[0])
    if predict == "mean":
        top = _NEAR_ONE if family == "binomial" else np.inf
        pairs = zip(centre[:, 0], spread[:, 0], strict=True)
        return Stack.of([_mean(one, width, link, top) for one, width in pairs])
    mean = np.maximum(means @ _NODE_WEIGHTS, _NEAR_ZERO)
    variance = np.maximum((means - mean[:, None]) ** 2 @ _NODE_WEIGHTS, 1e-12 * mean**2)
    extra = fit.dispersion - 1
    if family == "poisson":
        variance += extra * mean / sizes
        return NegativeBinomial(np.column_stack([mean**2 / variance, mean * sizes]))
    mean = np.minimum(mean, _NEAR_ONE)
    if (sizes == 1).all():
        return Event(mean[:, None])
    # A beta-binomial has the extra scatter if its probability varies by this much more.
    variance += extra * np.maximum(mean * (1 - mean) - variance, 0) / np.maximum(sizes - 1, 1)
    total = np.maximum(mean * (1 - mean) / variance - 1, 1e-6)
    shapes = zip(sizes.astype(int), mean * total, (1 - mean) * total, strict=True)
    return Stack.of([_successes(*each) for each in shapes])


def from_draws(draws: Floats, weights: Floats) -> Form:
    """A histogram of weighted draws, in bins that narrow towards the middle."""
    order = np.argsort(draws)
    running = np.cumsum(weights[order]) - weights[order] / 2
    levels = ndtr(_FINE_EDGES)
    edges, first = np.unique(np.interp(levels, running, draws[order]), return_index=True)
    return _binned(np.array([-np.inf, *edges, np.inf]), np.array([0, *levels[first], 1]))


def _inverse(link: str) -> Any:
    inverse = link_named(link).inverse
    return (lambda x: inverse(np.maximum(x, 0))) if link in ("sqrt", "linear") else inverse


def _mean(centre: float, spread: float, link: str, top: float) -> Form:
    reach = _inverse(link)(centre + spread * _EDGES)
    inner = np.concatenate([reach, reach[0] + (reach[-1] - reach[0]) * _SHARES])
    edges = np.unique(inner.clip(_NEAR_ZERO, top))
    cdf = ndtr((link_named(link)(edges) - centre) / spread)
    if reach[0] < _NEAR_ZERO:
        edges, cdf = np.append(0, edges), np.append(0, cdf)
    if reach[-1] > top:
        edges, cdf = np.append(edges, 1), np.append(cdf, 1)
    return _binned(edges, cdf)


def _successes(trials: int, shape1: float, shape2: float) -> Form:
    counts = np.arange(trials + 1.0)
    mass = betabinom.pmf(counts, trials, shape1, shape2)
    mass /= mass.sum()
    if trials < _MOST_ATOMS:
        return Histogram(np.concatenate([counts, counts, mass])[None])
    below = np.append(0, np.cumsum(mass))
    reached = np.searchsorted(below, ndtr(_EDGES))
    firsts = np.unique(np.append(reached[0] - 1, reached))
    return _binned(firsts - 0.5, below[firsts])


def _binned(edges: Floats, cdf: Floats) -> Form:
    """What lies beyond the outer edges goes into the outer bins."""
    mass = np.diff(np.maximum.accumulate([0, *cdf[1:-1], 1]))
    return Histogram(np.concatenate([edges[:-1], edges[1:], mass])[None])
