"""Quantile functions that are piecewise linear in z, the standard normal quantile of the level."""

from functools import cached_property, lru_cache

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Pieces
from prequent.core.gaussian import FAR
from prequent.core.rows import along, dot, pick, quiet, rank

# A quadratic arc of this length in z follows the normal CDF to about 1e-4 standard deviations.
_ARC = 0.26
_TAIL_KNOTS = np.array([*np.arange(0, 3.8, 0.25), 4.05, 4.4, 4.8, 5.3])


class Grid:
    """k knots in z, and what depends on them alone.

    They part the line into k + 1 segments, of which the first and last are the tails. A segment is
    measured from its `anchor`: the knot at its left or, for the lower tail, at its right.
    """

    def __init__(self, z: Floats) -> None:
        self.z = z
        self.anchor = np.maximum(np.arange(-1, len(z)), 0)
        self.origin = z[self.anchor]
        edges = np.concatenate([[-FAR], z, [FAR]])
        density = gaussian.density(edges)
        self.shortfall = gaussian.shortfall(edges)
        self.area = np.diff(self.shortfall)
        self.spread = np.diff(gaussian.spread_below(edges))
        # The integrals of 1, (z - origin) and (z - origin)^2 against the density, by segment.
        self.mass = np.diff(gaussian.cdf(edges))
        self.first = -np.diff(density) - self.origin * self.mass
        about_zero = self.mass - np.diff(edges * density)
        self.second = about_zero - self.origin * (2 * self.first + self.origin * self.mass)

    @cached_property
    def arc_knots(self) -> Floats:
        """These knots, with enough others between and beyond them for quadratic arcs."""
        counts = np.ceil(np.diff(self.z) / _ARC).astype(np.int64)
        marks = np.concatenate([[0], np.cumsum(counts)])
        inner = np.interp(np.arange(marks[-1] + 1), marks, self.z)
        outer = np.union1d(-_TAIL_KNOTS, _TAIL_KNOTS)
        return np.concatenate(
            [outer[outer < self.z[0] - 0.05], inner, outer[outer > self.z[-1] + 0.05]]
        )


@lru_cache(maxsize=256)
def grid_at(z: tuple[float, ...]) -> Grid:
    return Grid(np.array(z))


class ProbitCurve:
    """The distributions of clip(Q(Z), lower, upper), where Q joins each row's `values`.

    Each tail continues the slope next to it, or `least_tail_slope` if that is more.
    """

    def __init__(
        self,
        grid: Grid,
        values: Floats,
        bounds: tuple[Floats, Floats] | None,
        least_tail_slope: float = 0.0,
    ) -> None:
        self.grid = grid
        self.values = np.ascontiguousarray(values)
        self.censored = bounds is not None
        self.slopes = slopes = np.zeros((len(values), len(grid.z) + 1))
        np.divide(self.values[:, 1:] - self.values[:, :-1], np.diff(grid.z), out=slopes[:, 1:-1])
        slopes[:, 0] = np.maximum(slopes[:, 1], least_tail_slope)
        slopes[:, -1] = np.maximum(slopes[:, -2], least_tail_slope)
        lower, upper = bounds or (-np.inf, np.inf)
        self.bottom = np.where(slopes[:, 0] > 0, lower, values[:, 0])
        self.top = np.where(slopes[:, -1] > 0, upper, values[:, -1])

    @cached_property
    @quiet
    def _cuts(self) -> tuple[Floats, Floats]:
        """The z at which each tail meets its bound."""
        low = self.grid.z[0] + (self.bottom - self.values[:, 0]) / self.slopes[:, 0]
        high = self.grid.z[-1] + (self.top - self.values[:, -1]) / self.slopes[:, -1]
        return np.fmax(low, -FAR), np.fmin(high, FAR)

    @quiet
    def at(self, z: Floats) -> Floats:
        """The values at k shared z, with shape (n, k)."""
        segment = np.searchsorted(self.grid.z, z, side="right")
        values = self.slopes.take(segment, axis=1)
        values *= z - self.grid.origin[segment]
        values += self.values.take(self.grid.anchor[segment], axis=1)
        if self.censored or np.isinf(z).any():
            # A flat tail gives NaN at infinite z, which fmax and fmin replace with its end.
            values[:, z == np.inf] = np.inf
            return np.fmin(np.fmax(values, self.bottom[:, None]), self.top[:, None])
        return values

    @quiet
    def locate(self, x: Floats, *, strict: bool = False) -> tuple[Ints, Floats, Floats]:
        """The segment just right of x (left, if `strict`), its slope, and the uncensored z."""
        segment = rank(self.values, x, strict=strict)
        slope = pick(self.slopes, segment)
        rise = x - pick(self.values, self.grid.anchor[segment])
        return segment, slope, self.grid.origin[segment] + np.where(rise == 0, 0, rise / slope)

    def probit(self, x: Floats, *, strict: bool = False) -> Floats:
        """The z of P(Y <= x), or of P(Y < x) if `strict`."""
        z = self.locate(x, strict=strict)[2]
        bottom, top = along(self.bottom, x), along(self.top, x)
        z[x <= bottom if strict else x < bottom] = -np.inf
        z[x > top if strict else x >= top] = np.inf
        return z

    @cached_property
    def _anchors(self) -> Floats:
        """Each segment's anchor, from the row's middle so that a large offset costs no digits."""
        anchors = self.values.take(self.grid.anchor, axis=1)
        anchors -= self._middle[:, None]
        return anchors

    @property
    def _middle(self) -> Floats:
        return self.values[:, len(self.grid.z) // 2]

    @cached_property
    def _cut_off(self) -> tuple[Floats, Floats]:
        """How much censoring raises the mean from below, and lowers it from above."""
        low, high = self._cuts
        return (
            self.slopes[:, 0] * gaussian.shortfall(low),
            self.slopes[:, -1] * gaussian.shortfall(-high),
        )

    @cached_property
    def _mean_from_middle(self) -> Floats:
        mean = dot(self._anchors, self.grid.mass) + dot(self.slopes, self.grid.first)
        return mean + self._cut_off[0] - self._cut_off[1] if self.censored else mean

    def mean(self) -> Floats:
        return self._middle + self._mean_from_middle

    def variance(self) -> Floats:
        grid, anchors, slopes = self.grid, self._anchors, self.slopes
        square = dot(anchors * anchors, grid.mass) + dot(slopes * slopes, grid.second)
        square += 2 * dot(anchors * slopes, grid.first)
        if self.censored:
            for end, sign, cut, shift in zip(
                (0, -1), (1, -1), self._cuts, self._cut_off, strict=True
            ):
                bound = anchors[:, end] + slopes[:, end] * (cut - grid.z[end])
                square += 2 * sign * bound * shift
                square -= slopes[:, end] ** 2 * gaussian.squared_shortfall(sign * cut)
        return np.maximum(square - self._mean_from_middle**2, 0)

    def crps(self, outcomes: Floats) -> Floats:
        """2 E max(y - Y, 0) + E Y - y, less the integral of F (1 - F)."""
        grid, slopes = self.grid, self.slopes
        inside = np.minimum(np.maximum(outcomes, self.bottom), self.top)
        segment, slope, z = self.locate(inside)
        passed = np.arange(slopes.shape[1]) < segment[:, None]
        shortfall = dot(slopes * passed, grid.area)
        shortfall += slope * (gaussian.shortfall(z) - grid.shortfall[segment])
        spread = dot(slopes, grid.spread)
        if self.censored:
            low, high = self._cuts
            shortfall -= self._cut_off[0]
            spread -= slopes[:, 0] * gaussian.spread_below(low)
            spread -= slopes[:, -1] * gaussian.spread_below(-high)
        error = self._mean_from_middle - (inside - self._middle)
        return np.maximum(2 * shortfall + error - spread, 0) + np.abs(outcomes - inside)

    @quiet
    def pieces(self) -> Pieces:
        """Arcs that meet the CDF at their ends and midpoints."""
        z = self.grid.arc_knots
        if self.censored:
            # The outer arcs have no length: they are the atoms at the bounds.
            z = np.concatenate([z[:1], z, z[-1:]])
        knots = self.at(z)
        if self.censored:
            z = np.clip(z, self._cuts[0][:, None], self._cuts[1][:, None])
        levels = gaussian.cdf(z)
        halfway = gaussian.cdf((z[..., 1:] + z[..., :-1]) / 2) - levels[..., :-1]
        bend = np.fmin(np.fmax(4 * halfway / np.diff(levels) - 2, -1), 1)
        levels[..., 0], levels[..., -1] = 0, 1
        return Pieces(knots, np.diff(levels), bend)
