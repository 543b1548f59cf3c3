"""What every batch of forecasts offers, whatever its form."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np

from prequent.core.arrays import Bools, Floats, Rows
from prequent.core.rows import chosen

# A sum of probabilities this close below a level reaches it, so rounding cannot carry a quantile
# across a gap.
LEVEL_SLACK = 1e-12
SUM_TOLERANCE = 1e-6


class Distribution(ABC):
    """A batch of `n` predictive distributions.

    `x` has shape (n,) or (n, k), `outcomes` has shape (n,), and a result has its argument's shape.
    A row's result never depends on the other rows of the batch.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Rows) -> Self:
        """The batch of those rows, in that order. A slice shares its numbers with this batch."""

    @abstractmethod
    def cdf(self, x: Floats) -> Floats:
        """P(Y <= x)."""

    def cdf_left(self, x: Floats) -> Floats:
        """P(Y < x). Forms with atoms override this."""
        return self.cdf(x)

    @abstractmethod
    def quantile(self, levels: Floats) -> Floats:
        """The least x whose `cdf` reaches each of k shared levels, with shape (n, k)."""

    @abstractmethod
    def mean(self) -> Floats: ...

    @abstractmethod
    def variance(self) -> Floats: ...

    @abstractmethod
    def crps(self, outcomes: Floats) -> Floats:
        """The continuous ranked probability score, in the outcome's unit. Lower is better."""

    def log_density(self, outcomes: Floats) -> Floats:
        """The log of the density or mass, or NaN where the forecast states neither."""
        return np.full(len(self), np.nan)

    def last_break(self, x: Floats) -> Floats:
        """The greatest point up to x at which `cdf` may jump, or -inf where there is none."""
        return np.full(x.shape, -np.inf)

    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        """The CDF, the density and the density's slope, for forms that are `smooth_on` a range."""
        raise TypeError("the forecasts are not smooth")

    def finest_scale(self) -> Floats:
        """For those forms, about the width of the density's narrowest peak."""
        lower, upper = self.quantile(np.array([0.25, 0.75])).T
        width: Floats = upper - lower
        return width

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        """The least and greatest P(Y <= x), or P(Y < x) if `strict`, that the forecast allows.

        They differ where `cdf` fills in a shape or a tail that the forecaster did not state.
        """
        exact = self.cdf_left(x) if strict else self.cdf(x)
        return exact, exact

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        """The least and greatest quantiles that the forecast allows. Either may be infinite."""
        exact = self.quantile(levels)
        return exact, exact


class Precedence(IntEnum):
    """Where a model gives one task in several forms, the lowest of these counts."""

    FAMILY = 0
    CATEGORIES = 1
    QUANTILES = 2
    HISTOGRAM = 3
    SAMPLES = 4
    INTERVAL = 5  # in bounds alone: everywhere else it is passed over
    POINT = 6


@dataclass(frozen=True)
class Fault:
    """A rule that some of a form's numbers break. `cells` has the shape of `numbers`."""

    cells: Bools
    rule: str
    remedy: str


def probability_faults(probabilities: Floats, *, first_column: int = 0) -> Iterator[Fault]:
    """The faults of rows that end, from `first_column` on, in a full set of probabilities."""
    before = ((0, 0), (first_column, 0))
    negative = probabilities < 0
    yield Fault(np.pad(negative, before), "a probability cannot be negative", "Correct the value.")
    off = ~(np.abs(probabilities.sum(axis=1) - 1) <= SUM_TOLERANCE) & ~negative.any(axis=1)
    yield Fault(
        np.pad(np.broadcast_to(off[:, None], negative.shape), before),
        "a forecast's probabilities must sum to 1",
        "Add the missing rows, or rescale the probabilities.",
    )


@dataclass(frozen=True)
class Pieces:
    """CDFs as quadratic arcs between m ascending `knots`, of shape (n, m).

    Arc j rises by `mass[j] * (t + bend[j] * t * (1 - t))` as t goes from 0 to 1, and is an atom if
    its knots are equal. `mass` and `bend` broadcast to (n, m - 1).
    """

    knots: Floats
    mass: Floats
    bend: Floats | float = 0.0


class Form(Distribution):
    """Forecasts of one form, a row of `numbers` each.

    `labels` name the columns where they vary by file: quantile levels, or categories.
    `parameters` name them where the form fixes them. The store keeps `name`, `labels` and
    `numbers` as they are.
    """

    name: ClassVar[str]
    precedence: ClassVar[Precedence]
    parameters: ClassVar[tuple[str, ...]] = ()

    numeric: ClassVar[bool] = True  # outcomes are quantities, not positions of categories
    ordered: ClassVar[bool] = True  # `cdf` has a meaning, and so the PIT has one
    whole: ClassVar[bool] = False  # outcomes are counts, and `log_density` is of a mass
    states_uncertainty: ClassVar[bool] = True
    states_density: ClassVar[bool] = False
    piecewise: ClassVar[bool] = False  # it has `pieces`, and so can be pooled without a search
    smooth_on: ClassVar[tuple[float, float] | None] = None  # the support, if it has `local_shape`

    def __init__(self, numbers: Floats, labels: tuple[str, ...] = ()) -> None:
        self.numbers = numbers
        self.labels = labels

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Rows) -> Self:
        return type(self)(chosen(self.numbers, rows), self.labels)

    def faults(self) -> Iterator[Fault]:
        """The rules that these numbers break, given that none of them is NaN."""
        return (fault for fault in self._checks() if fault.cells.any())

    def _checks(self) -> Iterator[Fault]:
        """Every rule of the form, broken or not."""
        return iter(())

    def stated_quantiles(self) -> tuple[Floats, Floats] | None:
        """The levels and values, where the forecaster gave those and nothing more."""
        return None

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """The range over which the PIT of x is even if the forecast is right, by what it states.

        Where x lies on the border of several such ranges, this is the lowest or the `upper` one.
        """
        return self.cdf_left(x), self.cdf(x)

    def midpoint_of_medians(self, least: Floats) -> Floats:
        """The median whose error is reported, given the quantile at one half."""
        return least

    def brier(self, outcomes: Floats) -> Floats:
        """The Brier score, or NaN where outcomes are quantities."""
        return np.full(len(self), np.nan)

    def pieces(self) -> Pieces:
        """The CDFs as arcs."""
        raise TypeError(f"the form {self.name} is not piecewise")
