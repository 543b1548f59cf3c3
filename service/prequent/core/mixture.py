"""Weighted members, grouped by the task that they answer."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import pairwise

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, ranges
from prequent.core.distribution import Distribution, Form
from prequent.core.rows import quiet
from prequent.core.stack import by_form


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

    def without_idle(self) -> Mixture:
        """Without the members of weight 0, whose infinities must not reach a result."""
        if self.weights.all():
            return self
        rows = np.flatnonzero(self.weights)
        return Mixture(self.members.take(rows), self.task[rows], self.weights[rows])

    def only(self, tasks: Bools) -> Mixture:
        if tasks.all():
            return self
        rows = np.flatnonzero(tasks[self.task])
        renumbered = np.cumsum(tasks) - 1
        return Mixture(self.members.take(rows), renumbered[self.task[rows]], self.weights[rows])

    def runs(self, members: int) -> list[slice]:
        """Runs of whole tasks with about that many members each."""
        if 0 < len(self.task) <= members:
            return [slice(0, len(self))]
        firsts = np.unique(self.task[:: max(members, 1)]).tolist()
        return [slice(first, stop) for first, stop in pairwise([*firsts, len(self)])]

    def run(self, tasks: slice) -> Mixture:
        if tasks == slice(0, len(self)):
            return self
        last = tasks.stop - 1
        rows = slice(self.starts[tasks.start], self.starts[last] + self.sizes[last])
        return Mixture(self.members.take(rows), self.task[rows] - tasks.start, self.weights[rows])

    def take(self, tasks: Ints) -> Mixture:
        """Those tasks in that order. They may repeat."""
        starts, sizes = self.starts[tasks], self.sizes[tasks]
        rows = ranges(starts, starts + sizes)
        return Mixture(
            self.members.take(rows), np.arange(len(tasks)).repeat(sizes), self.weights[rows]
        )

    @cached_property
    def by_size(self) -> list[tuple[Ints, Ints]]:
        """For each number of members: the tasks that have so many, and their members."""
        groups = []
        for size in np.bincount(self.sizes).nonzero()[0]:
            tasks = (self.sizes == size).nonzero()[0]
            groups.append((tasks, self.starts[tasks, None] + np.arange(size)))
        return groups

    def reduce(self, operation: np.ufunc, values: Floats) -> Floats:
        """The members' values folded within each task."""
        if values.ndim == 1 or values.shape[1] < 2:
            return operation.reduceat(values, self.starts, axis=0)
        # Down the rows of a matrix, `reduceat` is several times slower than this.
        values, folded = np.ascontiguousarray(values), np.empty((len(self), values.shape[1]))
        for tasks, rows in self.by_size:
            own = values.reshape(*rows.shape, -1) if len(tasks) == len(self) else values[rows]
            folded[tasks] = operation.reduce(own, axis=1)
        return folded

    def all_members(self, holds: Callable[[Form], bool]) -> Bools:
        """Whether something holds for the forms of all of each task's members."""
        rows_hold = np.empty(len(self.task), np.bool_)
        for rows, form in by_form(self.members):
            rows_hold[rows] = holds(form)
        return np.logical_and.reduceat(rows_hold, self.starts)

    def average(self, values: Floats) -> Floats:
        """The weighted mean. Members are added in order, whatever the shape of `values`."""
        if values.shape[1:] in ((), (1,)):
            sums = np.bincount(self.task, self.weights * values.reshape(-1))
            return sums.astype(np.float64, copy=False).reshape(-1, *values.shape[1:])
        return self.reduce(np.add, self.weights[:, None] * values)

    def extremes(self, levels: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest of the members' quantiles."""
        own = self.members.quantile(levels)
        return self.reduce(np.minimum, own), self.reduce(np.maximum, own)

    def local_shape(self, x: Floats) -> tuple[Floats, ...]:
        return tuple(map(self.average, self.members.local_shape(x.take(self.task, axis=0))))

    def finest_scale(self) -> Floats:
        return self.reduce(np.minimum, self.members.finest_scale())

    def solved(self, levels: Floats, ways: Iterable[Way]) -> Floats:
        """Each task's quantiles, by the first way that applies to it and leaves no NaN."""
        values = np.full((len(self), len(levels)), np.nan)
        unsolved = np.ones(len(self), np.bool_)
        for applies, solve in ways:
            if (tasks := unsolved & applies(self)).any():
                values[tasks] = solve(self.only(tasks), levels)
                if not (unsolved := np.isnan(values).any(axis=1)).any():
                    break
        return values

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


# Which tasks a way of finding quantiles suits, and their quantiles at the levels.
type Way = tuple[Callable[[Mixture], Bools | bool], Callable[[Mixture, Floats], Floats]]
