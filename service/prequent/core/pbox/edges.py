"""The two staircases of a p-box, and the ways to make them without cutting a corner."""

from typing import NamedTuple

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import LEVEL_SLACK
from prequent.core.envelope import Bounded


class Edges(NamedTuple):
    """The last axis has a cell for each run of levels, open below and closed above.

    At every level of a cell the quantile lies from `left` to `right`. Both ascend. Only `left` can
    hold -inf and only `right` +inf, so that sums along one edge are never NaN.
    """

    left: Floats
    right: Floats

    def negated(self) -> Edges:
        return Edges(0 - self.right[..., ::-1], 0 - self.left[..., ::-1])

    def in_steps(self, steps: int) -> Edges:
        """Equally likely cells as another number of them, rounded outward."""
        cells = self.left.shape[-1]
        if cells == steps:
            return self
        ends = np.arange(steps + 1) * cells
        return Edges(self.left[..., ends[:-1] // steps], self.right[..., (ends[1:] - 1) // steps])


def even_levels(steps: int) -> Floats:
    return np.arange(steps + 1) / steps


def cell_of(levels: Floats, wanted: Floats) -> Ints:
    """The cell that holds each wanted level, where `levels` are the cells' borders."""
    return (np.searchsorted(levels, wanted - LEVEL_SLACK) - 1).clip(0, len(levels) - 2)


def enclosing(source: Bounded, levels: Floats) -> Edges:
    """A row of cells between `levels` for each of a batch of forecasts or envelopes."""
    low, high = source.quantile_bounds(levels)
    return Edges(low[:, :-1], high[:, 1:])


def mixed(parts: list[Edges], weights: Floats, steps: int) -> Edges:
    """The mixture of p-boxes with equally likely cells. The weights are positive and sum to 1."""
    sizes = np.array([len(part.left) for part in parts])
    mass, wanted = np.repeat(weights / sizes, sizes), even_levels(steps)[1:]

    def upper(values: Floats) -> Floats:
        order = np.argsort(values, kind="stable")
        borders = np.concatenate([[0], np.cumsum(mass[order], dtype=np.longdouble)]).astype(float)
        return values[order][cell_of(borders, wanted)]

    left, right = (np.concatenate(edge) for edge in zip(*parts, strict=True))
    return Edges(0 - upper(-left)[::-1], upper(right))
