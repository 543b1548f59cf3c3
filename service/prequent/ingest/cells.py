"""Reads the numbers of one shape into a single long list, whichever way the table holds them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import xxhash

from prequent.core.arrays import Bools, Floats, Ints
from prequent.ingest.columns import as_text, distinct
from prequent.ingest.numbers import plain_numbers, read_numbers
from prequent.ingest.rows import CDF, Shape
from prequent.ingest.table import Table

# Enough for any level in use, and few enough to undo the noise of 32-bit floats.
LEVEL_DIGITS = 7


@dataclass(frozen=True)
class Cells:
    """Entry `i` comes from `row[i]` of the table, and is named `labels[label[i]]`.

    `labels` ascend. `values` has a column per parameter, and is NaN where a cell was refused.
    `column` is the position, among the shape's columns, of the entry's first value.
    """

    row: Ints
    label: Ints
    column: Ints
    values: Floats
    labels: pl.Series

    def take(self, entries: Ints | Bools) -> Self:
        row, label, column = self.row[entries], self.label[entries], self.column[entries]
        return replace(self, row=row, label=label, column=column, values=self.values[entries])


def read_cells(table: Table, shape: Shape, rows: Ints) -> Cells:
    values, absent = _numbers(table, shape, rows)
    if shape.labels:
        labels, codes = _labels(shape.form, pl.Series(shape.labels))
        column = np.tile(np.arange(len(shape.columns)), len(rows))
        rows = np.repeat(rows, len(shape.columns))
        cells = Cells(rows, codes[column], column, values.reshape(-1, 1), labels)
    else:
        labels, codes = _row_labels(table, shape, rows, values)
        cells = Cells(rows, codes, np.zeros(len(rows), np.int8), values, labels)
        absent = np.logical_or.reduce(absent, axis=1)
    table.note("Left out {n} forecast values that are blank or marked as missing.", absent.sum())
    cells = cells.take(~absent.ravel()) if absent.any() else cells
    if labels.has_nulls():
        unnamed = labels.is_null().to_numpy()[cells.label]
        rule, remedy = _LABEL_RULES[shape.form]
        table.flag(cells.row[unnamed], shape.label, rule, remedy)
        cells.values[unnamed] = np.nan
    return cells


_LABEL_RULES = {
    "quantiles": ("a quantile level is a number from 0 to 1", "Correct it"),
    "samples": ("the draw has no id", "Number the draws of each forecast"),
    "categories": ("the category has no name", "Name it"),
    CDF: ("the threshold is not a finite number", "Correct it"),
}


def _numbers(table: Table, shape: Shape, rows: Ints) -> tuple[Floats, Bools]:
    values = np.empty((len(shape.columns), len(rows)))
    absent = np.empty(values.shape, bool)
    picked = None if len(rows) == len(table) else rows
    for at, name in enumerate(shape.columns):
        edge = shape.form in ("histogram", "interval") and at < 2
        values[at], absent[at] = read_numbers(
            table, name, picked, optional=shape.optional, infinite=edge
        )
    return values.T, absent.T


def _row_labels(table: Table, shape: Shape, rows: Ints, values: Floats) -> tuple[pl.Series, Ints]:
    if shape.form == "histogram":
        lower, upper = (distinct(pl.Series(edges))[1] for edges in values.T[:2])
        return distinct(pl.Series(lower * (upper.max() + 1) + upper))
    if shape.label is None:
        return pl.Series([0]), np.zeros(len(rows), np.int64)
    column = table[shape.label]
    written, codes = distinct(column if len(rows) == len(table) else column.gather(rows))
    labels, merged = _labels(shape.form, written)
    return labels, merged[codes]


def _labels(form: str, written: pl.Series) -> tuple[pl.Series, Ints]:
    """The labels that these spellings name, with null for those that name none."""
    text = as_text(written)
    if form == "categories":
        return distinct(text.replace("", None))
    if form == "samples":
        return distinct(_draw_ids(text))
    numbers = plain_numbers(text)
    if form == "quantiles":
        numbers = np.array([float(f"{level:.{LEVEL_DIGITS}g}") for level in numbers.tolist()])
    return distinct(pl.Series(np.where(np.isfinite(numbers), numbers, np.nan), nan_to_null=True))


def _draw_ids(text: pl.Series) -> pl.Series:
    """Ids are stored as floats, so text becomes a hash of 48 bits, which a float holds exactly."""
    ids = text.str.extract(r"^(-?[1-9][0-9]{0,14}|0)(?:\.0+)?$").cast(pl.Float64)
    named = (ids.is_null() & ~text.is_in(["", "NA"])).arg_true()
    hashes = [xxhash.xxh3_64_intdigest(name.encode()) >> 16 for name in text.gather(named)]
    return ids.scatter(named, pl.Series(hashes, dtype=pl.Float64))
