"""Forecasts given by their quantiles, and distributions tabulated in the same way."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import ClassVar, Self

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Floats
from prequent.core.distribution import LEVEL_SLACK, Fault, Form, Pieces, Precedence
from prequent.core.probit_curve import Grid, ProbitCurve, grid_at
from prequent.core.rows import falls, last_up_to, quiet, rank


@lru_cache(maxsize=256)
def _levels(labels: tuple[str, ...]) -> Floats:
    levels = np.array([float(label) for label in labels])
    levels.flags.writeable = False
    return levels


@lru_cache(maxsize=256)
def _labels(levels: tuple[float, ...]) -> tuple[str, ...]:
    return tuple(map(repr, levels))


@lru_cache(maxsize=256)
def _inner_grid(labels: tuple[str, ...]) -> Grid:
    z = gaussian.quantile(_levels(labels))
    return grid_at(tuple(z[np.isfinite(z)]))


class Quantiles(Form):
    """Values at ascending levels, joined by straight lines on the normal scale.

    The tails continue the outer slopes, so any two quantiles of a normal give that normal back.
    Equal values are an atom. Values at levels 0 and 1 are bounds that censor the tails, and may be
    infinite.

    >>> Quantiles.at(np.array([0.25, 0.5, 0.75]), np.array([[8.0, 10, 12]])).mean().round(9)
    array([10.])
    """

    name = "quantiles"
    precedence = Precedence.QUANTILES
    piecewise = True
    _least_tail_slope: ClassVar[float] = 0.0

    @classmethod
    def at(cls, levels: Floats, values: Floats) -> Self:
        return cls(values, _labels(tuple(levels.tolist())))

    @property
    def levels(self) -> Floats:
        return _levels(self.labels)

    @cached_property
    def _curve(self) -> ProbitCurve:
        numbers, levels = self.numbers, self.levels
        floor, ceiling = int(levels[0] == 0), int(levels[-1] == 1)
        values = numbers[:, floor : len(levels) - ceiling]
        if not floor and not ceiling:
            return ProbitCurve(_inner_grid(self.labels), values, None, self._least_tail_slope)
        lower = numbers[:, 0] if floor else np.full(len(self), -np.inf)
        upper = numbers[:, -1] if ceiling else np.full(len(self), np.inf)
        grid, values = (_inner_grid(self.labels), values) if values.shape[1] > 1 else self._span()
        return ProbitCurve(grid, values, (lower, upper), self._least_tail_slope)

    def _span(self) -> tuple[Grid, Floats]:
        """Knots for levels that give no slope: finite bounds stand three deviations out."""
        z = gaussian.quantile(self.levels)
        reach = np.abs(z[np.isfinite(z)]).sum() + 3
        finite = np.isfinite(self.numbers)
        least = np.min(self.numbers, axis=1, where=finite, initial=np.inf, keepdims=True)
        return grid_at(tuple(z.clip(-reach, reach))), np.where(
            finite, self.numbers, np.maximum.accumulate(np.where(finite, self.numbers, least), 1)
        )

    def cdf(self, x: Floats) -> Floats:
        return gaussian.cdf(self._curve.probit(x))

    def cdf_left(self, x: Floats) -> Floats:
        return gaussian.cdf(self._curve.probit(x, strict=True))

    def quantile(self, levels: Floats) -> Floats:
        nearest = np.minimum(np.searchsorted(self.levels, levels), len(self.labels) - 1)
        values = self.numbers.take(nearest, axis=1)
        between = self.levels[nearest] != levels
        if between.any():
            values[:, between] = self._curve.at(gaussian.quantile(levels[between]))
        return values

    def mean(self) -> Floats:
        return self._curve.mean()

    def variance(self) -> Floats:
        return self._curve.variance()

    def crps(self, outcomes: Floats) -> Floats:
        return self._curve.crps(outcomes)

    def last_break(self, x: Floats) -> Floats:
        return last_up_to(self.numbers, x)

    def pieces(self) -> Pieces:
        return self._curve.pieces()

    def stated_quantiles(self) -> tuple[Floats, Floats] | None:
        return self.levels, self.numbers

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        edges = np.concatenate([[0.0], self.levels, [1.0]])
        passed = rank(self.numbers, x, strict=not upper)
        return edges[passed], edges[passed + 1]

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        return self.cell(x, upper=not strict)

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        below = np.searchsorted(self.levels, levels + LEVEL_SLACK, side="right") - 1
        above = np.searchsorted(self.levels, levels - LEVEL_SLACK)
        low, high = (self.numbers.take(at, axis=1, mode="clip") for at in (below, above))
        low[:, below < 0], high[:, above == len(self.labels)] = -np.inf, np.inf
        return low, high

    def _checks(self) -> Iterator[Fault]:
        crossed = falls(self.numbers)
        if crossed.any():
            crossed[:, :-1] |= crossed[:, 1:]
        yield Fault(
            crossed,
            "quantiles cannot fall as the level rises",
            "Correct the values, or sort each forecast's quantiles.",
        )
        infinite = np.isinf(self.numbers)
        if infinite.any():
            no_bound = np.where(self.numbers < 0, self.levels == 0, self.levels == 1)
            infinite &= ~no_bound | infinite.all(axis=1, keepdims=True)
        yield Fault(infinite, "a quantile must be finite", "Correct the value.")


class Gridded(Quantiles):
    """A whole distribution kept on a fine grid of levels, from sources that state no density."""

    name = "gridded"
    cdf_bounds = Form.cdf_bounds
    quantile_bounds = Form.quantile_bounds

    def stated_quantiles(self) -> None:
        return None


class Tabulated(Gridded):
    """A grid fine enough, from sources smooth enough, for its slopes to give a density."""

    name = "tabulated"
    states_density = True

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        curve = self._curve
        _, slope, z = curve.locate(outcomes)
        outside = (outcomes < curve.bottom) | (outcomes > curve.top)
        result = np.where(outside, -np.inf, gaussian.log_density(z) - np.log(slope))
        # At a lone knot the two sides differ by rounding only.
        jump = curve.probit(outcomes) - curve.probit(outcomes, strict=True)
        return np.where(jump > 1e-9, np.nan, result)


class TabulatedCounts(Gridded):
    """A grid for whole numbers: y has the mass that the curve puts between y - 1/2 and y + 1/2.

    Moments and the CRPS are those of the curve, which differs by less than a grid step.
    """

    name = "tabulated counts"
    states_density = True
    whole = True
    piecewise = False
    # The outer quantiles of small counts often tie, which would call the next count impossible.
    _least_tail_slope = 1.0

    def _probit_up_to(self, count: Floats) -> Floats:
        return self._curve.probit(count + 0.5)

    def cdf(self, x: Floats) -> Floats:
        return gaussian.cdf(self._probit_up_to(np.floor(x)))

    def cdf_left(self, x: Floats) -> Floats:
        return self.cdf(np.ceil(x) - 1)

    def quantile(self, levels: Floats) -> Floats:
        return np.ceil(super().quantile(levels) - 0.5) + 0.0  # adding 0 turns -0 into 0

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        below, up_to = np.ceil(outcomes) - 1, np.floor(outcomes)
        return gaussian.log_mass(self._probit_up_to(below), self._probit_up_to(up_to))

    def last_break(self, x: Floats) -> Floats:
        return np.floor(x)
