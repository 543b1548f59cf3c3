"""Quantiles of a mixture of piecewise CDFs, from one pass along their sorted knots.

A sum of quadratic arcs is again quadratic between knots. Running totals of the members' changes in
curvature, slope and height therefore give the whole mixture without evaluating any member twice.
"""

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.core.distribution import Pieces
from prequent.core.mixture import Mixture
from prequent.core.rows import pick, quiet, rank
from prequent.core.stack import by_form

LEAST_TAIL = 0.99e-4  # the arcs stop too soon for levels nearer to 0 or 1 than this

_DRIFT = 1e-10  # the most that rounding may move a running probability
_NARROW = 1e-7  # an arc shorter than this share of its member's range counts as an atom
_X, _JUMP, _SLOPE, _COARSE, _FINE = range(5)


@quiet
def sweep_quantiles(mixture: Mixture, levels: Floats) -> Floats:
    """Each task's quantiles. Every member must be `piecewise`.

    A task whose scales differ so much that the totals drift has a row of NaN.
    """
    events, counts = _events(mixture)
    ends = np.cumsum(counts)
    # A task's padding depends on its own size alone, or ties could sort differently by batch.
    step = 2 ** np.maximum(np.frexp(counts)[1] - 4, 0).astype(np.int64)
    widths = -(-counts // step) * step
    values = np.empty((len(mixture), len(levels)))
    for width in np.unique(widths):
        tasks = np.flatnonzero(widths == width)
        places = np.arange(width)
        used = places < counts[tasks, None]
        index = np.where(used, (ends - counts)[tasks, None] + places, ends[-1])
        values[tasks] = _sweep(events, index, used, levels)
    return values


def _events(mixture: Mixture) -> tuple[Floats, Ints]:
    """What changes at each knot, by task, then one that changes nothing; and each task's count."""
    parts = []
    sizes = np.empty(len(mixture.task), np.int64)
    for rows, form in by_form(mixture.members):
        pieces = form.pieces()
        sizes[rows] = pieces.knots.shape[1]
        parts.append((rows, pieces))
    ends = np.cumsum(sizes)
    events = np.empty((5, ends[-1] + 1))
    events[:, -1] = np.inf, 0, 0, 0, 0
    for rows, pieces in parts:
        if len(parts) == 1:
            _changes(pieces, mixture.weights, out=events[:, :-1])
        else:
            places = ((ends - sizes)[rows, None] + np.arange(pieces.knots.shape[1])).reshape(-1)
            events[:, places] = _changes(pieces, mixture.weights[rows], np.empty((5, len(places))))
    counts = np.add.reduceat(sizes, mixture.starts)
    _split_curvature(events, counts)
    return events, counts


def _changes(pieces: Pieces, weights: Floats, out: Floats) -> Floats:
    """The members end to end. An arc belongs to its first knot; a last knot has an empty one."""
    knots = pieces.knots
    mass, bend, width = np.zeros((3, *knots.shape))
    np.multiply(weights[:, None], pieces.mass, out=mass[:, :-1])
    bend[:, :-1] = pieces.bend
    np.subtract(knots[:, 1:], knots[:, :-1], out=width[:, :-1])
    atom = np.flatnonzero(width <= _NARROW * (knots[:, -1:] - knots[:, :1]))
    mass, bend, width = mass.reshape(-1), bend.reshape(-1), width.reshape(-1)
    width[atom] = np.inf
    out[_X] = knots.reshape(-1)
    out[_JUMP] = 0
    out[_JUMP, atom] = mass[atom]
    slope = np.divide(mass, width, out=mass)
    lean = np.multiply(slope, bend, out=bend)
    np.add(slope, lean, out=out[_SLOPE])
    out[_SLOPE, 1:] -= (slope - lean)[:-1]
    np.divide(lean, width, out=out[_FINE])
    return out


def _split_curvature(events: Floats, counts: Ints) -> None:
    """Turns each arc's curvature into changes, in two parts of which the larger sums exactly.

    A short arc's curvature is so great that its rounding error would outweigh the long arcs.
    """
    coarse, fine = events[_COARSE, :-1], events[_FINE, :-1]
    greatest = np.add.reduceat(np.abs(fine), np.cumsum(counts) - counts)
    shift = np.repeat(8 * greatest, counts)
    rounded = fine + shift
    rounded -= shift
    rest = fine - rounded
    for changes, part in (coarse, rounded), (fine, rest):
        changes[0] = part[0]
        np.subtract(part[1:], part[:-1], out=changes[1:])


def _sweep(events: Floats, index: Ints, used: Bools, levels: Floats) -> Floats:
    """Right of knot i the CDF is `height[i] + slope[i] * d - curvature[i] * d^2`."""
    order = np.argsort(events[_X].take(index), axis=1)
    order += np.arange(0, index.size, index.shape[1])[:, None]
    x, jump, slope, curvature, fine = events.take(index.take(order), axis=1)
    step = np.zeros(x.shape)
    np.subtract(x[:, 1:], x[:, :-1], out=step[:, :-1], where=used[:, 1:])
    np.cumsum(curvature, axis=1, out=curvature)
    curvature += np.cumsum(fine, axis=1, out=fine)
    fall = curvature * step
    slope[:, 1:] -= 2 * fall[:, :-1]
    np.cumsum(slope, axis=1, out=slope)
    rise = np.subtract(slope, fall, out=fall)
    rise *= step
    jump[:, 1:] += rise[:, :-1]
    height = np.cumsum(jump, axis=1, out=jump)

    wanted = np.broadcast_to(levels - _DRIFT, (len(x), len(levels)))
    reached = np.minimum(rank(height, wanted), x.shape[1] - 1)
    before = np.maximum(reached - 1, 0)
    short, pace = levels - pick(height, before), pick(slope, before)
    root = np.sqrt(np.maximum(pace * pace - 4 * pick(curvature, before) * short, 0))
    inside = pick(x, before) + 2 * short / (pace + root)
    values = np.where(short < pick(rise, before) - _DRIFT, inside, np.inf)
    values = np.minimum(np.where(reached > 0, values, np.inf), pick(x, reached))
    values[~(np.abs(height[:, -1] - 1) < _DRIFT / 2)] = np.nan
    return values
