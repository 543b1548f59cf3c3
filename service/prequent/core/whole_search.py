"""Quantiles of distributions on 0, 1, 2, ..., with few evaluations of their costly CDFs."""

from collections.abc import Callable
from itertools import count
from typing import Protocol

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.distribution import LEVEL_SLACK
from prequent.core.rows import pick, quiet, rank

_NODE_GAP = 0.4  # in z


class _Batch(Protocol):
    def cdf(self, x: Floats) -> Floats: ...


@quiet
def whole_quantiles(
    take: Callable[[Ints], _Batch], mean: Floats, variance: Floats, levels: Floats
) -> Floats:
    """The least count that reaches each level inside (0, 1), with shape (rows, levels).

    `take` gives the batch of those rows. Each pass interpolates on the normal scale between the
    nearest counts that any of a row's levels has tried, until those two are neighbours.
    """
    goal = gaussian.quantile(levels) - 2 * LEVEL_SLACK
    goals = np.broadcast_to(goal, (len(mean), len(levels)))
    # By Cantelli's inequality this count reaches every level, and -1 reaches none.
    enough = np.ceil(mean + np.sqrt(variance * levels.max() / (1 - levels.max())))[:, None]
    low, high = np.full_like(enough, -1), enough
    z_low, z_high = np.full_like(enough, -np.inf), np.full_like(enough, np.inf)
    trial = np.fmin(_rough_quantiles(mean, variance, goal), enough - 1)
    wanted = trial >= 0
    for step in count(1):
        z = _probits(take, trial, wanted)
        # A CDF never falls, so counts and their z can be sorted apart.
        tried = np.sort(np.hstack([low, high, np.where(wanted, trial, np.inf)]))
        z = np.sort(np.hstack([z_low, z_high, z]))
        above = rank(z, goals, strict=True)
        low, high = pick(tried, above - 1), pick(tried, above)
        z_low, z_high = pick(z, above - 1), pick(z, above)
        middle = np.floor((low + high) / 2)
        wanted = (low < middle) & (middle < high)
        if not wanted.any():
            break
        share = (goal - z_low) / (z_high - z_low)
        # Where interpolation has stalled, halving ends the search in the end.
        interpolate = (share > 0) & (step < 5 or step % 2 == 0)
        guess = np.minimum(np.ceil(low + share * (high - low)), high - 1)
        trial = np.where(interpolate, guess, middle)
    values: Floats = high
    return values


def _rough_quantiles(mean: Floats, variance: Floats, z: Floats) -> Floats:
    """Counts that span z, by Wilson and Hilferty's cube root of the gamma with those moments."""
    marks = np.linspace(z.min() - 0.3, z.max() + 0.3, 2 + int(np.ptp(z) / _NODE_GAP))
    spread = (np.sqrt(variance) / (3 * mean))[:, None]
    return np.floor(np.fmax(mean[:, None] * (1 + spread * (marks - spread)) ** 3, 0))


def _probits(take: Callable[[Ints], _Batch], counts: Floats, wanted: Bools) -> Floats:
    """The z of the CDF where it is `wanted`, and else infinity. Equal neighbours share one call."""
    row, asked = np.nonzero(wanted)[0], counts[wanted]
    new = np.ones(len(row), np.bool_)
    new[1:] = (row[1:] != row[:-1]) | (asked[1:] != asked[:-1])
    z = np.full(counts.shape, np.inf)
    if len(row):
        z[wanted] = gaussian.quantile(take(row[new]).cdf(asked[new]))[np.cumsum(new) - 1]
    return z
