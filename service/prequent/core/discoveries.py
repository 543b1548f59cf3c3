"""Which of many series are miscalibrated, with the share of false discoveries held down."""

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.bets import HIGH, LOW, STAKES, staked

_MOST = 230.0  # the log of the largest evidence that is told apart


def series_evidence(log_payoffs: Floats, starts: Ints) -> Floats:
    """An e-value for each series, split by kind. Rows are its rounds, in order, from its start.

    Half of the stake is on an error throughout, and half is spread over the later beginnings.
    """
    count = np.diff(starts, append=len(log_payoffs))
    stake = np.repeat(0.5 / count, count)
    stake[starts] += 0.5
    won = np.exp(np.minimum(_since(staked(log_payoffs), starts), _MOST))
    evidence: Floats = (np.add.reduceat(won * stake[:, None, None], starts) * STAKES).sum(-1)
    return evidence


def likeliest_kind(log_payoffs: Floats, starts: Ints) -> Ints:
    """For each series, the kind of the single error that fits best, from its best beginning."""
    best = np.maximum.reduceat(_since(log_payoffs, starts), starts)
    best[:, [LOW, HIGH], -1] = -np.inf  # these are two errors at once
    kind: Ints = best.max(axis=2).argmax(axis=1)
    return kind


def _since(log_payoffs: Floats, starts: Ints) -> Floats:
    """The sum from each round to the end of its series."""
    count, running = np.diff(starts, append=len(log_payoffs)), np.cumsum(log_payoffs, axis=0)
    return np.repeat(running[starts + count - 1], count, axis=0) - running + log_payoffs


def discoveries(evidence: Floats, rate: float) -> Bools:
    """The e-BH rule, which holds false discoveries to `rate` however the series move together."""
    descending = np.sort(evidence)[::-1]
    passed = descending[descending * np.arange(1, len(evidence) + 1) * rate >= len(evidence)]
    found: Bools = evidence >= passed.min(initial=np.inf)
    return found
