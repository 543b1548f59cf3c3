"""Outcomes as people keep them in a spreadsheet: a column per series, or a column per date."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from prequent.ingest.columns import as_text, text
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
from prequent.ingest.moments import SERIALS
from prequent.ingest.numbers import plain_numbers
from prequent.ingest.rows import IDENTITY, Rows
from prequent.ingest.spellings import Kind, spell
from prequent.ingest.table import HEADER, LINE, SOURCE, Table, column_name


def fits(table: Table) -> bool:
    """With no column of values, and headers that are dates or series that the target has."""
    if any(name in table for name in (*VALUES, "lower")):
        return False
    return len(_dates(table)) > 1 or bool(_spellings(table.written.values(), _known_series(table)))


def translate(table: Table) -> Iterator[Rows]:
    dates, known = _dates(table), _known_series(table)
    table = standard(with_sole_target(table))
    keys = {*table.reading.known_keys(), *map(column_name, table.options.get("keys") or ())}
    taken = {*IDENTITY, *table.claimed, *keys, *dates}
    free = [name for name in table.written if name not in taken]
    headers = pl.Series([table.written[name] for name in free], dtype=pl.String)
    summed = headers.str.contains(ANY_TOTAL) if dates else _is_total(headers, known)
    free = list(compress(free, ~summed))
    if dates and free and not any(key in table for key in (*keys, "series")):
        table = table.alias("series", _series_column(table, free, known))
    elif not dates and "time" not in table and free:
        table = table.alias("time", free.pop(0))
    table = without_margins(table)
    if dates and "series" in table:
        table = _named_rows(table, known)
    elif not dates and known:
        free = _without_remarks(table, free, known)
    table.note("Left out the column of totals.", int(summed.sum()))
    across = "time" if dates else "series"
    table.note(f"Read the table as outcomes with a column for each {across}.")
    table = _respelled(_stacked(table, dates or free, across), known)
    yield Rows(table, outcome="value", keys=series_key(table))


def _named_rows(table: Table, known: set[str]) -> Table:
    names = text(table["series"])
    summed, nameless = _is_total(names, known), (names == "") & ("" not in known)
    table.flag(nameless.to_numpy(), "series", "the row has no name", "Name it, or call it Total")
    table.note("Left out {n} rows of totals or footnotes.", int(summed.sum()))
    return table.keep(~summed)


def _without_remarks(table: Table, columns: list[str], known: set[str]) -> list[str]:
    """A column of words alone is no series, unless the target has one of that name."""
    kept = []
    for name in columns:
        cells, header = as_text(table[name]), table.written[name]
        worded = cells.str.contains(r"\p{L}{3}").any() and np.isnan(plain_numbers(cells)).all()
        if worded and header not in known:
            table.note(f"Left out the column {header!r}, which holds no number.")
        else:
            kept.append(name)
    return kept


def _spellings(names: Iterable[str], known: set[str]) -> dict[str, str]:
    """The series that each name surely means. A spreadsheet drops the zeros from 00417."""

    def plain(name: str) -> str:
        return name.casefold().lstrip("0") or name

    names = set(names)
    alike: dict[str, list[str]] = {}
    for series in known - names:
        alike.setdefault(plain(series), []).append(series)
    near = {name: alike.get(plain(name), []) for name in names - known}
    meant = {name: found[0] for name, found in near.items() if len(found) == 1}
    takers = Counter(meant.values())
    meant = {name: series for name, series in meant.items() if takers[series] == 1}
    return meant | {name: name for name in names & known}


def _respelled(table: Table, known: set[str]) -> Table:
    if "series" not in table:
        return table
    names = text(table["series"])
    meant = _spellings(names.unique(), known)
    if changed := sorted(f"{old!r} as {new!r}" for old, new in meant.items() if old != new):
        table.note(f"Read {listing(changed, 3)}, as the target spells its series.")
    return table.put("series", names.replace(meant))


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
    return calendar or years or (_serials(table) if least == Kind.INTEGER else [])


def _serials(table: Table) -> list[str]:
    """Headers that are a spreadsheet's numbers for dates, unless they may be codes of series."""
    found = [n for n in table.written if n.isdecimal() and SERIALS[0] <= float(n) <= SERIALS[1]]
    if len(found) < 2 or _spellings(found, _known_series(table)):
        return []
    first = table[next(iter(table.written))].drop_nulls().head(1)
    return [] if (spell(first).kind >= Kind.QUARTER).any() else found


def _series_column(table: Table, free: list[str], known: set[str]) -> str:
    """Beside a description or a price, it is the one that names series which the target has."""
    naming = [name for name in free if _spellings(text(table[name]), known)] or free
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
    frame = cells.unpivot(columns, index=index, variable_name=HEADER, value_name="#cell")
    header = pl.col(HEADER).replace_strict(dict(table.written))
    frame = frame.select(*index, header, header.alias(across), value="#cell")
    written = {**rest.written, across: "the header", "value": "value"}
    return replace(rest, frame=frame, written=written)
