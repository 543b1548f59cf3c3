"""The time by which evidence ages."""

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints

_RECENT_GAPS = 16
_LONGEST_PAUSE = 25


def beats(origins: Ints) -> Floats:
    """The time of each round, and of one more, counted in the gaps that were then usual.

    >>> beats(np.array([0, 7, 14, 84, 91]))
    array([ 0.,  1.,  2., 12., 13., 14.])
    """
    gaps = np.diff(origins).astype(float)
    usual = pl.Series(gaps).rolling_quantile(0.75, "lower", _RECENT_GAPS, min_samples=1)
    steps = (gaps / usual.to_numpy()).round().clip(1, _LONGEST_PAUSE)
    return np.cumsum(np.concatenate([[0.0], steps, [1.0]]))
