"""Sums of many p-boxes at once, which lose far less than adding them two at a time would.

Terms are rows of cells between shared `levels`. Each bound is written for the right edge, and the
left one is that of the negated terms.
"""

import heapq
from collections.abc import Callable
from functools import cache, partial, reduce
from math import ceil, log2
from typing import Literal

import numpy as np
import scipy

from prequent.core import gaussian
from prequent.core.arrays import Floats
from prequent.core.envelope import Bounded
from prequent.core.pbox.arithmetic import frechet_right
from prequent.core.pbox.edges import Edges, cell_of, enclosing, even_levels

type Among = Literal["unknown", "independent", "perfect"]
DEPENDENCES: tuple[Among, ...] = ("independent", "perfect", "unknown")

type _Ceiling = Callable[[Floats, Floats, Floats], Floats]

_STEPS = 1000
_TAIL_STEPS = 3000
_TAIL = 1e-4  # the probability, on each side of a sum, that is left beyond its terms' finite cells
_LATTICE = 6000  # points in an average term, at most
_NEGLIGIBLE = 1e-10
_SLACK = 1e-9  # far more than the rounding of a Fourier transform, and taken outward
_NARROWEST = 1e-6


def total(terms: Bounded, wanted: Floats) -> dict[Among, Edges]:
    """Bounds on the wanted quantiles of the sum of a batch, under each kind of dependence."""
    levels = _fine_levels(len(terms))
    cells = enclosing(terms, levels)
    unknown, independent = (
        _both(ceiling, cells, levels, wanted - _SLACK, wanted)
        for ceiling in (partial(_under_any, steps=_STEPS), _under_independence)
    )
    perfect = Edges(*(edge.sum(axis=0) for edge in terms.quantile_bounds(wanted)))
    if len(terms) == 1:
        return dict.fromkeys(DEPENDENCES, perfect)
    return {"independent": _within(independent, unknown), "perfect": perfect, "unknown": unknown}


def summed(terms: Edges, steps: int, dependence: Among) -> Edges:
    """The sum, in `steps` equally likely cells, of rows of equally likely cells."""
    if dependence == "perfect":
        return Edges(*(edge.sum(axis=0) for edge in terms))
    levels, borders = even_levels(terms.left.shape[1]), even_levels(steps)
    unknown = _both(partial(_under_any, steps=steps), terms, levels, borders[:-1], borders[1:])
    if dependence == "unknown":
        return unknown
    return _within(_both(_under_independence, terms, levels, borders[:-1], borders[1:]), unknown)


@cache
def _fine_levels(terms: int) -> Floats:
    """Even on the normal scale, with the round levels at which forecasters state quantiles."""
    reach = gaussian.quantile(np.array(_TAIL / terms))
    tails = gaussian.cdf(np.linspace(reach, -reach, _TAIL_STEPS))
    return np.union1d(tails, even_levels(_STEPS))


def _both(ceiling: _Ceiling, terms: Edges, levels: Floats, above: Floats, at: Floats) -> Edges:
    """A floor for the quantiles at all levels `above` those, and a ceiling for those `at` these."""
    floor = 0 - ceiling(terms.negated().right, 1 - levels[::-1], 1 - above)
    return Edges(floor, ceiling(terms.right, levels, at))


def _within(narrow: Edges, wide: Edges) -> Edges:
    return Edges(np.maximum(narrow.left, wide.left), np.minimum(narrow.right, wide.right))


def _under_any(right: Floats, levels: Floats, wanted: Floats, *, steps: int) -> Floats:
    """The Fréchet bound, which is the best possible for two terms, or else a tighter one."""
    borders = even_levels(steps)
    folded = reduce(partial(frechet_right, np.add), right[:, cell_of(levels, borders[1:])])
    bound: Floats = np.minimum(folded[cell_of(borders, wanted)], _tail_mean(right, levels, wanted))
    order = np.argsort(wanted)[::-1]
    bound[order] = np.minimum.accumulate(bound[order])
    return bound


def _tail_mean(right: Floats, levels: Floats, wanted: Floats) -> Floats:
    """A sum reaches its p-quantile with a chance of 1 - p or more. Set aside the top b of each of
    the n terms, and 1 - p - nb of that event is left. There the sum's mean is at least the
    quantile, and no term's mean passes its own over the levels from p + (n - 1)b to 1 - b."""
    together = right.sum(axis=0)
    finite = int(np.isfinite(together).sum())
    if not finite:
        return np.full(len(wanted), np.inf)
    levels, top = levels[: finite + 1], together[finite - 1]
    area = np.append(np.cumsum(((top - together[:finite]) * np.diff(levels))[::-1])[::-1], 0)
    ends = np.unique(finite + 1 - np.geomspace(1, finite, 200).astype(int))
    start = wanted[:, None] + (len(right) - 1) * (1 - levels[ends])
    width = levels[ends] - start
    shortfall = (np.interp(start, levels, area) - area[ends]) / np.maximum(width, _NARROWEST)
    least: Floats = np.where(width >= _NARROWEST, top - shortfall, np.inf).min(axis=1)
    return least


def _under_independence(right: Floats, levels: Floats, wanted: Floats) -> Floats:
    """Rounds each term up to a lattice, and convolves. Infinite cells keep their probability."""
    finite = np.isfinite(right)
    if not finite[:, 0].all():
        return np.full(len(wanted), np.inf)
    top = right.max(axis=1, where=finite, initial=-np.inf)
    span = max((top - right[:, 0]).sum(), np.abs(top).max() * 1e-9, 1e-200)
    # Dividing by a power of two is exact, and keeps whole numbers on the lattice.
    spacing = 2.0 ** ceil(log2(span / len(right) / _LATTICE))
    places, mass = np.ceil(right / spacing), np.diff(levels)
    masses = [
        np.bincount((row[own] - row[0]).astype(int), mass[own]).astype(float, copy=False)
        for row, own in zip(places, finite, strict=True)
    ]
    skipped, joined = _convolved(masses)
    place = np.searchsorted(np.cumsum(joined), wanted + _SLACK)
    return np.where(place < len(joined), (places[:, 0].sum() + skipped + place) * spacing, np.inf)


def _convolved(masses: list[Floats]) -> tuple[int, Floats]:
    """The sum's probabilities, after some first places that are skipped.

    The two shortest go first, and far tails are rounded upward, so that long transforms are few.
    """
    waiting = [(len(each), number, each) for number, each in enumerate(masses)]
    heapq.heapify(waiting)
    skipped = 0
    while len(waiting) > 1:
        (_, number, a), (_, _, b) = heapq.heappop(waiting), heapq.heappop(waiting)
        length = len(a) + len(b) - 1
        size = scipy.fft.next_fast_len(length, real=True)
        joined = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size), size)[:length].clip(0)
        below = np.cumsum(joined)
        first, last = np.searchsorted(below, below[-1] * np.array([_NEGLIGIBLE, 1 - _NEGLIGIBLE]))
        joined[first] = below[first]
        skipped += int(first)
        heapq.heappush(waiting, (int(last - first), number, joined[first : last + 1]))
    return skipped, waiting[0][2]
