"""The scale of each series at each round: its mean absolute change from one time to the next.

One old revision changes it in every later round, so it is kept apart from the rows of scores.
"""

import msgspec
import numpy as np

from prequent.core.arrays import Floats, Ints


class Scales(msgspec.Struct, frozen=True):
    """A value holds from its `key`, which is the series' number times `rounds` plus a round's."""

    rounds: int
    key: Ints
    value: Floats

    def of(self, series: Ints, rounds: Ints) -> Floats:
        """NaN where the series had fewer than two times with a value up to the round's origin."""
        if not len(self.key):
            return np.full(len(series), np.nan)
        first = series.astype(np.int64) * self.rounds
        row = np.searchsorted(self.key, first + rounds, "right") - 1
        return np.where((row >= 0) & (self.key[row] >= first), self.value[row], np.nan)
