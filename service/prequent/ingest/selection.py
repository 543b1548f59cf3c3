"""Applies the options that pick rows, rename columns and supply constants."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.ingest.columns import as_text, on_distinct
from prequent.ingest.delimited import SURPLUS
from prequent.ingest.findings import Refusal
from prequent.ingest.options import CONSTANTS
from prequent.ingest.repeats import number_repeats
from prequent.ingest.rows import IDENTITY, Rows
from prequent.ingest.table import Table, column_name

# A layout can derive these from the path or from other text, so they are picked after it has.
_DERIVED = ("model", "target")


def before_layout(table: Table) -> Table:
    table = _without_stray_cells(table)
    where = table.options.get("where") or {}
    renamed = _renamed(table)
    # A row can be picked by a column's name in the file, or by the one that --map gives it.
    wanted = [
        _matches(table if column_name(name) in table else renamed, column_name(name), values)
        for name, values in where.items()
        if _is_early(table, name)
    ]
    table = _picked(renamed, wanted)
    constants = dict(table.options.items())
    for name in CONSTANTS:
        if value := constants.get(name):
            if name in table:
                table.note(f"--{name.replace('_', '-')} takes the place of the {name} column.")
            table = table.constant(name, str(value))
    return table


def after_layout(rows: Rows, original: Table) -> Rows:
    table = rows.table
    wanted = []
    for name, values in (table.options.get("where") or {}).items():
        # A hub's outcomes lack many of the columns that pick its forecasts.
        excused = column_name(name) not in table and rows.described and not rows.shapes
        if not _is_early(original, name) and not excused:
            wanted.append(_matches(table, table.find(name, "--where"), values))
    rows = replace(rows, table=_picked(table, wanted))
    if keys := table.options.get("keys"):
        rows = replace(rows, keys=tuple(table.find(key, "--key") for key in keys))
    if reserved := [
        key for key in rows.keys if key in (*IDENTITY, "value", "withdrawn", "retracted")
    ]:
        rule = f"{reserved[0]!r} has a meaning of its own, so it cannot be a key"
        raise Refusal(rule, f"Rename it with --map NAME={reserved[0]}")
    return number_repeats(rows) if table.options.get("number_repeats") else rows


def _is_early(table: Table, name: str) -> bool:
    new = map(column_name, table.options.get("rename") or {})
    return column_name(name) not in _DERIVED and column_name(name) in {*table.written, *new}


def _without_stray_cells(table: Table) -> Table:
    """Refuses cells beyond the last column, and drops rows of nothing but spaces."""
    if SURPLUS in table.frame.columns:
        table.flag(
            (as_text(table[SURPLUS]) != "").to_numpy(),
            None,
            f"the row has more cells than the header's {len(table.written)}",
            "Put quotes around cells that hold the separator",
        )
    rows = np.arange(len(table))
    for name in table.written:
        column = table[name] if len(rows) == len(table) else table[name].gather(rows)
        if column.dtype != pl.String or not len(rows):
            return table
        # Only a cell that sorts before "!" can be all spaces, which spares trimming the rest.
        rows = rows[(column < "!").fill_null(True).to_numpy()]
        rows = rows[(as_text(table[name].gather(rows)) == "").to_numpy()]
    return table.take(np.delete(np.arange(len(table)), rows)) if len(rows) else table


def _renamed(table: Table) -> Table:
    rename = {column_name(new): old for new, old in (table.options.get("rename") or {}).items()}
    in_hub = table.reading.inputs[table.sources[0]].hub if rename and len(table) else None
    olds = {
        new: table.find(old, "--map")
        for new, old in rename.items()
        if old and not (in_hub and column_name(old) not in table)
    }
    result = table.drop(*olds, *olds.values(), *(new for new, old in rename.items() if not old))
    frame = result.frame.with_columns(table[old].alias(new) for new, old in olds.items())
    written = {**result.written, **{new: table.written[old] for new, old in olds.items()}}
    return replace(result, frame=frame, written=written)


def _matches(table: Table, name: str, values: Sequence[str]) -> pl.Series:
    def among(cells: pl.Series) -> pl.Series:
        days = as_text(cells).str.replace(r" 00:00:00(\.0+)?$", "")
        return as_text(cells).is_in(list(values)) | days.is_in(list(values))

    table.find(name, "--where")
    return on_distinct(table[name], among)


def _picked(table: Table, wanted: list[pl.Series]) -> Table:
    if not wanted:
        return table
    kept = table.keep(np.logical_and.reduce([column.to_numpy() for column in wanted]))
    table.note("--where left out {n} rows.", len(table) - len(kept))
    return kept
