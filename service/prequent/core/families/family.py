"""What the named families share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from prequent.core.arrays import Bools, Floats
from prequent.core.distribution import Fault, Form, Precedence
from prequent.core.rows import quiet


class Family(Form):
    """A column of `numbers` for each of `parameters`.

    One that is `smooth_on` its support is pooled faster. Its `log_density` takes (n, k) too.
    """

    precedence = Precedence.FAMILY
    states_density = True
    positive: ClassVar[tuple[str, ...]] = ()
    non_negative: ClassVar[tuple[str, ...]] = ()

    def columns(self, ndim: int = 1) -> tuple[Floats, ...]:
        """The parameters, shaped to broadcast against an argument with `ndim` dimensions."""
        return tuple(self.numbers.T if ndim == 1 else self.numbers.T[:, :, None])

    @quiet
    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        density = np.exp(self.log_density(x))
        return self.cdf(x), density, density * self._log_slope(x)

    def _log_slope(self, x: Floats) -> Floats:
        """The slope of the log density, for a family that is `smooth_on` its support."""
        raise TypeError(f"the family {self.name} is not smooth")

    def _cells(self, *names: str) -> Bools:
        return np.array([name in names for name in self.parameters])

    def _checks(self) -> Iterator[Fault]:
        remedy = "Correct the value."
        yield Fault(np.isinf(self.numbers), "a parameter must be finite", remedy)
        for name in self.positive:
            yield Fault(self._cells(name) & (self.numbers <= 0), f"{name} must be above 0", remedy)
        for name in self.non_negative:
            cells = self._cells(name) & (self.numbers < 0)
            yield Fault(cells, f"{name} cannot be negative", remedy)


class NonNegativeFamily(Family):
    """A family whose CRPS follows from its partial mean."""

    @abstractmethod
    def _share_of_mean(self, x: Floats) -> Floats:
        """E[Y; Y <= x] / E[Y]."""

    @abstractmethod
    def _spread(self) -> Floats:
        """E|Y - Y'| / 2, for independent Y and Y'."""

    @quiet
    def crps(self, outcomes: Floats) -> Floats:
        distance = outcomes * (2 * self.cdf(outcomes) - 1)
        distance += self.mean() * (1 - 2 * self._share_of_mean(outcomes))
        return np.maximum(distance - self._spread(), 0)
