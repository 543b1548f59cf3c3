"""Columns as distinct values and codes, so that a value is parsed once however often it comes."""

from collections.abc import Callable

import numpy as np
import polars as pl

from prequent.core.arrays import Ints

# Where a number or a moment is expected. A name or a key is never read as missing: NA is Namibia.
BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"]


def distinct(column: pl.Series) -> tuple[pl.Series, Ints]:
    """The distinct values, and each row's position among them."""
    if column.dtype.is_nested() or column.dtype == pl.Null:
        column = printed(column)
    values = column.unique().drop_nulls().sort()
    if len(values) < 2:
        codes = column.is_null().to_numpy() * len(values)
    elif column.dtype == pl.String:
        codes = column.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values))
    else:
        codes = values.search_sorted(column).set(column.is_null(), len(values))
    return values.extend_constant(None, int(column.has_nulls())), np.asarray(codes, np.int64)


def printed(column: pl.Series) -> pl.Series:
    """Text from a type that polars cannot cast to it."""
    return pl.Series([None if v is None else str(v) for v in column.to_list()], dtype=pl.String)


def on_distinct(column: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    values, codes = distinct(column)
    return convert(values).gather(codes).alias(column.name)


def as_text(column: pl.Series) -> pl.Series:
    """Trimmed text, with "" for null. A spreadsheet's 7.0 is "7", as it would be in a CSV file."""
    text = column.cast(pl.String, strict=False).fill_null("")
    if column.dtype.is_float():
        return text.str.strip_suffix(".0").replace("NaN", "")
    return text.str.strip_chars()


def text(column: pl.Series) -> pl.Series:
    return on_distinct(column, as_text)


def is_blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return as_text(column).str.to_lowercase().is_in(BLANKS)
    return column.fill_nan(None).is_null() if column.dtype.is_float() else column.is_null()


def groups(frame: pl.DataFrame) -> tuple[Ints, Ints]:
    """The first row of each set of equal rows, in order, and the set that each row is in."""
    # Equal rows mostly come together, and comparing neighbours is far cheaper than hashing.
    changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))
    starts = np.array(frame.select(changed).to_series())
    starts[:1] = True
    heads = np.flatnonzero(starts)
    runs = frame if len(heads) == len(frame) else frame[heads]
    leader = runs.with_row_index("#run").select(pl.col("#run").min().over(frame.columns))
    leaders = leader.to_series().to_numpy()
    leads = leaders == np.arange(len(heads))
    numbers = (np.cumsum(leads) - 1)[leaders]
    return heads[leads], np.repeat(numbers, np.diff(heads, append=len(frame)))


def split(codes: Ints) -> list[Ints]:
    """The positions that hold each code, by ascending code."""
    if not len(codes) or codes.min() == codes.max():
        return [np.arange(len(codes))] if len(codes) else []
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
