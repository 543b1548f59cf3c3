"""Outcomes as people keep them in a spreadsheet: a column per series, or a column per date."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import polars as pl

from prequent.ingest.columns import text
from prequent.ingest.findings import Refusal, listing
from prequent.ingest.layouts.native import (
    ANY_TOTAL,
    TOTAL,
    VALUES,
    series_key,
    standard,
    with_sole_target,
    without_margins,
)
from prequent.ingest.rows import IDENTITY, Rows
from prequent.ingest.spellings import Kind, spell
from prequent.ingest.table import LINE, SOURCE, Table, column_name


def fits(table: Table) -> bool:
    """With no column of values, and headers that are dates or series that the target has."""
    if any(name in table for name in (*VALUES, "lower")):
        return False
    return len(_dates(table)) > 1 or not _known_series(table).isdisjoint(table.written.values())


def translate(table: Table) -> Iterator[Rows]:
    dates, known = _dates(table), _known_series(table)
    table = standard(with_sole_target(table))
    keys = {*table.reading.known_keys(), *map(column_name, table.options.get("keys") or ())}
    taken = {*IDENTITY, *table.claimed, *keys, *dates}
    free = [name for name in table.written if name not in taken]
    headers = pl.Series([table.written[name] for name in free], dtype=pl.String)
    summed = headers.str.contains(ANY_TOTAL) if dates else _is_total(headers, known)
    totals = list(compress(free, summed))
    free = [name for name in free if name not in totals]
    if dates and free and not any(key in table for key in (*keys, "series")):
        table = table.alias("series", _series_column(table, free, known))
    elif not dates and "time" not in table and free:
        table = table.alias("time", free.pop(0))
    table = without_margins(table)
    if dates and "series" in table:
        summed = _is_total(text(table["series"]), known)
        table.note("Left out {n} rows of totals or footnotes.", int(summed.sum()))
        table = table.keep(~summed)
    table.note("Left out the column of totals.", len(totals))
    across = "time" if dates else "series"
    table.note(f"Read the table as outcomes with a column for each {across}.")
    table = _stacked(table, dates or free, across)
    yield Rows(table, outcome="value", keys=series_key(table))


def _dates(table: Table) -> list[str]:
    kinds = spell(pl.Series(list(table.written.values()), dtype=pl.String)).kind
    least = Kind.INTEGER if "time" not in standard(table) else Kind.QUARTER
    # Among months, a quarter is their subtotal.
    coarsest = Kind.MONTH if (kinds >= Kind.MONTH).any() else Kind.QUARTER
    calendar = list(compress(table.written, kinds >= coarsest))
    years = [
        name
        for name, kind in zip(table.written, kinds, strict=True)
        if kind >= least and len(name) == 4 and name[:2] in ("19", "20")
    ]
    return calendar or years


def _series_column(table: Table, free: list[str], known: set[str]) -> str:
    """Beside a description or a price, it is the one that names series which the target has."""
    naming = [name for name in free if not known.isdisjoint(text(table[name]))] or free
    if len(naming) > 1:
        names = [table.written[name] for name in naming]
        raise Refusal(
            f"any of the columns {listing(names)} may name the series",
            "Choose one with --map series=COLUMN, or several with --key",
        )
    return naming[0]


def _known_series(table: Table) -> set[str]:
    known = table.reading.targets
    named = text(table["target"]).unique() if "target" in table else known
    return {each for name in named if name in known for each in table.reading.series_of(name)}


def _is_total(names: pl.Series, known: set[str]) -> pl.Series:
    return names.str.contains(TOTAL) & ~names.is_in(list(known))


def _stacked(table: Table, columns: list[str], across: str) -> Table:
    if not columns:
        raise Refusal("no column holds outcomes", "Add a column for each series or each date")
    rest = table.drop(*columns)
    for name in {across, "value"} & rest.written.keys():
        rule = f"a table with a column for each {across} cannot have a {name!r} column too"
        raise Refusal(rule, f"Ignore it with --map {name}=, or choose another layout")
    mixed = len({table[name].dtype.is_numeric() for name in columns}) > 1
    cells = table.frame.with_columns(text(table[name]) for name in columns if mixed)
    index = [*rest.written, SOURCE, LINE]
    frame = cells.unpivot(columns, index=index, variable_name="#header", value_name="#cell")
    header = pl.col("#header").replace_strict(dict(table.written))
    frame = frame.select(*index, header.alias(across), value="#cell")
    written = {**rest.written, across: "the header", "value": "value"}
    return replace(rest, frame=frame, written=written)
