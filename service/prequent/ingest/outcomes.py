"""Turns a layout's rows into outcome records."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats, Ints
from prequent.engine.records import OUTCOME_ROWS, OutcomeRecords
from prequent.ingest.columns import as_text, distinct, groups, is_blank, on_distinct, split, text
from prequent.ingest.findings import choices
from prequent.ingest.horizons import nullable
from prequent.ingest.identity import Identities, identify_outcomes
from prequent.ingest.intervals import ENDS, read_ends
from prequent.ingest.moments import place, read_moments
from prequent.ingest.numbers import plain_numbers, read_numbers, read_truths
from prequent.ingest.repeats import order_of, refuse_repeats, repeats, unused_columns
from prequent.ingest.rows import Rows
from prequent.ingest.spellings import NONE
from prequent.ingest.table import LINE, Table
from prequent.ingest.targets import Targets, settle_kind


def outcome_records(rows: Rows, forecasts: Identities | None) -> Iterator[OutcomeRecords]:
    """`forecasts` are those that the same rows hold, if any."""
    assert rows.outcome is not None
    table, column = rows.table, rows.outcome
    identities = _beside(table, forecasts) if forecasts else identify_outcomes(rows)
    withdrawn = read_truths(table, "withdrawn")
    values, categories = _values(table, column, identities, withdrawn)
    empty = np.isnan(values) & categories.is_null().to_numpy() & ~withdrawn
    ends = np.full((2, len(table)), np.nan)
    if rows.ranged:
        worded = np.array([target.categorical for target in identities.targets], bool)
        ends = read_ends(table, empty, worded[identities.frame["target"]][identities.of_row])
        empty &= np.isnan(ends[0])
        exact = ends[0] == ends[1]
        values[exact], ends[:, exact] = ends[0, exact], np.nan
    table.note("Left out {n} empty outcomes, which are not yet known.", empty.sum())
    kept = np.flatnonzero(~empty & (identities.of_row >= 0))
    kept = _once_each(rows, identities, kept, [values, *ends], categories)
    records = identities.frame[identities.of_row[kept]].with_columns(
        line=table[LINE].gather(kept), value=values[kept], category=categories.gather(kept)
    )
    records = records.with_columns(
        *(pl.Series(name, end[kept]).fill_nan(None) for name, end in zip(ENDS, ends, strict=True)),
        value=pl.when(pl.col("category").is_null()).then("value"),
    )
    codes = records["target"].to_numpy()
    records = records.select(OUTCOME_ROWS.names())
    for own in split(codes):
        yield OutcomeRecords(identities.targets[codes[own[0]]].name, records[own])


def _beside(table: Table, forecasts: Identities) -> Identities:
    """An outcome beside forecasts is that of their series and time, whatever their origin."""
    known = np.flatnonzero(forecasts.of_row >= 0)
    as_of = np.full(len(table), NONE)
    if "as_of" in table:
        moments = read_moments(table, ["as_of"])["as_of"]
        codes = forecasts.frame["target"].to_numpy()[forecasts.of_row[known]]
        clocks: list[object] = [target.clock for target in forecasts.targets]
        for target, own in Targets(forecasts.targets, codes).alike(clocks):
            as_of[known[own]] = place(table, "as_of", moments, target.clock, known[own])
    frame = forecasts.frame.select("source", "target", "series", "time")
    firsts, merged = groups(frame)
    pairs = pl.DataFrame({"task": merged[forecasts.of_row], "as_of": nullable(as_of)})
    heads, of_row = groups(pairs)
    none = pl.lit(None, pl.Int64)
    frame = frame[firsts[pairs["task"].to_numpy()[heads]]].with_columns(
        origin=none, horizon=none, as_of=pairs["as_of"].gather(heads)
    )
    return replace(forecasts, frame=frame, of_row=np.where(forecasts.of_row >= 0, of_row, -1))


def _values(
    table: Table, column: str, identities: Identities, withdrawn: Bools
) -> tuple[Floats, pl.Series]:
    """Each row's number or category. A row with neither has NaN and null."""
    cells = table[column]
    codes = identities.frame["target"].to_numpy()[identities.of_row]
    blank = on_distinct(cells, is_blank) if cells.dtype == pl.String else is_blank(cells)
    filled = ~blank.to_numpy() & ~withdrawn
    categorical = np.zeros(len(table), bool)
    for own in split(codes):
        target = identities.targets[codes[own[0]]]
        fresh = target.name in table.reading.undecided
        worded = fresh and (
            bool(target.settings.categories) or _all_words(table, cells.gather(own[filled[own]]))
        )
        categorical[own] = settle_kind(table, target.name, categorical=worded)
    values = np.full(len(table), np.nan)
    numeric = np.flatnonzero(filled & ~categorical & (identities.of_row >= 0))
    values[numeric] = read_numbers(table, column, numeric).values
    if not categorical.any():
        return values, pl.repeat(None, len(table), dtype=pl.String, eager=True)
    return values, _categories(table, column, identities, codes, categorical & ~withdrawn)


def _all_words(table: Table, cells: pl.Series) -> bool:
    if cells.dtype != pl.String or cells.cast(pl.Float64, strict=False).count():
        return False
    words = as_text(distinct(cells)[0])
    words = words.filter(~words.is_in(list(table.options.get("missing") or [])))
    # "12 kg" and "$5" are numbers gone wrong, and no one's categories.
    measured = words.str.contains(r"^[^\w\[(<>]*\d[\d.,]*\s*\p{L}*$")
    return len(words) > 0 and bool(np.isnan(plain_numbers(words)).all()) and not measured.all()


def _categories(
    table: Table, column: str, identities: Identities, codes: Ints, wanted: Bools
) -> pl.Series:
    """Only "" and NA are blank here, since "none" is a likely category."""
    names = text(table[column])
    wanted = wanted & ~names.is_in(["", "NA", *(table.options.get("missing") or [])]).to_numpy()
    for own in split(np.where(wanted, codes, -1)):
        known = identities.targets[codes[own[0]]].settings.categories
        if wanted[own[0]] and known:
            unknown = own[~names.gather(own).is_in(list(known)).to_numpy()]
            remedy = choices(names[int(unknown[0])] if len(unknown) else "", known)
            table.flag(unknown, column, "this is not one of the target's categories", remedy)
    return names.set(pl.Series(~wanted), None)


def _once_each(
    rows: Rows, identities: Identities, kept: Ints, numbers: list[Floats], categories: pl.Series
) -> Ints:
    order = order_of(identities.of_row[kept])
    if order is None:
        return kept
    kept = kept[order]
    again, first = repeats(identities.of_row[kept])
    later, earlier = kept[again], kept[first]
    # Here, unlike in NumPy, NaN equals NaN.
    differ = categories.gather(later).ne_missing(categories.gather(earlier))
    for values in numbers:
        differ |= pl.Series(values[later]) != pl.Series(values[earlier])
    refuse_repeats(
        rows.table,
        rows.outcome or "value",
        later,
        earlier,
        differ.to_numpy(),
        lambda row: identities.describe(int(identities.of_row[row])),
        unused_columns(rows),
    )
    if not rows.shapes:
        rows.table.note("Read once {n} outcomes that their file repeats.", len(again))
    return np.delete(kept, again)
