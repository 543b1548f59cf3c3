"""Where the members of a task stand, in terms that one wild member cannot move.

`task` is sorted, and numbered from 0 without gaps.
"""

from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Floats, Ints
from prequent.core.dependence import ratio
from prequent.core.ledger import Fading, Lesson

_TOLERATED_REACH = 5
_MISSES = (0.1, 1000)
_HALF_LIFE, _PRIOR_TASKS = 32, 2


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


class Consensus(Additive, frozen=True):
    """`misses` sums 1 and the log of how far an outcome fell from the middle, in usual reaches.

    A member's reach is how far its low and high quantile lie from the median of the medians.
    """

    misses: Fading = Fading()

    @classmethod
    def taught(cls, lesson: Lesson, standing: Floats) -> Self:
        """`standing` is what `credibility` gave for the lesson's tasks."""
        centre, reach = standing.T
        logs = sum(
            np.log(ratio(abs(outcome - centre), reach).clip(*_MISSES)) * sign
            for outcome, sign in lesson.entries
        )
        figures = np.column_stack([lesson.change, logs]) * (reach > 0)[:, None]
        group = np.zeros(len(reach), np.int64)
        return cls(Fading.posted(lesson.beat, group, figures, _HALF_LIFE))

    def credibility(self, quantiles: Floats, task: Ints) -> tuple[Floats, Floats]:
        """A factor on each member's weight, and each task's middle and usual reach.

        `quantiles` are a low one, the median and a high one. The factor is 1 up to five times the
        usual reach, and then falls with the fourth power, so the further out a member is, the less
        it moves the composite's mean and variance.
        """
        centre = median(quantiles[:, 1], task)
        reach = np.maximum(quantiles[:, 2] - centre[task], centre[task] - quantiles[:, 0])
        ordinary = usual(reach, task)
        # Where outcomes mostly fall past the usual reach, the member that reaches them is not wild.
        count, logs = self.misses.sums[0] if self.misses.sums.size else (0, 0)
        shortfall = np.exp(max(logs, 0) / (count + _PRIOR_TASKS))
        # Of two members, neither can be called the wild one.
        tolerated = _TOLERATED_REACH * shortfall * ordinary * (np.bincount(task) > 2)
        factor = np.maximum(ratio(reach, tolerated[task]), 1) ** -4
        return factor, np.column_stack([centre, ordinary])
