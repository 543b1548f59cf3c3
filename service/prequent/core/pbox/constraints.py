"""The p-boxes of what is known short of a distribution: ranges of parameters, or a few moments."""

from collections.abc import Mapping
from itertools import product
from math import inf, isfinite

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.envelope import Envelope
from prequent.core.forms import FAMILIES
from prequent.core.pbox.edges import Edges, even_levels
from prequent.core.rows import quiet
from prequent.errors import UsageError

type Range = float | tuple[float, float]


def ends_of(name: str, given: Range) -> tuple[float, float]:
    try:
        low, high = np.broadcast_to(np.array(given, float), 2).tolist()
    except TypeError, ValueError:
        low = high = np.nan
    if not low <= high or low == inf or high == -inf:
        raise UsageError(f"{name} is {given!r}. Give a number, or a pair with the lesser first.")
    return low, high


def of_family(name: str, parameters: Mapping[str, Range]) -> Envelope:
    """The corners of the parameters' box suffice, as each moves a quantile in one direction."""
    families = {name: family for name, family in FAMILIES.items() if family.parameters}
    if name not in families:
        raise UsageError(f"There is no family {name!r}. Choose from: {', '.join(families)}.")
    family = families[name]
    given = {key.removesuffix("_"): value for key, value in parameters.items()}
    if given.keys() != set(family.parameters):
        raise UsageError(
            f"The family {name} was given {', '.join(given) or 'nothing'}. "
            f"It takes {', '.join(family.parameters)}."
        )
    ranges = {key: set(ends_of(key, given[key])) for key in family.parameters}
    if len(ranges.get("size", ())) > 1:
        raise UsageError(
            f"size is {given['size']!r}, but the quantiles are not monotone in it. "
            "Give one size, or use PBox.envelope on several."
        )
    corners = family(np.array(list(product(*ranges.values()))))
    for fault in corners.faults():
        raise UsageError(f"{name} with {given} breaks a rule: {fault.rule}. {fault.remedy}")
    return Envelope(corners, np.zeros(len(corners), np.int64))


def of_moments(
    low: float, high: float, mean: float | None, variance: float | None, steps: int
) -> Edges:
    """At each level, the best possible bounds: those of Markov and Cantelli, and between them."""
    low, high = ends_of("(minimum, maximum)", (low, high))
    if mean is None:
        if variance is not None:
            raise UsageError("A variance alone does not say where a quantity lies. Give its mean.")
        return Edges(np.full(steps, low), np.full(steps, high))
    if not (isfinite(mean) and low <= mean <= high):
        raise UsageError(f"The mean is {mean}, but it must be a number from {low} to {high}.")
    below, above = mean - low, high - mean
    most = below * above if below and above else 0
    if variance is not None and not (isfinite(variance) and 0 <= variance <= most * (1 + 1e-12)):
        raise UsageError(
            f"The variance is {variance}, but that range and mean allow only 0 to {most}."
        )
    if variance == 0 or not most:
        return Edges(*np.full((2, steps), float(mean)))
    levels = even_levels(steps)[:-1]
    left = mean - _shortfall(levels, below, above, variance)
    right = mean + _shortfall(levels, above, below, variance)[::-1]
    return Edges(left.clip(low, high), right.clip(low, high))


@quiet
def _shortfall(level: Floats, below: float, above: float, variance: float | None) -> Floats:
    """How far under the mean each quantile can lie, given the room `below` and `above` the mean."""
    rest = 1 - level
    markov = above * rest / level
    if variance is None:
        return np.minimum(markov, below)
    cantelli = np.sqrt(variance * rest / level)
    # Where Cantelli's two points would not fit, the extreme has a third, on the lower end.
    span = below + above
    three = (rest * span * above - variance) / (below - rest * span) if below < inf else markov
    fits = level <= 1 / (1 + variance / above**2) + 1e-12
    shortfall: Floats = np.maximum.accumulate(np.where(fits, cantelli, three)[::-1])[::-1]
    return np.minimum(shortfall, below)
