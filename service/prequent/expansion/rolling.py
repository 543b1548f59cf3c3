"""What a series' table held at each past origin: the rows to fit, and the times to predict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints
from prequent.expansion.design import OUTCOME, SIZE, Column, Rows, filled, is_text, unseen_levels
from prequent.expansion.formula import TREND, Variable

LEAST_ROWS = 10


@dataclass(frozen=True)
class History:
    """Every version of one series' rows, in the order in which they became `known`.

    `place` counts steps from the table's first time. `columns` include OUTCOME and SIZE.
    """

    series: str
    place: Ints
    time: Ints
    known: Ints
    columns: Mapping[str, Column]

    @property
    def origins(self) -> Ints:
        """The moments at which an outcome became known."""
        return np.unique(self.known[filled(self.columns[OUTCOME])])


@dataclass(frozen=True)
class Exercise:
    """Point `i` is `steps[i]` steps past `newest`, the time of the last outcome then known.

    `lacking` counts the steps that cannot be predicted.
    """

    newest: int
    steps: Ints
    data: Rows
    points: Rows
    lacking: int

    @property
    def lack(self) -> str:
        if len(self.data) < LEAST_ROWS:
            return f"fewer than {LEAST_ROWS} complete rows were known"
        return "a term, or the trials or exposure, was missing, new or not --known-ahead"


def exercises(
    history: History,
    origin: int,
    variables: Sequence[Variable],
    *,
    ahead: int,
    window: int,
    early: Collection[str],
) -> Iterator[Exercise]:
    """Only the `early` columns, which are known in advance, are read from rows not yet known.

    Lags count back from the newest known outcome, so each step ahead has its own fit.
    """
    seen = history.known <= origin
    latest = np.flatnonzero(seen & filled(history.columns[OUTCOME]))
    newest = latest[history.place[latest].argmax()]
    past = history.place[newest] + 1
    columns = {
        name: _as_known(column, history.place, seen, past + ahead, early=name in early)
        for name, column in history.columns.items()
    }
    columns[TREND] = np.arange(past + ahead, dtype=float)
    steps = np.arange(1, ahead + 1)
    for own in steps[:, None] if any(variable.lag for variable in variables) else [steps]:
        values = {variable: _values(variable, columns, own[0]) for variable in variables}
        rows = Rows(values, columns[OUTCOME], columns[SIZE])
        data, points = rows.take(np.flatnonzero(rows.usable)[-window:]), rows.take(past - 1 + own)
        points = replace(points, size=or_usual(points.size, data))
        able = points.described & filled(points.size) & (len(data) >= LEAST_ROWS)
        for unseen in unseen_levels(data, points).values():
            able &= ~unseen
        time, lacking = int(history.time[newest]), int((~able).sum())
        yield Exercise(time, own[able], data, points.take(able), lacking)


def or_usual(sizes: Floats, data: Rows) -> Floats:
    """Where all the data have one size, a point that states none has it too."""
    usual = np.unique(data.size)
    return np.where(np.isnan(sizes), usual[0], sizes) if len(usual) == 1 else sizes


def _as_known(column: Column, place: Ints, seen: Bools, length: int, *, early: bool) -> Column:
    """A cell for each step: its newest version that is known, or else, if `early`, its first."""
    cells = _blanks(column, length)
    wanted = filled(column) & (place < length)
    rows = np.flatnonzero(wanted & seen)[::-1]
    if early:
        rows = np.append(rows, np.flatnonzero(wanted & ~seen))
    places, first = np.unique(place[rows], return_index=True)
    cells[places] = column[rows[first]]
    return cells


def _values(variable: Variable, columns: Mapping[str, Column], steps: int) -> Column:
    column = columns[variable.column]
    if variable.period:
        return column % variable.period
    back = variable.lag + steps - 1 if variable.lag else 0
    return np.concatenate([_blanks(column, back), column])[: len(column)]


def _blanks(like: Column, length: int) -> Column:
    return np.full(length, "" if is_text(like) else np.nan, like.dtype)
