"""Which of many series are miscalibrated, with the share of false discoveries held down."""

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.bets import STAKES

_MOST = 230.0  # the log of the largest evidence that is told apart


def series_evidence(log_payoffs: Floats, starts: Ints) -> Floats:
    """An e-value for each series, split by kind. Rows are its rounds, in order, from its start.

    Half of the stake is on an error throughout, and half is spread over the later beginnings.
    """
    count = np.diff(starts, append=len(log_payoffs))
    stake = np.repeat(0.5 / count, count)
    stake[starts] += 0.5
    before = np.cumsum(log_payoffs, axis=0) - log_payoffs
    ends = before[starts + count - 1] + log_payoffs[starts + count - 1]
    won = np.exp(np.minimum(np.repeat(ends, count, axis=0) - before, _MOST))
    evidence: Floats = (np.add.reduceat(won * stake[:, None, None], starts) * STAKES).sum(-1)
    return evidence


def discoveries(evidence: Floats, rate: float) -> Bools:
    """The e-BH rule, which holds false discoveries to `rate` however the series move together."""
    descending = np.sort(evidence)[::-1]
    passed = descending[descending * np.arange(1, len(evidence) + 1) * rate >= len(evidence)]
    found: Bools = evidence >= passed.min(initial=np.inf)
    return found
