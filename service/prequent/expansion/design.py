"""Rows of variables, and the design matrices that structures make of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from prequent.core.arrays import Bools, Floats, Ints
from prequent.expansion.formula import Term, Variable

# Numbers with NaN for a blank, or text with "" for one.
type Column = NDArray[Any]

OUTCOME, SIZE = "#outcome", "#size"
MOST_COEFFICIENTS = 200
LARGEST = 1e50  # so that products and squares of numbers stay finite

_TRANSFORMS: dict[str, Callable[[Floats], Floats]] = {
    "log": np.log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "": np.positive,
}
_DOMAINS = {"log": "above 0", "log1p": "above -1", "sqrt": "from 0 up"}
_COLLINEAR = 1e-7


class Unfit(Exception):
    """Why a structure cannot be used. `evidence` is what it would have had, where that is known."""

    def __init__(self, reason: str, evidence: float = -np.inf) -> None:
        self.reason, self.evidence = reason, evidence


def is_text(column: Column) -> bool:
    return column.dtype.kind == "U"


def filled(column: Column) -> Bools:
    return np.asarray(column != "" if is_text(column) else ~np.isnan(column))


def is_categorical(variable: Variable, column: Column) -> bool:
    return variable.transform == "factor" or is_text(column)


def outside_domain(variable: Variable, column: Column) -> tuple[Bools, str]:
    """The cells that the variable's transform cannot take, and the rule that they break."""
    if variable.transform not in _DOMAINS:
        return np.zeros(len(column), bool), ""
    with np.errstate(all="ignore"):
        wrong = filled(column) & ~np.isfinite(_TRANSFORMS[variable.transform](column))
    return wrong, f"{variable} needs a number {_DOMAINS[variable.transform]}"


@dataclass(frozen=True)
class Rows:
    """`values` are lagged but not yet transformed. `size` is the trials, the exposure, or a known
    standard error; it is 1 where there is none. Rows to predict have NaN as their `outcome`."""

    values: Mapping[Variable, Column]
    outcome: Floats
    size: Floats

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Ints | Bools) -> Self:
        values = {variable: column[rows] for variable, column in self.values.items()}
        return type(self)(values, self.outcome[rows], self.size[rows])

    @property
    def described(self) -> Bools:
        """The rows that have every variable."""
        return reduce(np.logical_and, map(filled, self.values.values()), np.ones(len(self), bool))

    @property
    def usable(self) -> Bools:
        """Evidence compares only between fits to the same rows, so all use just these."""
        return self.described & filled(self.outcome) & filled(self.size)


def unseen_levels(data: Rows, points: Rows) -> dict[Variable, Bools]:
    """For each categorical variable, the points at a level that the data lack."""
    return {
        variable: ~np.isin(points.values[variable], column)
        for variable, column in data.values.items()
        if is_categorical(variable, column)
    }


def extrapolations(variables: Sequence[Variable], data: Rows, points: Rows) -> list[str | None]:
    """For each point, the variables that lie beyond the data, in words."""
    found: list[dict[str, None]] = [{} for _ in range(len(points))]
    for variable in variables:
        if not is_categorical(variable, column := data.values[variable]):
            low, high, wanted = column.min(), column.max(), points.values[variable]
            for point in np.flatnonzero((wanted < low) | (wanted > high)):
                words = f"{variable.source}={wanted[point]:g} (data: {low:g} to {high:g})"
                found[point][words] = None
    return ["; ".join(each) or None for each in found]


def is_redundant(terms: Sequence[Term], data: Rows) -> bool:
    """Whether a polynomial has too few distinct values to differ from a lower one."""
    return any(
        term.order > 1 and len(np.unique(data.values[term.variables[0]])) <= term.order
        for term in terms
    )


def design(terms: Sequence[Term], data: Rows, points: Rows) -> tuple[Floats, Floats]:
    """The matrices of the data and the points: a constant, then columns standardised on the data.

    That changes no prediction. It keeps powers well conditioned, and gives priors a scale.
    """
    count = len(data)
    columns = [column for term in terms for column in _columns(term, data, points)]
    if len(columns) >= min(count, MOST_COEFFICIENTS):
        raise Unfit(f"it has more coefficients than there are rows, or over {MOST_COEFFICIENTS}")
    matrix = np.column_stack(
        [np.ones(count + len(points)), *(_standardised(column, count) for column in columns)]
    )
    singular = np.linalg.svd(matrix[:count], compute_uv=False)
    if singular[-1] < _COLLINEAR * singular[0]:
        raise Unfit("one of its terms is a combination of the others")
    return matrix[:count], matrix[count:]


def _columns(term: Term, data: Rows, points: Rows) -> list[Floats]:
    columns = [np.ones(len(data) + len(points))]
    for variable in term.variables:
        own = _coded(variable, data.values[variable], points.values[variable])
        if len(columns) * len(own) > MOST_COEFFICIENTS:
            raise Unfit(f"{term} has over {MOST_COEFFICIENTS} coefficients")
        columns = [left * right for left in columns for right in own]
    if term.order > 1 and len(columns) == 1:
        base = _standardised(columns[0], len(data))
        return [base**power for power in range(1, term.order + 1)]
    return columns


def _coded(variable: Variable, fitted: Column, wanted: Column) -> list[Floats]:
    both = np.concatenate([fitted, wanted])
    levels = np.unique(fitted)
    if len(levels) < 2:
        raise Unfit(f"{variable} does not vary")
    if not is_categorical(variable, both):
        return [_TRANSFORMS[variable.transform](both)]
    if len(levels) > MOST_COEFFICIENTS:
        raise Unfit(f"{variable} has over {MOST_COEFFICIENTS} levels")
    return [(both == level).astype(float) for level in levels[1:]]


def _standardised(column: Floats, count: int) -> Floats:
    spread = column[:count].std()
    if not spread > 0:
        raise Unfit("one of its terms is a combination of the others")
    return np.asarray((column - column[:count].mean()) / spread)
