"""Columns as NumPy arrays. A polars query costs a tenth of a millisecond however small its frame,
which adds up over a thousand small targets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from prequent.core.arrays import Bools, Ints
from prequent.engine.clock import EARLIEST, LATEST

type Records = NDArray[np.void]


def records(**columns: NDArray[Any]) -> Records:
    layout = [(name, column.dtype) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), layout)
    for name, column in columns.items():
        rows[name] = column
    return rows


def integers(column: pl.Series, null: int = EARLIEST) -> Ints:
    """Whole numbers, or the codes of names."""
    if column.null_count() == len(column):
        return np.full(len(column), null)
    column = (column.to_physical() if column.dtype == pl.Enum else column).cast(pl.Int64)
    return (column.fill_null(null) if column.has_nulls() else column).to_numpy()


def sort_key(frame: pl.DataFrame, *names: str) -> Ints:
    """One integer for each row, which sorts as those columns do, with nulls first.

    Sorting by it takes a third of the time that sorting by the columns would.
    """
    key, size = np.zeros(len(frame), np.int64), 1
    for name in names:
        if frame[name].null_count() < len(frame):
            rank, count = _ranked(integers(frame[name]))
            if size * count >= LATEST:
                key, size = _ranked(key)
            if count > 1:
                key, size = key * count + rank, size * count
    return key


def _ranked(values: Ints) -> tuple[Ints, int]:
    """Small numbers in the same order, and a bound on them."""
    least = int(values.min())
    if (span := int(values.max()) - least + 1) <= len(values):
        return values - least, span
    distinct = np.sort(values[opening(values)])
    distinct = distinct[opening(distinct)]
    return np.searchsorted(distinct, values), len(distinct)


def in_order(frame: pl.DataFrame, key: Ints) -> pl.DataFrame:
    """The frame sorted by a key. Ties keep their order."""
    return frame if (key[1:] >= key[:-1]).all() else frame[np.argsort(key, kind="stable")]


def attached(frame: pl.DataFrame, columns: Mapping[str, NDArray[Any]]) -> pl.DataFrame:
    """The frame with those columns added or replaced."""
    kept = {column.name: column for column in frame}
    return pl.DataFrame(kept | {name: pl.Series(name, values) for name, values in columns.items()})


def opening(*columns: NDArray[Any]) -> Bools:
    """Marks the first row of each run of equal values."""
    opens = np.zeros(len(columns[0]), bool)
    opens[:1] = True
    for column in columns:
        opens[1:] |= column[1:] != column[:-1]
    return opens


def closing(*columns: NDArray[Any]) -> Bools:
    """Marks the last row of each run of equal values."""
    return np.roll(opening(*columns), -1)


def runs(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    first = np.flatnonzero(opening(*columns))
    return first, np.diff(first, append=len(columns[0]))
