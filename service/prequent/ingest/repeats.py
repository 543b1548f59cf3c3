"""Rows that share a key within one source."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Ints
from prequent.ingest.findings import listing
from prequent.ingest.rows import IDENTITY, Rows
from prequent.ingest.table import LINE, SOURCE, Table

REPEAT = "repeat"


def order_of(keys: Ints) -> Ints | None:
    """The stable order that sorts the keys, or None if they ascend already with no repeat."""
    return None if (keys[1:] > keys[:-1]).all() else np.argsort(keys, kind="stable")


def repeats(keys: Ints) -> tuple[Ints, Ints]:
    """Among sorted keys, the positions that repeat a key, and where that key first is."""
    again = np.flatnonzero(keys[1:] == keys[:-1]) + 1
    return again, np.searchsorted(keys, keys[again])


def refuse_repeats(
    table: Table,
    column: str,
    rows: Ints,
    earlier: Ints,
    differ: Bools,
    describe: Callable[[int], str],
    unused: list[str],
) -> None:
    """A repeat with another value is refused. `describe` is given a row."""
    rows, earlier = rows[differ], earlier[differ]
    order = np.argsort(rows, kind="stable")
    rows, earlier = rows[order], earlier[order]

    def rule(place: int) -> str:
        line = table[LINE][int(earlier[place])]
        return f"line {line} gives another value for the same key ({describe(int(rows[place]))})"

    remedy = "Remove one of them"
    if unused:
        remedy += f", or name the column that tells them apart with --key ({listing(unused, 6)})"
    table.flag(rows, column, rule, f"{remedy}. If they are separate series, give --number-repeats")


def unused_columns(rows: Rows) -> list[str]:
    used = {*IDENTITY, *rows.keys, *rows.table.claimed, rows.outcome}
    used.update(name for shape in rows.shapes for name in (shape.label, *shape.columns))
    return [written for name, written in rows.table.written.items() if name not in used]


def number_repeats(rows: Rows) -> Rows:
    """Add a key that counts, from 1, the rows that are otherwise about the same thing."""
    table = rows.table
    labels = [shape.label for shape in rows.shapes if shape.label]
    labels += [shape.columns[0] for shape in rows.shapes if shape.form == "histogram"]
    known = table.reading.known_keys()
    alike = [name for name in {*IDENTITY, *rows.keys, *known, *labels} if name in table]
    numbered = table.put(REPEAT, pl.int_range(1, pl.len() + 1).over(SOURCE, *alike))
    return replace(rows, table=numbered, keys=(*rows.keys, REPEAT))
