"""`PBox`: one uncertain number, and arithmetic on it."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from prequent.core.arrays import Floats
from prequent.core.envelope import Bounded
from prequent.core.pbox import arithmetic, constraints, functions, sums
from prequent.core.pbox.arithmetic import Dependence
from prequent.core.pbox.constraints import Range, ends_of
from prequent.core.pbox.edges import Edges, cell_of, enclosing, even_levels, mixed
from prequent.core.quantiles import Quantiles
from prequent.core.rows import quiet
from prequent.errors import UsageError

STEPS = 200
MOST_STEPS = 2000

type Operand = "PBox | Range"


class PBox:
    """All the distributions that lie between two staircases.

    `left[i]` and `right[i]` bound the quantile over the i-th of equally likely runs of levels.
    Every result is rounded outward, so it holds whatever its operands allow. The operators assume
    nothing about dependence; `add`, `subtract`, `multiply` and `divide` can be told more.

    >>> a = PBox.family("uniform", min=0, max=24)
    >>> (a + a).cdf(36)
    (0.5, 1.0)
    """

    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these operators

    def __init__(self, left: ArrayLike, right: ArrayLike, *, steps: int | None = None) -> None:
        self.left, self.right = np.array(left, float), np.array(right, float)
        if not _is_box(self.left, self.right):
            raise UsageError(
                "A p-box needs two ascending edges of one length, with `left` nowhere above "
                "`right`, and infinite only on their outer sides."
            )
        self.left.flags.writeable = self.right.flags.writeable = False
        self.steps = _checked(min(len(self.left), MOST_STEPS) if steps is None else steps)

    @classmethod
    def enclosing(cls, forecast: Bounded, *, steps: int = STEPS) -> PBox:
        """What the first of a batch of forecasts, or of envelopes, allows."""
        left, right = enclosing(forecast, even_levels(_checked(steps)))
        return cls(left[0], right[0])

    @classmethod
    def family(cls, name: str, /, *, steps: int = STEPS, **parameters: Range) -> PBox:
        """A named family, each of whose parameters is a number or a pair (least, greatest)."""
        return cls.enclosing(constraints.of_family(name, parameters), steps=steps)

    @classmethod
    def quantiles(cls, levels: ArrayLike, values: ArrayLike, *, steps: int = STEPS) -> PBox:
        """Every distribution that has those quantiles."""
        at, stated = np.array(levels, float), np.array(values, float)
        if not _is_box(stated, stated) or at.shape != stated.shape or not _are_levels(at, True):
            raise UsageError("Give rising levels from 0 to 1, and an ascending value for each.")
        return cls.enclosing(Quantiles.at(at, stated[None]), steps=steps)

    @classmethod
    def constrained(
        cls,
        minimum: float = -inf,
        maximum: float = inf,
        *,
        mean: float | None = None,
        variance: float | None = None,
        steps: int = STEPS,
    ) -> PBox:
        """Every distribution with that range, and with that mean and variance if given."""
        return cls(*constraints.of_moments(minimum, maximum, mean, variance, _checked(steps)))

    @classmethod
    def envelope(cls, boxes: Iterable[Operand]) -> PBox:
        """The least p-box that holds all of those, and so any mixture of them."""
        (left, right), steps = _aligned(boxes)
        return cls(left.min(axis=0), right.max(axis=0), steps=steps)

    @classmethod
    def mixture(cls, boxes: Iterable[Operand], weights: ArrayLike | None = None) -> PBox:
        """One of the boxes, picked at random. Weights are relative, and equal by default."""
        (left, right), steps = _aligned(boxes)
        odds = np.ones(len(left)) if weights is None else np.array(weights, float)
        if odds.shape != (len(left),) or not (odds.min() >= 0 and 0 < odds.sum() < inf):
            raise UsageError(f"The weights are {weights!r}. Give {len(left)}, with none negative.")
        parts = [Edges(left[row], right[row]) for row in np.flatnonzero(odds)]
        return cls(*mixed(parts, odds[odds > 0] / odds.sum(), left.shape[1]), steps=steps)

    @classmethod
    def sum(cls, boxes: Iterable[Operand], dependence: sums.Among = "unknown") -> PBox:
        """Many terms at once, by the method of `prequent total`. It is tighter than repeated +."""
        terms, steps = _aligned(boxes)
        _check_choice(dependence, sums.DEPENDENCES)
        return cls(*sums.summed(terms, steps, dependence), steps=steps)

    def cdf(self, x: ArrayLike) -> tuple[Any, Any]:
        """The least and greatest P(X <= x)."""
        if np.isnan(at := np.asarray(x, float)).any():
            raise UsageError("The CDF has no value at NaN. Give numbers.")
        counts = [np.searchsorted(edge, at, side="right") for edge in (self.right, self.left)]
        return _pair(*(count / len(self.left) for count in counts))

    def quantile(self, level: ArrayLike) -> tuple[Any, Any]:
        """The least and greatest quantile."""
        if not _are_levels(at := np.asarray(level, float)):
            raise UsageError(f"The level is {level!r}, but it must lie from 0 to 1.")
        cell = cell_of(even_levels(len(self.left)), at)
        return _pair(self.left[cell], self.right[cell])

    def mean(self) -> tuple[float, float]:
        """The least and greatest mean of a distribution between the edges."""
        return _pair(self.left.mean(), self.right.mean())

    def add(self, other: Operand, dependence: Dependence = "unknown") -> PBox:
        a, b, dependence, steps = self._with(other, dependence)
        if dependence == "unknown":
            return _made(arithmetic.frechet(np.add, a, b), steps)
        return _made(arithmetic.paired(arithmetic.plus, a, b, dependence), steps)

    def subtract(self, other: Operand, dependence: Dependence = "unknown") -> PBox:
        return self.add(-_box(other), _REVERSED.get(dependence, dependence))

    def multiply(self, other: Operand, dependence: Dependence = "unknown") -> PBox:
        a, b, dependence, steps = self._with(other, dependence)
        if dependence == "unknown":
            return _made(arithmetic.frechet_product(a, b), steps)
        return _made(arithmetic.paired(arithmetic.times, a, b, dependence), steps)

    def divide(self, other: Operand, dependence: Dependence = "unknown") -> PBox:
        return self.multiply(_box(other)._reciprocal(), _REVERSED.get(dependence, dependence))

    def apply(self, function: functions.Function) -> PBox:
        """Through a monotone function of an array, such as `numpy.exp`."""
        return _made(functions.mapped(function, self._edges), self.steps)

    def clip(self, minimum: float = -inf, maximum: float = inf) -> PBox:
        """With the probability beyond each bound moved onto it."""
        ends = ends_of("(minimum, maximum)", (minimum, maximum))
        return _made(Edges(self.left.clip(*ends), self.right.clip(*ends)), self.steps)

    def combine(
        self,
        other: Operand,
        function: functions.Function,
        dependence: Dependence = "unknown",
        *,
        parameter: tuple[float, float] | None = None,
        pieces: int = 50,
    ) -> PBox:
        """`function(self, other)`, which must be monotone in each argument when the rest are fixed.

        With `parameter`, the envelope of `function(self, other, t)` over that range of a fixed t.
        The range is cut into `pieces`, each taken as an interval, so that no t is missed.
        """
        a, b, dependence, steps = self._with(other, dependence)
        if parameter is None:
            return _made(functions.combined(function, a, b, dependence), steps)
        cuts = np.linspace(*ends_of("parameter", parameter), _checked(pieces, "pieces") + 1)
        each = (functions.combined(function, a, b, dependence, np.array(t)) for t in pairwise(cuts))
        left, right = next(each)
        for edges in each:
            left, right = np.minimum(left, edges.left), np.maximum(right, edges.right)
        return _made(Edges(left, right), steps)

    def through(
        self,
        points: Sequence[tuple[float, float]],
        *,
        rising: bool = True,
        minimum: float = -inf,
        maximum: float = inf,
    ) -> PBox:
        """The envelope over every monotone function through the points (x, y), in that range."""
        ends = ends_of("(minimum, maximum)", (minimum, maximum))
        return _made(functions.through(self._edges, points, *ends, rising=rising), self.steps)

    __add__ = __radd__ = add
    __mul__ = __rmul__ = multiply
    __sub__ = subtract
    __truediv__ = divide

    def __rsub__(self, other: Range) -> PBox:
        return _box(other) - self

    def __rtruediv__(self, other: Range) -> PBox:
        return _box(other) / self

    def __neg__(self) -> PBox:
        return _made(self._edges.negated(), self.steps)

    def __repr__(self) -> str:
        low, high = self.quantile(0.5)
        whole = f"{self.left[0]:.4g} to {self.right[-1]:.4g}"
        return f"PBox(range {whole}, median {low:.4g} to {high:.4g}, {self.steps} steps)"

    @property
    def _edges(self) -> Edges:
        return Edges(self.left, self.right)

    @quiet
    def _reciprocal(self) -> PBox:
        if self.right[-1] <= 0 and self.left[-1] < 0:
            return -(-self)._reciprocal()
        if self.left[0] < 0 or self.right[0] <= 0:
            raise UsageError(f"The divisor, {self}, can be zero. Keep it to one side with clip().")
        return _made(Edges(1 / self.right[::-1], 1 / np.abs(self.left[::-1])), self.steps)

    def _with(self, other: Operand, dependence: Dependence) -> tuple[Edges, Edges, Dependence, int]:
        _check_choice(dependence, get_args(Dependence.__value__))
        pair = self, _box(other)
        steps = cells = max(box.steps for box in pair)
        # Beside a mere interval, dependence changes nothing.
        if any(box.left[0] == box.left[-1] and box.right[0] == box.right[-1] for box in pair):
            dependence = "perfect"
        if dependence in _REVERSED:
            cells = max(len(box.left) for box in pair)
        a, b = (box._edges.in_steps(cells) for box in pair)
        return a, b, dependence, steps


_REVERSED: dict[Dependence, Dependence] = {"perfect": "opposite", "opposite": "perfect"}


def _made(edges: Edges, steps: int) -> PBox:
    """Skips the checks, which cost as much as the arithmetic."""
    box = PBox.__new__(PBox)
    (box.left, box.right), box.steps = edges, steps
    box.left.flags.writeable = box.right.flags.writeable = False
    return box


def _box(operand: Operand) -> PBox:
    if isinstance(operand, PBox):
        return operand
    return _made(Edges(*np.array(ends_of("The operand", operand))[:, None]), 1)


def _aligned(operands: Iterable[Operand]) -> tuple[Edges, int]:
    boxes = [_box(operand) for operand in operands]
    if not boxes:
        raise UsageError("No p-boxes were given. Give one or more.")
    cells = max(len(box.left) for box in boxes)
    left, right = zip(*(box._edges.in_steps(cells) for box in boxes), strict=True)
    return Edges(np.array(left), np.array(right)), max(box.steps for box in boxes)


def _is_box(left: Floats, right: Floats) -> bool:
    if left.ndim != 1 or left.shape != right.shape or not len(left):
        return False
    ascend = all((edge[1:] >= edge[:-1]).all() for edge in (left, right))
    return ascend and bool((left <= right).all() and left[-1] < inf and right[0] > -inf)


def _are_levels(levels: Floats, rising: bool = False) -> bool:
    return bool(((levels >= 0) & (levels <= 1)).all()) and not (
        rising and (np.diff(levels) <= 0).any()
    )


def _checked(count: int, name: str = "steps") -> int:
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_STEPS:
        raise UsageError(f"{name} is {count!r}. Give a whole number from 1 to {MOST_STEPS:,}.")
    return int(count)


def _check_choice(dependence: str, choices: Sequence[str]) -> None:
    if dependence not in choices:
        raise UsageError(f"There is no dependence {dependence!r}. Choose: {', '.join(choices)}.")


def _pair(low: Any, high: Any) -> tuple[Any, Any]:
    return (float(low), float(high)) if np.ndim(low) == 0 else (low, high)
