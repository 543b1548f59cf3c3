"""A point states no uncertainty, so its errors are held against their own record."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, grown
from prequent.core.dependence import ratio
from prequent.core.ledger import summed

_FEWEST_ERRORS = 15
_MEMORY = 200
_LEEWAY = 1.4  # squared errors may run this far above their record
_LARGEST = 25.0  # times the record's mean square; no single error decides
_FRACTIONS = np.array([0.25, 0.6, 0.9])
_FADE = 0.5 ** (1 / 30)
_CLEAR_DRIFT = 3.0


class Misses(NamedTuple):
    """A row for each point that was set against an outcome."""

    model: Ints
    span: Ints
    series: Ints
    error: Floats

    @property
    def place(self) -> tuple[Ints, Ints, Ints]:
        return self.model, self.span, self.series


class PointErrors(msgspec.Struct, frozen=True):
    """`squares` and `counts` run model, span, series. `drift` has, for each model, a fading sum
    of its rounds' mean errors and two estimates of that sum's variance: as seen, and as if its
    series were independent."""

    squares: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 0)))
    counts: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 0)))
    drift: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 3)))

    def covering(self, pieces: Sequence[Misses]) -> Self:
        """With an empty record wherever those are the first errors."""
        squares, counts = self.squares, self.counts
        for axis in range(squares.ndim):
            if (size := max(int(each[axis].max()) for each in pieces) + 1) > squares.shape[axis]:
                squares, counts = grown(squares, size, axis), grown(counts, size, axis)
        return type(self)(squares, counts, grown(self.drift, len(squares)))

    def payoffs(self, misses: Misses) -> Floats:
        """The payoffs of three bets that the errors have grown."""
        counts, squared = self.counts[misses.place], misses.error**2
        usual = ratio(self.squares[misses.place], counts)
        size = np.where(squared > _LARGEST * usual, _LARGEST, ratio(squared, usual))
        size = np.where(counts >= _FEWEST_ERRORS, size, 1)
        payoffs: Floats = 1 + _FRACTIONS * (size / _LEEWAY - 1)[:, None]
        return payoffs

    def learn(self, pieces: Sequence[Misses], suspect: Bools) -> Self:
        """The record of a `suspect` model stands still, or it would absorb the growth."""
        squares, counts = self.squares.copy(), self.counts.copy()
        for misses in pieces:
            cell = np.ravel_multi_index(misses.place, counts.shape)
            taken = ~suspect[misses.model] | (self.counts.take(cell) < _FEWEST_ERRORS)
            np.add.at(squares.reshape(-1), cell, misses.error**2 * taken)
            np.add.at(counts.reshape(-1), cell, taken.astype(float))
        sums, usual = np.zeros((len(self.drift), 2)), np.sqrt(ratio(squares, counts))
        for misses in pieces:
            scaled = ratio(misses.error, usual[misses.place]).clip(-5, 5)
            sums += summed(misses.model, np.column_stack([scaled, np.ones(len(scaled))]), len(sums))
        kept = _MEMORY / np.maximum(counts, _MEMORY)
        return type(self)(squares * kept, counts * kept, self._drifted(*sums.T))

    def leaning(self, models: int) -> Floats:
        """1 where outcomes have clearly run above a model's points on average, -1 below, else 0.

        A point may be a mean, and most outcomes of a skewed quantity fall below a true mean.
        """
        total, seen, least = grown(self.drift, models).T
        side: Floats = np.sign(total) * (total**2 > _CLEAR_DRIFT**2 * np.maximum(seen, least))
        return side

    def _drifted(self, total: Floats, count: Floats) -> Floats:
        drift, present = self.drift.copy(), count > 0
        mean = total[present] / count[present]
        drift[present] *= [_FADE, _FADE**2, _FADE**2]
        drift[present] += np.column_stack([mean, mean**2, 1 / count[present]])
        return drift
