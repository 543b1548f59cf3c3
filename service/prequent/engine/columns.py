"""Columns as NumPy arrays. A polars query costs a tenth of a millisecond however small its frame,
which adds up over a thousand small targets."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from prequent.core.arrays import Bools, Ints
from prequent.engine.clock import EARLIEST

Records: TypeAlias = NDArray[np.void]


def records(**columns: NDArray[Any]) -> Records:
    layout = [(name, column.dtype) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), layout)
    for name, column in columns.items():
        rows[name] = column
    return rows


def integers(column: pl.Series, null: int = EARLIEST) -> Ints:
    """Whole numbers, or the codes of names."""
    column = column.to_physical().cast(pl.Int64)
    return (column.fill_null(null) if column.has_nulls() else column).to_numpy()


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


def runs(*columns: NDArray[Any]) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    first = np.flatnonzero(opening(*columns))
    return first, np.diff(first, append=len(columns[0]))
