"""Where the members of a task stand, in terms that one wild member cannot move.

`task` is sorted, and numbered from 0 without gaps.
"""

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.dependence import ratio

_TOLERATED_REACH = 5


def median(values: Floats, task: Ints) -> Floats:
    low, high = _next_to(values, task, 0.5)
    return (low + high) / 2


def usual(values: Floats, task: Ints) -> Floats:
    """The value that three quarters of each task's members stay within, and never the largest."""
    return _next_to(values, task, 0.75)[0]


def _next_to(values: Floats, task: Ints, level: float) -> tuple[Floats, Floats]:
    ordered = values[np.lexsort((values, task))]
    sizes = np.bincount(task)
    place = np.cumsum(sizes) - sizes + level * (sizes - 1)
    return ordered[np.floor(place).astype(np.int64)], ordered[np.ceil(place).astype(np.int64)]


def credibility(quantiles: Floats, task: Ints) -> Floats:
    """A factor on each member's weight: 1, unless it reaches far further than the others.

    `quantiles` are a low one, the median and a high one. A member's reach is how far they lie from
    the median of the medians. Past five times the usual reach the factor falls with the fourth
    power, so the further out a member is, the less it moves the composite's mean and variance.
    """
    centre = median(quantiles[:, 1], task)[task]
    reach = np.maximum(quantiles[:, 2] - centre, centre - quantiles[:, 0])
    # Of two members, neither can be called the wild one.
    tolerated = _TOLERATED_REACH * usual(reach, task) * (np.bincount(task) > 2)
    return np.maximum(ratio(reach, tolerated[task]), 1) ** -4
