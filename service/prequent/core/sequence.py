"""A confidence sequence for a mean: intervals that hold at every round at once.

It rests on bets, as alarms do. For any `b` below 1 and `x` in [-1, 1] with conditional mean `m`,
`(1 + b x) exp(-b m)` has mean at most 1. By Ville's inequality a mixture of their products never
reaches `1 / error`, except with that chance. Nothing is assumed about the shape of `x`, and its
mean may change from round to round.
"""

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.distribution import Distribution

_BETS = np.array([0.9, 0.65, 0.4, 0.2, 0.1, 0.05, 0.02])
_STAKES = np.array([0.3, 0.25, 0.2, 0.1, 0.07, 0.05, 0.03])
_NEWTON_STEPS = 12


def confidence_sequence(
    values: Floats, *, sizes: Floats, limits: Floats, lag: int, error: float
) -> tuple[Floats, Floats, Floats]:
    """After each round: the mean per task, and the ends of an interval for its expectation.

    A round's `values` is a total over `sizes` tasks, and cannot pass its `limits` either way. The
    limits must be known beforehand. Rounds whose limit is above the mean so far are scaled down to
    count alike. Each value is known within `lag` rounds, and Hölder's inequality pays for that.
    """
    usual = np.cumsum(limits) / np.arange(1, len(limits) + 1)
    scale = np.maximum(limits, usual)
    weight = np.divide(1, scale, out=np.zeros(len(scale)), where=scale > 0)
    x, tasks = np.clip(values * weight, -1, 1), np.cumsum(sizes * weight)
    ends = (np.cumsum(x), _least(x, lag, error / 2), -_least(-x, lag, error / 2))
    mean, lower, upper = (
        np.divide(total, tasks, out=np.zeros(len(x)), where=tasks > 0) for total in ends
    )
    return mean, lower, upper


def score_limit(first: Distribution, second: Distribution, levels: Floats) -> Floats:
    """The most by which two forecasts' mean doubled pinball losses can differ, on any outcome."""
    gap = first.quantile(levels) - second.quantile(levels)
    sides = (np.maximum(side * gap * levels, side * gap * (levels - 1)) for side in (1, -1))
    limit: Floats = 2 * np.maximum(*(side.mean(axis=1) for side in sides))
    return limit


def _least(x: Floats, lag: int, error: float) -> Floats:
    """The least total of the conditional means that the bets have not ruled out."""
    won = np.cumsum(np.log1p(np.outer(x, _BETS)), axis=0) / lag + np.log(_STAKES * error)
    # The best single bet gives a valid bound, and Newton's steps tighten it without overshooting.
    total: Floats = (won / _BETS).max(axis=1)
    for _ in range(_NEWTON_STEPS):
        capital = np.exp(won - np.outer(total, _BETS))
        total += np.log(capital.sum(1)) * capital.sum(1) / (capital * _BETS).sum(1)
    least: Floats = np.maximum(total * lag, -np.arange(1.0, len(x) + 1))
    return least
