"""Quantiles of a mixture of samples: all the draws in one order, with their running weight."""

import numpy as np

from prequent.core.arrays import Floats, ranges
from prequent.core.mixture import Mixture
from prequent.core.rows import rank
from prequent.core.samples import Samples
from prequent.core.stack import by_form

_DRIFT = 1e-10  # the most that rounding may move a running weight


def draw_quantiles(mixture: Mixture, levels: Floats) -> Floats:
    """Each task's quantiles. Every member must be `Samples`."""
    parts = [(at, form.draws) for at, form in by_form(mixture.members) if isinstance(form, Samples)]
    sizes = np.empty(len(mixture.task), np.int64)
    for rows, own in parts:
        sizes[rows] = own.shape[1]
    ends = np.cumsum(sizes)
    draws, mass = np.empty(ends[-1]), np.repeat(mixture.weights / sizes, sizes)
    for rows, own in parts:
        places = ranges((ends - sizes)[rows], ends[rows]) if len(parts) > 1 else slice(None)
        draws[places] = own.reshape(-1)
    counts, starts = np.add.reduceat(sizes, mixture.starts), (ends - sizes)[mixture.starts]
    values = np.empty((len(mixture), len(levels)))
    for count in np.unique(counts):
        tasks = np.flatnonzero(counts == count)
        order = np.argsort(draws.take(starts[tasks, None] + np.arange(count)), axis=1)
        order += starts[tasks, None]
        wanted = np.broadcast_to(levels - _DRIFT, (len(tasks), len(levels)))
        reached = rank(np.cumsum(mass.take(order), axis=1), wanted)
        values[tasks] = draws.take(np.take_along_axis(order, np.minimum(reached, count - 1), 1))
    return values
