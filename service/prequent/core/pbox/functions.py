"""P-boxes through the user's own functions, which are checked as far as their values allow."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from prequent.core.arrays import Floats
from prequent.core.pbox.arithmetic import Dependence, frechet, outermost, paired
from prequent.core.pbox.edges import Edges
from prequent.core.rows import quiet
from prequent.errors import UsageError

type Function = Callable[..., Floats]

_ROUNDING = 1e-12


@quiet
def _values(function: Function, *arguments: Floats) -> Floats:
    spread = np.broadcast_arrays(*arguments)
    values = np.array(np.broadcast_to(function(*arguments), spread[0].shape), float)
    if np.isnan(values).any():
        at = ", ".join(f"{each[np.isnan(values)][0]:g}" for each in spread)
        raise UsageError(
            f"The function has no value at {at}. It needs one over the whole range of a p-box, "
            "which clip() can narrow."
        )
    return values


@quiet
def _rises(values: Floats, axis: int = 0) -> bool:
    noise = _ROUNDING * np.abs(values[np.isfinite(values)]).max(initial=0)
    return not (np.diff(values, axis=axis) < -noise).any()


def _proper(edges: Edges) -> Edges:
    if edges.left[-1] == np.inf or edges.right[0] == -np.inf:
        raise UsageError(
            "The function is infinite over a whole step. Narrow its input with clip()."
        )
    return edges


def mapped(function: Function, edges: Edges) -> Edges:
    values = _values(function, np.unique(edges))
    if not _rises(values) and not _rises(-values):
        raise UsageError(
            "The function both rises and falls over the p-box's range, but it must be monotone. "
            "Narrow the range with clip()."
        )
    ends = outermost([_values(function, edge) for edge in edges])
    return _proper(Edges(np.sort(ends.left), np.sort(ends.right)))


def combined(function: Function, a: Edges, b: Edges, dependence: Dependence, *box: Floats) -> Edges:
    """`box` has the two ends of each further argument. Extremes must lie at corners."""

    def over_corners(x: Edges, y: Edges) -> Edges:
        return outermost([_values(function, *corner) for corner in product(x, y, *box)])

    if dependence != "unknown":
        return _proper(paired(over_corners, a, b, dependence))
    if box:
        raise UsageError(
            "A family of functions needs a known dependence. Give one, or use PBox.envelope on "
            "the result of each function."
        )
    return _proper(_under_any(function, a, b))


def _under_any(function: Function, a: Edges, b: Edges) -> Edges:
    values = _values(function, np.unique(a)[:, None], np.unique(b))
    signs = [1 if _rises(values, axis) else -1 if _rises(-values, axis) else 0 for axis in (0, 1)]
    if not all(signs):
        raise UsageError(
            "Under unknown dependence a function must always rise, or always fall, in each "
            "argument. Give a dependence, or build it from + - * /."
        )
    a, b = (
        edges if sign > 0 else edges.negated() for edges, sign in zip((a, b), signs, strict=True)
    )
    left, right = frechet(lambda x, y: _values(function, signs[0] * x, signs[1] * y), a, b)
    return Edges(np.sort(left), np.sort(right))


def through(
    edges: Edges, points: Sequence[tuple[float, float]], low: float, high: float, *, rising: bool
) -> Edges:
    """Between two known points, a monotone function can take any value between theirs."""
    known = np.array(sorted(points), float)
    if known.ndim != 2 or known.shape[1] != 2 or not np.isfinite(known).all():
        raise UsageError("The known points must be one or more pairs (x, y) of finite numbers.")
    x, y = known.T
    values = np.array([low, *y, high] if rising else [-high, *-y, -low])
    if (np.diff(x) == 0).any() or (np.diff(values) < 0).any():
        raise UsageError(
            f"No {'rising' if rising else 'falling'} function between {low} and {high} passes "
            "through those points. Correct them, or change `rising`."
        )
    left = values[np.searchsorted(x, edges.left, side="right")]
    bounds = Edges(left, values[np.searchsorted(x, edges.right) + 1])
    return bounds if rising else bounds.negated()
