"""What every batch of forecasts offers, whatever its form."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Self

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints


class Distribution(ABC):
    """A batch of `n` predictive distributions.

    `x` has shape (n,) or (n, k), `outcomes` has shape (n,), and a result has its argument's shape.
    A row's result never depends on the other rows of the batch.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> Self:
        """The batch of those rows, in that order."""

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


class Precedence(IntEnum):
    """Where a model gives one task in several forms, the lowest of these counts."""

    FAMILY = 0
    CATEGORIES = 1
    QUANTILES = 2
    HISTOGRAM = 3
    SAMPLES = 4
    POINT = 5


@dataclass(frozen=True)
class Fault:
    """A rule that some of a form's numbers break. `cells` has the shape of `numbers`."""

    cells: Bools
    rule: str
    remedy: str


class Form(Distribution):
    """Forecasts of one form, a row of `numbers` each.

    `labels` name the columns where they vary by file: quantile levels, or categories.
    `parameters` name them where the form fixes them. The store keeps `name`, `labels` and
    `numbers` as they are.
    """

    name: ClassVar[str]
    precedence: ClassVar[Precedence]
    parameters: ClassVar[tuple[str, ...]] = ()

    def __init__(self, numbers: Floats, labels: tuple[str, ...] = ()) -> None:
        self.numbers = numbers
        self.labels = labels

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.numbers[rows], self.labels)

    def faults(self) -> Iterator[Fault]:
        """The rules that these numbers break, given that none of them is NaN."""
        return iter(())
