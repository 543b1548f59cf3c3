"""How far a first release may still move, by the record of earlier revisions."""

from typing import Self

import msgspec
import numpy as np

from prequent.core.arrays import Bools, Floats, Ints

# Sizes of revisions, relative to the outcome's scale, are rounded up to one of these.
_SIZES = np.concatenate([[0.0], 2.0 ** (np.arange(-96, 41) / 4)])
_FADE = 0.5 ** (1 / 50)
_IGNORED = 0.05
_OFTEN = 0.3


class Allowance(msgspec.Struct, frozen=True):
    """Counts of outcomes, and of those revised down and up by size, as of `step`.

    An outcome counts once, however often it is revised, and fades with the age of its round.
    """

    step: int = 0
    outcomes: float = 0.0
    revisions: Floats = msgspec.field(default_factory=lambda: np.zeros((2, len(_SIZES))))

    def learn(self, step: int, rounds: Ints, *, before: Floats, after: Floats) -> Self:
        """`before` and `after` are each outcome's distance from its first release, relative to
        its scale. They are NaN where it had, or has, no value."""
        kept, weight = _FADE ** (step - self.step), _FADE ** (step - rounds)
        outcomes, revisions = self.outcomes * kept, self.revisions * kept
        for change, sign in ((before, -1), (after, 1)):
            outcomes += sign * float(weight[~np.isnan(change)].sum())
            if (moved := abs(change) > 0).any():
                size = np.searchsorted(_SIZES[:-1], abs(change[moved]))
                np.add.at(revisions, ((change[moved] > 0).astype(int), size), sign * weight[moved])
        return type(self)(step, outcomes, revisions)

    def limits(self) -> Floats:
        """The largest usual revision down, and up. A lone correction is never usual."""
        at_least = self.revisions[:, :0:-1].cumsum(axis=1)
        limits: Floats = _SIZES[(at_least > max(_IGNORED * self.outcomes, 1)).sum(axis=1)]
        return limits


class Strays(msgspec.Struct, frozen=True):
    """First releases far below, and far above, the composite, even after the allowance; and
    those of them that revisions took back.

    Reports that are sometimes missing or garbled are too rare for the allowance, yet they would
    look like a forecaster's worst misses. Counts fade as the allowance's do.
    """

    step: int = 0
    released: Floats = msgspec.field(default_factory=lambda: np.zeros(2))
    taken_back: Floats = msgspec.field(default_factory=lambda: np.zeros(2))

    def learn(self, step: int, rounds: Ints, *, released: Bools, taken_back: Bools) -> Self:
        """Both have a row for each outcome and a column for each side."""
        kept, weight = _FADE ** (step - self.step), _FADE ** (step - rounds)[:, None]
        return type(self)(
            step,
            self.released * kept + (weight * released).sum(axis=0),
            self.taken_back * kept + (weight * taken_back).sum(axis=0),
        )

    def doubted(self) -> Bools:
        return self.taken_back > np.maximum(_OFTEN * self.released, 0.25)
