"""Quantiles of a mixture of smooth densities, mostly from one evaluation for each level.

On the normal scale a quantile function is nearly straight, so a curve through a few exact points
guesses every quantile closely. Halley's step then triples the digits, and its own length says
whether that was enough.
"""

import numpy as np

from prequent.core import gaussian
from prequent.core.arrays import Bools, Floats
from prequent.core.distribution import LEVEL_SLACK
from prequent.core.mixture import Mixture

_NODE_GAP = 0.4  # in z
_AROUND = np.array([[-0.25], [0], [0.25]])  # each level has a node on either side
_SHORT_STEP = 3e-4  # in local scales; the error that such a step leaves is under its cube
_MOST_STEPS = 12


def smooth_quantiles(mixture: Mixture, levels: Floats) -> Floats:
    """Each task's quantiles at levels inside (0, 1), or NaN on an atom or the edge of a gap."""
    z = gaussian.quantile(levels)
    marks = _NODE_GAP * np.unique(np.rint((z + _AROUND) / _NODE_GAP))
    least, most = mixture.extremes(gaussian.cdf(marks))
    # From the least of the lowest quantiles to the greatest of the highest, so they hold them all.
    nodes = least + (most - least) * ((marks - marks[0]) / (marks[-1] - marks[0]))
    values = _polished(mixture, levels, *_guesses(mixture, nodes, z))
    if (middle := z == 0).any():
        # Where the members agree, rounding must not move their median off an equal outcome.
        values[:, middle] = values[:, middle].clip(least[:, marks == 0], most[:, marks == 0])
    return values


def _guesses(mixture: Mixture, nodes: Floats, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Values at z from quintics that follow two derivatives at the nodes; and the nodes around."""
    cdf, density, slope = mixture.local_shape(nodes)
    at = gaussian.quantile(cdf)
    pace = gaussian.density(at) / density
    turn = -pace * (at + pace * slope / density)
    width = np.diff(at)
    first, second = pace[:, :-1] * width, turn[:, :-1] * width**2 / 2
    rise = np.diff(nodes) - first - second
    lean = pace[:, 1:] * width - first - 2 * second
    bend = turn[:, 1:] * width**2 / 2 - second
    higher = (
        6 * rise - 3 * lean + bend,
        7 * lean - 15 * rise - 2 * bend,
        10 * rise - 4 * lean + bend,
    )
    passed = np.maximum.accumulate(z.searchsorted(at), axis=1)
    passed[:, 0], passed[:, -1] = 0, len(z)
    segment = np.arange(width.size).repeat(np.diff(passed).reshape(-1)).reshape(len(nodes), -1)
    share = (z - at[:, :-1].take(segment)) / width.take(segment)
    low, high = nodes[:, :-1].take(segment), nodes[:, 1:].take(segment)
    x = np.zeros(segment.shape)
    for coefficient in (*higher, second, first):
        x += coefficient.take(segment)
        x *= share
    x += low
    return np.fmin(np.fmax(x, low), high), low, high


def _polished(mixture: Mixture, levels: Floats, x: Floats, low: Floats, high: Floats) -> Floats:
    """One step for all the guesses together, and then more for each that needs them."""
    finest = mixture.finest_scale()
    values, settled, _ = _halley(mixture, x, levels, finest[:, None])
    if settled.all():
        return values
    task, column = np.nonzero(~settled & (finest > 0)[:, None])
    x, low, high = values[task, column], low[task, column], high[task, column]
    values[~settled] = np.nan
    for _ in range(_MOST_STEPS):
        if not len(task):
            break
        x = np.where((low <= x) & (x <= high), x, (low + high) / 2)
        stepped, settled, short = _halley(mixture.take(task), x, levels[column], finest[task])
        values[task[settled], column[settled]] = stepped[settled]
        low, high = np.where(short, x, low), np.where(short, high, x)
        task, column = task[~settled], column[~settled]
        x, low, high = stepped[~settled], low[~settled], high[~settled]
    return values


def _halley(
    mixture: Mixture, x: Floats, levels: Floats, finest: Floats
) -> tuple[Floats, Bools, Bools]:
    """The next values, whether they are final, and whether x fell short of its level."""
    cdf, density, slope = mixture.local_shape(x)
    tail = np.minimum(levels, 1 - levels)
    newton, bend = (cdf - levels) / density, slope / density
    # In a gap the density is so low that even a miss by rounding would be a long step.
    length = np.abs(newton) + LEVEL_SLACK * tail / density
    settled = length * (1 / finest + np.abs(bend) + density / tail) < _SHORT_STEP
    return x - newton / (1 - newton * bend / 2), settled, cdf < levels
