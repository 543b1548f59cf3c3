"""The points at which a table that is not a time series is asked to predict."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import inf, nan, prod

import numpy as np

from prequent.errors import UsageError
from prequent.expansion.design import LARGEST, Column, Rows, is_text, outside_domain, unseen_levels
from prequent.expansion.formula import Variable
from prequent.expansion.rolling import or_usual

MOST_POINTS = 1000
MOST_TRIALS = 1_000_000


def grid(at: Mapping[str, object], data: Rows, size: str | None) -> Rows:
    """Every combination of the values given for each column."""
    columns = {variable.column: column for variable, column in data.values.items()}
    if lacking := [name for name in columns if name not in at]:
        example = " ".join(f"--at {name}={_shown(columns[name][-1])}" for name in lacking)
        raise UsageError(
            f"Say where to predict, as in {example}, or add rows whose outcome is blank."
        )
    if spare := [name for name in at if name not in columns and name != size]:
        raise UsageError(f"--at names {spare[0]!r}, which is not in the formula. Leave it out.")
    values = {name: _values(name, given, columns.get(name)) for name, given in at.items()}
    count = prod(map(len, values.values()))
    _check_count(count)
    cells = dict(
        zip(values, map(np.array, zip(*product(*values.values()), strict=True)), strict=True)
    )
    blank = np.full(count, nan)
    return Rows({v: cells[v.column] for v in data.values}, blank, cells.get(size or "", blank))


def named(points: Rows, data: Rows, size: str | None, *, whole: bool) -> tuple[Rows, list[str]]:
    """The distinct points, checked, and the name of each as a series.

    `size` is the column of trials, which are `whole`, or of exposure, where predictions need it.
    """
    for variable, column in points.values.items():
        _refuse(variable, column, *outside_domain(variable, column))
    for variable, unseen in unseen_levels(data, points).items():
        levels = ", ".join(map(_shown, np.unique(data.values[variable])[:12]))
        _refuse(variable, points.values[variable], unseen, f"the data have only {levels}")
    points = replace(points, size=or_usual(points.size, data) if size else np.ones(len(points)))
    columns = {variable.column: column for variable, column in points.values.items()}
    if size:
        sizes = points.size
        if np.isnan(sizes).any():
            raise UsageError(f"The count to predict depends on {size!r}. Give --at {size}=NUMBER.")
        wrong = (sizes <= 0) | (sizes > (MOST_TRIALS if whole else inf)) | whole & (sizes % 1 != 0)
        rule = f"a whole number from 1 to {MOST_TRIALS:,}" if whole else "above 0"
        _refuse(Variable(size), sizes, wrong, f"it must be {rule}")
        columns[size] = sizes
    names = [
        ", ".join(f"{name}={_shown(column[row])}" for name, column in columns.items())
        for row in range(len(points))
    ]
    first = {name: row for row, name in reversed(list(enumerate(names)))}
    _check_count(len(first))
    rows = np.sort(list(first.values()))
    return points.take(rows), [names[row] for row in rows]


def _values(name: str, given: object, like: Column | None) -> Sequence[object]:
    listed = [str(value).strip() for value in np.ravel(np.array(given, object))]
    if like is not None and is_text(like):
        return listed
    texts = [part for value in listed for part in value.split(",")]
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        numbers = [nan]
    # A part such as 000 is the tail of a number with a thousands separator.
    if not all(abs(n) <= LARGEST for n in numbers) or any(re.match(r"0\d", t) for t in texts[1:]):
        raise UsageError(
            f"--at {name}={','.join(texts)[:80]} is not numbers, such as 2.5 or 1,2,3."
        )
    return numbers


def _check_count(count: int) -> None:
    if not 0 < count <= MOST_POINTS:
        raise UsageError(f"There are {count:,} points to predict. Give 1 to {MOST_POINTS:,}.")


def _refuse(variable: Variable, column: Column, wrong: Column, rule: str) -> None:
    if wrong.any():
        place = f"{variable.column}={_shown(column[wrong][0])}"
        raise UsageError(f"Nothing can be predicted at {place}: {rule}. Choose another value.")


def _shown(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)
