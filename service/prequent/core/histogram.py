"""Forecasts given by the probabilities of bins, or by points of a CDF."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import (
    LEVEL_SLACK,
    Fault,
    Form,
    Pieces,
    Precedence,
    probability_faults,
)
from prequent.core.rows import dot, last_up_to, pick, quiet, rank

# Where arcs end along an exponential tail, in units of its mean excess.
_TAIL_KNOTS = np.array([*np.arange(0, 9.1, 0.3), 9.6, 10.5, 12, 14, 17])


class _Bins(NamedTuple):
    """An open bin has no width here, and a `tail`: its mean excess, negative if it points down."""

    start: Floats
    width: Floats
    tail: Floats
    mass: Floats

    def pick(self, columns: Ints) -> _Bins:
        return _Bins(*(pick(field, columns) for field in self))

    @property
    def centre(self) -> Floats:
        return self.start + self.width / 2 + self.tail


class Histogram(Form):
    """k ascending bins: their lower edges, their upper edges, then their probabilities.

    A bin is uniform, and an atom if its edges are equal. One with an infinite edge is an
    exponential tail whose mean excess is the average width of the other bins.
    """

    name = "histogram"
    precedence = Precedence.HISTOGRAM
    states_density = True
    piecewise = True

    @cached_property
    def _columns(self) -> list[Floats]:
        return [np.ascontiguousarray(part) for part in np.hsplit(self.numbers, 3)]

    @cached_property
    def _bins(self) -> _Bins:
        lower, upper, mass = self._columns
        down, up = np.isinf(lower), np.isinf(upper)
        start = np.where(down, upper, lower)
        width = np.where(up, lower, upper) - start
        span = start[:, -1] + width[:, -1] - start[:, 0]
        scale = span / np.maximum((~down & ~up).sum(axis=1), 1)
        # A single edge gives no width, and its own size is the only hint of the unit.
        scale = np.where(span > 0, scale, np.where(start[:, 0] == 0, 1, np.abs(start[:, 0])))
        tail = scale[:, None] * (up.astype(np.float64) - down)
        return _Bins(start, width, tail, mass / mass.sum(axis=1, keepdims=True))

    @cached_property
    def _below(self) -> Floats:
        """The probability before each bin, and 1."""
        total = np.zeros((len(self), self._bins.mass.shape[1] + 1))
        np.cumsum(self._bins.mass, axis=1, out=total[:, 1:])
        return total / total[:, -1:]

    def _bin_of(self, x: Floats, *, strict: bool) -> Ints:
        return np.maximum(rank(self._columns[0], x, strict=strict) - 1, 0)

    @quiet
    def _cdf(self, x: Floats, *, strict: bool) -> Floats:
        column = self._bin_of(x, strict=strict)
        start, width, tail, _ = self._bins.pick(column)
        past = x - start
        beyond = np.exp(-np.maximum(past / tail, 0))
        share = np.select(
            [tail < 0, tail > 0, width > 0],
            [beyond, 1 - beyond, np.clip(past / width, 0, 1)],
            past > 0 if strict else past >= 0,
        )
        before, after = pick(self._below, column), pick(self._below, column + 1)
        return np.where(share == 1, after, before + share * (after - before))

    def cdf(self, x: Floats) -> Floats:
        return self._cdf(x, strict=False)

    def cdf_left(self, x: Floats) -> Floats:
        return self._cdf(x, strict=True)

    def cell(self, x: Floats, *, upper: bool) -> tuple[Floats, Floats]:
        first, stop = rank(self._columns[1], x, strict=True), rank(self._columns[0], x)
        start = np.maximum(first, stop - 1) if upper else first
        return pick(self._below, start), pick(self._below, np.minimum(start + 1, stop))

    def cdf_bounds(self, x: Floats, *, strict: bool = False) -> tuple[Floats, Floats]:
        """A bin's probability may lie anywhere in it, on either edge too."""
        begun, ended = (rank(edges, x, strict=strict) for edges in self._columns[:2])
        return pick(self._below, ended), pick(self._below, begun)

    def quantile_bounds(self, levels: Floats) -> tuple[Floats, Floats]:
        column = self._bin_reaching(levels)
        return pick(self._columns[0], column), pick(self._columns[1], column)

    def _bin_reaching(self, levels: Floats) -> Ints:
        wanted = np.broadcast_to(np.maximum(levels - LEVEL_SLACK, 0), (len(self), len(levels)))
        return rank(self._below, wanted) - 1

    @quiet
    def quantile(self, levels: Floats) -> Floats:
        column = self._bin_reaching(levels)
        start, width, tail, _ = self._bins.pick(column)
        before, after = pick(self._below, column), pick(self._below, column + 1)
        share = np.clip((levels - before) / (after - before), 0, 1)
        excess = -tail * np.log(np.where(tail < 0, share, 1 - share))
        return start + np.where(tail == 0, share * width, excess)

    def mean(self) -> Floats:
        return dot(self._bins.mass, self._bins.centre)

    def variance(self) -> Floats:
        bins = self._bins
        within = bins.width**2 / 12 + bins.tail**2
        return dot(bins.mass, within + (bins.centre - self.mean()[:, None]) ** 2)

    @quiet
    def crps(self, outcomes: Floats) -> Floats:
        """E|Y - y| - E|Y - Y'| / 2, bin by bin."""
        start, width, tail, mass = self._bins
        past = outcomes[:, None] - start
        error = self._bins.centre - outcomes[:, None]
        distance = np.select(
            [past * tail > 0, (past > 0) & (past < width)],
            [
                np.abs(past) + np.abs(tail) * (2 * np.exp(-past / tail) - 1),
                (past**2 + (width - past) ** 2) / (2 * width),
            ],
            np.abs(error),
        )
        between = error * (self._below[:, :-1] + self._below[:, 1:] - 1)
        within = mass * (width / 6 + np.abs(tail) / 2)
        return np.maximum(dot(mass, distance - between - within), 0)

    @quiet
    def log_density(self, outcomes: Floats) -> Floats:
        """An edge belongs to the bin above it, if there is one. An atom gives its mass."""
        start, width, tail, mass = self._bins.pick(self._bin_of(outcomes, strict=False))
        past = outcomes - start
        result = np.select(
            [(tail != 0) & (past * tail >= 0), (width > 0) & (past >= 0) & (past <= width)],
            [np.log(mass / np.abs(tail)) - past / tail, np.log(mass / width)],
            -np.inf,
        )
        lower, upper, _ = self._columns
        here = (lower == outcomes[:, None]) & (lower == upper)
        atom = dot(self._bins.mass, here.astype(np.float64))
        return np.where(atom > 0, np.log(atom), result)

    def last_break(self, x: Floats) -> Floats:
        return last_up_to(self._columns[0], x)

    def pieces(self) -> Pieces:
        start, width, tail, mass = self._bins
        # Each bin is followed by an arc of no mass, across the gap to the next.
        knots = np.stack([start, start + width], axis=2).reshape(len(self), -1)
        inner = np.zeros((len(self), knots.shape[1] - 1))
        inner[:, ::2] = mass * (tail == 0)
        down, up = np.minimum(tail[:, :1], 0), np.maximum(tail[:, -1:], 0)
        share = -np.diff(np.append(np.exp(-_TAIL_KNOTS[:-1]), 0))
        bend = 2 * np.tanh(np.diff(_TAIL_KNOTS) / 4).clip(max=0.5)
        below, above = (
            knots[:, :1] + down * _TAIL_KNOTS[:0:-1],
            knots[:, -1:] + up * _TAIL_KNOTS[1:],
        )
        return Pieces(
            np.maximum.accumulate(np.hstack([below, knots, above]), axis=1),
            np.hstack(
                [mass[:, :1] * (down < 0) * share[::-1], inner, mass[:, -1:] * (up > 0) * share]
            ),
            np.concatenate([-bend[::-1], np.zeros(inner.shape[1]), bend]),
        )

    def _checks(self) -> Iterator[Fault]:
        lower, upper, mass = self._columns
        clear = np.zeros(mass.shape, np.bool_)
        wrong = (upper < lower) | (np.isinf(lower) & np.isinf(upper))
        yield Fault(
            np.hstack([wrong, wrong, clear]),
            "a bin needs a finite edge, and its upper edge cannot be below its lower edge",
            "Correct the edges.",
        )
        overlap = lower[:, 1:] < upper[:, :-1]
        yield Fault(
            np.hstack([clear[:, :1], overlap, overlap, clear[:, :1], clear]),
            "bins cannot overlap",
            "Make each bin start at or after the end of the one before.",
        )
        yield from probability_faults(mass, first_column=2 * mass.shape[1])
