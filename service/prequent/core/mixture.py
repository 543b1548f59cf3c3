"""Weighted members, grouped by the task that they answer."""

from itertools import pairwise

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.distribution import Distribution
from prequent.core.rows import along, quiet


class Mixture:
    """Row i of `members` has `weights[i]` in task `task[i]`.

    Tasks are sorted and numbered from 0 without gaps, and each one's weights sum to 1.
    """

    def __init__(self, members: Distribution, task: Ints, weights: Floats) -> None:
        self.members = members
        self.task = task
        self.weights = weights
        self.sizes = np.bincount(task)
        self.starts = np.cumsum(self.sizes) - self.sizes

    def __len__(self) -> int:
        return len(self.sizes)

    def without_idle(self) -> "Mixture":
        """Without the members of weight 0, whose infinities must not reach a result."""
        if self.weights.all():
            return self
        rows = np.flatnonzero(self.weights)
        return Mixture(self.members.take(rows), self.task[rows], self.weights[rows])

    def only(self, tasks: Bools) -> "Mixture":
        if tasks.all():
            return self
        rows = np.flatnonzero(tasks[self.task])
        renumbered = np.cumsum(tasks) - 1
        return Mixture(self.members.take(rows), renumbered[self.task[rows]], self.weights[rows])

    def runs(self, members: int) -> list[slice]:
        """Runs of whole tasks with about that many members each."""
        firsts = np.unique(self.task[:: max(members, 1)]).tolist()
        return [slice(first, stop) for first, stop in pairwise([*firsts, len(self)])]

    def run(self, tasks: slice) -> "Mixture":
        if tasks == slice(0, len(self)):
            return self
        last = tasks.stop - 1
        rows = np.arange(self.starts[tasks.start], self.starts[last] + self.sizes[last])
        return Mixture(self.members.take(rows), self.task[rows] - tasks.start, self.weights[rows])

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        """The members' values folded within each task."""
        return operation.reduceat(values, self.starts, axis=0)

    def every(self, holds: Bools) -> Bools:
        """Whether something holds for all of each task's members."""
        return np.logical_and.reduceat(holds, self.starts)

    def average(self, values: Floats) -> Floats:
        return self.reduce(np.add, along(self.weights, values) * values)

    def cdf(self, x: Floats) -> Floats:
        return np.minimum(self.average(self.members.cdf(x[self.task])), 1)

    def cdf_left(self, x: Floats) -> Floats:
        return np.minimum(self.average(self.members.cdf_left(x[self.task])), 1)

    def last_break(self, x: Floats) -> Floats:
        return self.reduce(np.maximum, self.members.last_break(x[self.task]))

    @quiet
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the variance of the members' means, and the mean of their variances."""
        means = self.members.mean()
        # Measured from a member, so that members who agree have no variance between them.
        first = means[self.starts]
        mean = first + self.average(means - first[self.task])
        between = self.average((means - mean[self.task]) ** 2)
        return mean, between, self.average(self.members.variance())
