"""How much of a correction its own record has earned, with rounds as the unit of evidence."""

from typing import Self

import numpy as np

from prequent.core.additive import Additive
from prequent.core.arrays import Bools, Floats
from prequent.core.dependence import ratio
from prequent.core.ledger import Ledger, Lesson

# The amounts of a correction that are scored: none, half and all.
TRIALS: Floats = np.array([0.0, 0.5, 1.0])

_HALF_LIFE = 100
_DOUBTED = 2
# A presumed correction starts as if it had gained a quarter of one round's loss.
_PRESUMPTION = 0.5
# The parabola is rough, so it is cut back only where less than this much of it did best.
_TOLERATED = 0.75


def steadiness(total: Floats, squares: Floats) -> Floats:
    """0 until a sum is two of its standard errors from zero, and 1 from three.

    The terms are measured by their own squares, so one great round counts as one round.

    >>> steadiness(np.array([100.0, 9.0]), np.array([100.0**2, 9.0]))
    array([0., 1.])
    """
    return np.minimum(np.maximum(ratio(abs(total), np.sqrt(squares)) - _DOUBTED, 0), 1)


class Merit(Additive, frozen=True):
    """The ledger's one account has the tasks' size, then each kind's loss in each of the TRIALS."""

    ledger: Ledger = Ledger()

    @classmethod
    def scored(cls, lesson: Lesson, losses: Floats, scale: Floats) -> Self:
        """`losses[trial, kind, task]` are summed over the lesson's entries, with their signs."""
        size, task = np.sqrt(scale), np.arange(len(scale))
        weighted = losses.reshape(-1, len(task)) * ratio(size, scale)
        figures = np.vstack([size * lesson.change, weighted]).T
        return cls(Ledger.posted(lesson, task, np.zeros_like(task), figures))

    def settled(self) -> Self:
        return type(self)(self.ledger.settled())

    def shares(self, beat: float, presumed: Bools) -> Floats:
        """For each kind, the amount that did best, times the steadiness of its gains.

        A kind that is `presumed` to help needs no record, and loses its place by doing harm.
        """
        ledger = self.ledger
        if not ledger.tasks.any():
            return np.zeros(len(presumed))
        trials = ledger.sums[:, 0, 1:].reshape(-1, len(TRIALS), len(presumed))
        kept = ledger.kept(beat, _HALF_LIFE)
        usual = np.einsum("rtk->r", trials) / trials[0].size
        measure, _ = ledger.measures(usual, ledger.sums[:, 0, 0], kept)
        gains = (trials[:, :1] - trials[:, 1:]) * ratio(kept, measure)[:, None, None]
        half, whole = gains.sum(axis=0)
        overlap = ledger.overlap(kept)
        steady = steadiness(np.maximum(half, 0), overlap * (gains[:, 0] ** 2).sum(axis=0))
        # The top of the parabola through the three trials, kept between none and all.
        prior = _PRESUMPTION * overlap * presumed
        slope, bend = 4 * half - whole + prior, 8 * half - 4 * whole + prior
        bend *= np.where(presumed, _TOLERATED, 1)
        best = np.maximum(ratio(slope, np.maximum(bend, slope)), 0)
        return np.maximum(steady, presumed) * best
