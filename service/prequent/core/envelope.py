"""Ferson's envelope: the bounds that hold if any member is right, or any mixture of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Protocol, Self

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, ranges


class Bounded(Protocol):
    """A batch of quantities whose distributions are known to lie within bounds."""

    def __len__(self) -> int: ...

    def take(self, rows: Ints) -> Self: ...

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]: ...

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Envelope:
    """Row i of `members` answers `task[i]`. Tasks are sorted, and numbered from 0 without gaps.

    Probability that a member puts past `lower` or `upper`, the target's own bounds, lies on them.

    >>> from prequent.core.families.bounded import Uniform
    >>> two = Envelope(Uniform(np.array([[0.0, 4], [1, 2]])), np.array([0, 0]))
    >>> two.quantile_bounds(np.array([0.5]))
    (array([[1.5]]), array([[2.]]))
    """

    members: Bounded
    task: Ints
    lower: float = -inf
    upper: float = inf

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(np.diff(self.task, prepend=-1))

    def __len__(self) -> int:
        return len(self._starts)

    def _outermost(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        return np.minimum.reduceat(low, self._starts), np.maximum.reduceat(high, self._starts)

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        """The least and greatest P(Y <= x), or P(Y < x) if `strict`. `x` has a row per task."""
        low, high = self._outermost(*self.members.cdf_bounds(x[self.task], strict=strict))
        none = x <= self.lower if strict else x < self.lower
        whole = x > self.upper if strict else x >= self.upper
        return np.select([none, whole], [0, 1], low), np.select([none, whole], [0, 1], high)

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        """The least and greatest quantile at each of k levels, with shape (tasks, k)."""
        low, high = self._outermost(*self.members.quantile_bounds(levels))
        return low.clip(self.lower, self.upper), high.clip(self.lower, self.upper)

    def take(self, rows: Ints) -> Self:
        """The envelopes of those tasks, in that order."""
        sizes = np.bincount(self.task)[rows]
        members = self.members.take(ranges(self._starts[rows], self._starts[rows] + sizes))
        return replace(self, members=members, task=np.repeat(np.arange(len(rows)), sizes))

    def among(self, kept: Bools) -> tuple[Ints, Self]:
        """The tasks that have any of the `kept` members, and the envelope of those alone."""
        if kept.all():
            return np.arange(len(self)), self
        rows = np.flatnonzero(kept)
        tasks, task = np.unique(self.task[rows], return_inverse=True)
        return tasks, replace(self, members=self.members.take(rows), task=task)
