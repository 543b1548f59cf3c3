"""Probabilities of categories, and of events."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.distribution import LEVEL_SLACK, Fault, Form, Precedence, probability_faults
from prequent.core.rows import dot, pick, quiet, rank


class Categories(Form):
    """A probability for each label. An outcome is a column's position.

    One beyond the last column is a category that was given probability 0. Without an order, `crps`
    is the Brier score summed over the categories, which lies between 0 and 2.
    """

    name = "categories"
    precedence = Precedence.CATEGORIES
    numeric = False
    ordered = False
    states_density = True

    @property
    def probabilities(self) -> Floats:
        return self.numbers

    @cached_property
    def _positions(self) -> Floats:
        return np.arange(self.probabilities.shape[1], dtype=np.float64)

    @cached_property
    def _below(self) -> Floats:
        """P(Y < j) for each position j, and 1."""
        total = np.zeros((len(self), len(self._positions) + 1))
        np.cumsum(self.probabilities, axis=1, out=total[:, 1:])
        return total / total[:, -1:]

    def _probability_of(self, outcomes: Floats) -> Floats:
        return dot(self.probabilities, (self._positions == outcomes[:, None]).astype(np.float64))

    def cdf(self, x: Floats) -> Floats:
        return pick(self._below, np.searchsorted(self._positions, x, side="right"))

    def cdf_left(self, x: Floats) -> Floats:
        return pick(self._below, np.searchsorted(self._positions, x, side="left"))

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        """Without an order, the least likely categories make the tail of the PIT's lower half."""
        if self.ordered:
            return super().cell(x, upper=upper)
        own, each = self._probability_of(x)[:, None], self.probabilities
        return dot(each, np.where(each < own, 0.5, 0)), dot(each, np.where(each <= own, 0.5, 0))

    def quantile(self, levels: Floats) -> Floats:
        wanted = np.broadcast_to(np.maximum(levels - LEVEL_SLACK, 0), (len(self), len(levels)))
        return (rank(self._below, wanted) - 1).astype(np.float64)

    def mean(self) -> Floats:
        return dot(self.probabilities, self._positions)

    def variance(self) -> Floats:
        deviations = np.asarray(self._positions - self.mean()[:, None], np.float64)
        return dot(self.probabilities, deviations * deviations)

    @property
    def coordinates(self) -> Floats:
        """Points whose squared distance from `coordinates_of` an outcome is the `crps`."""
        return self._below[:, 1:] if self.ordered else self.probabilities

    def coordinates_of(self, outcomes: Floats) -> Floats:
        reached = np.less_equal if self.ordered else np.equal
        return reached(outcomes[:, None], self._positions).astype(np.float64)

    def brier(self, outcomes: Floats) -> Floats:
        happened = self._positions == outcomes[:, None]
        errors = self.probabilities - happened
        return dot(errors, errors) + np.where(happened.any(axis=1), 0.0, 1.0)

    def crps(self, outcomes: Floats) -> Floats:
        return self.brier(outcomes)

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        return np.log(self._probability_of(outcomes))

    def last_break(self, x: Floats) -> Floats:
        return np.floor(x)

    def _checks(self) -> Iterator[Fault]:
        return probability_faults(self.numbers)


class OrderedCategories(Categories):
    """Categories in ascending order. `crps` is the ranked probability score, not rescaled."""

    name = "ordered categories"
    ordered = True

    def crps(self, outcomes: Floats) -> Floats:
        errors = self._below[:, 1:] - (outcomes[:, None] <= self._positions)
        beyond: Floats = np.maximum(outcomes - len(self._positions), 0)
        return dot(errors, errors) + beyond


class Event(Categories):
    """The probability that the outcome is 1 rather than 0. `crps` is the Brier score (p - y)^2."""

    name = "event"
    parameters = ("probability",)
    ordered = True

    @property
    def probabilities(self) -> Floats:
        return np.hstack([1 - self.numbers, self.numbers])

    def brier(self, outcomes: Floats) -> Floats:
        return (self.numbers[:, 0] - outcomes) ** 2

    def _checks(self) -> Iterator[Fault]:
        yield Fault(
            (self.numbers < 0) | (self.numbers > 1),
            "a probability must lie between 0 and 1",
            "Correct the value.",
        )
