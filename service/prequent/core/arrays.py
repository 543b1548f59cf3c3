"""Array types, and the index arithmetic of sparse batches."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Rows = Ints | slice


def ranges(starts: Ints, stops: Ints) -> Ints:
    """`arange(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    offsets: Ints = np.repeat(stops - np.cumsum(lengths), lengths)
    return offsets + np.arange(len(offsets))


def in_runs(items: Ints, sizes: Floats, most: float) -> list[Ints]:
    """The items in order, cut into runs whose sizes add up to about `most`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // most)) + 1
    return np.split(items, cuts) if len(items) else []


def shares_within(group: Ints, logs: Floats) -> Floats:
    """Weights that sum to 1 in each group, from logs too far apart for the weights to be held."""
    best = np.full(group.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, group, logs)
    odds = np.exp(logs - best[group])
    shares: Floats = odds / np.bincount(group, odds)[group]
    return shares


def grown(values: Floats, length: int, axis: int = 0) -> Floats:
    """A copy, with zeros added along one axis until it has at least that length."""
    shape = list(values.shape)
    shape[axis] = max(length, shape[axis])
    longer = np.zeros(shape)
    longer[tuple(map(slice, values.shape))] = values
    return longer
