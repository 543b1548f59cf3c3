"""A point states no uncertainty, so its errors are held against their own record."""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, grown
from prequent.core.dependence import ratio

_FEWEST_ERRORS = 15
_MEMORY = 200
_LEEWAY = 1.4  # squared errors may run this far above their record
_LARGEST = 25.0  # times the record's mean square; no single error decides
_FRACTIONS = np.array([0.25, 0.6, 0.9])
_FADE = 0.5 ** (1 / 30)
_CLEAR_DRIFT = 3.0


class PointErrors(msgspec.Struct, frozen=True):
    """`squares` and `counts` run model, span, series. `drift` has, for each model, a fading sum
    of its rounds' mean errors and two estimates of that sum's variance: as seen, and as if its
    series were independent."""

    squares: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 0)))
    counts: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 0, 0)))
    drift: Floats = msgspec.field(default_factory=lambda: np.zeros((0, 3)))

    def learn(
        self, place: tuple[Ints, Ints, Ints], errors: Floats, suspect: Bools
    ) -> tuple[Self, Floats]:
        """Also gives the payoffs of three bets that the errors have grown.

        The record stands still for `suspect` rows, or it would absorb the growth.
        """
        squares, counts = self.squares, self.counts
        for axis, index in enumerate(place):
            squares, counts = (grown(v, index.max() + 1, axis) for v in (squares, counts))
        usual, known = ratio(squares[place], counts[place]), counts[place] >= _FEWEST_ERRORS
        size = np.where(errors**2 > _LARGEST * usual, _LARGEST, ratio(errors**2, usual))
        payoffs = 1 + _FRACTIONS * (np.where(known, size, 1) / _LEEWAY - 1)[:, None]
        suspect = suspect & known

        np.add.at(squares, place, errors**2 * ~suspect)
        np.add.at(counts, place, ~suspect)
        kept = _MEMORY / np.maximum(counts, _MEMORY)
        scaled = ratio(errors, np.sqrt(ratio(squares[place], counts[place]))).clip(-5, 5)
        return type(self)(squares * kept, counts * kept, self._drifted(place[0], scaled)), payoffs

    def leaning(self, models: int) -> Floats:
        """1 where outcomes have clearly run above a model's points on average, -1 below, else 0.

        A point may be a mean, and most outcomes of a skewed quantity fall below a true mean.
        """
        total, seen, least = grown(self.drift, models).T
        side: Floats = np.sign(total) * (total**2 > _CLEAR_DRIFT**2 * np.maximum(seen, least))
        return side

    def _drifted(self, model: Ints, scaled: Floats) -> Floats:
        drift = grown(self.drift, model.max() + 1)
        present, row, count = np.unique(model, return_inverse=True, return_counts=True)
        mean = np.bincount(row, scaled) / count
        drift[present] *= [_FADE, _FADE**2, _FADE**2]
        drift[present] += np.column_stack([mean, mean**2, 1 / count])
        return drift
