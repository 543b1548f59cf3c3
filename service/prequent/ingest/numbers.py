"""Numbers as people write them: padded, with decimal commas or thousands marks, as percentages."""

from typing import NamedTuple

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats, Ints
from prequent.ingest.columns import BLANKS, as_text, distinct, is_blank
from prequent.ingest.rows import IDENTITY
from prequent.ingest.table import SOURCE, Table

TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}

_EXPONENT = r"(e[+-]?\d+)?$"
_SPELLINGS = {
    ".": r"^[+-]?(\d*|[1-9]\d{0,2}([, ]\d{3})+)(\.\d*)?" + _EXPONENT,
    ",": r"^[+-]?(\d*|[1-9]\d{0,2}([. ]\d{3})+)(,\d*)?" + _EXPONENT,
}
_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


class Numbers(NamedTuple):
    """`values` is NaN where a cell is `absent`, and where it was refused."""

    values: Floats
    absent: Bools


def read_numbers(
    table: Table,
    name: str,
    rows: Ints | None = None,
    *,
    optional: bool = False,
    infinite: bool = False,
) -> Numbers:
    """A cell is absent if it holds a --missing code or, in an `optional` column, is blank."""
    column = table[name] if rows is None else table[name].gather(rows)
    rows = np.arange(len(table)) if rows is None else rows
    values = _quick_numbers(table, column, rows)
    absent = np.zeros(len(values), bool)
    odd = np.flatnonzero(~np.isfinite(values))
    if len(odd):
        cells, codes = distinct(column.gather(odd))
        cells = as_text(cells)
        values[odd], unsettled = _spelled_numbers(table, cells, codes, rows[odd])
        blank = is_blank(cells).to_numpy()[codes]
        coded = cells.is_in(list(table.options.get("missing") or [])).to_numpy()[codes]
        if column.dtype == pl.String:
            # Written out, NaN is more often a model that failed than one that gave no forecast.
            blank &= (cells.str.to_lowercase() != "nan").to_numpy()[codes]
        absent[odd] = coded | (blank & optional)
        usable = ~np.isnan(values[odd]) if infinite else np.isfinite(values[odd])
        wrong = ~usable & ~absent[odd]
        _refuse(table, name, rows[odd], wrong & blank, wrong & unsettled, wrong)
        values[odd[wrong]] = np.nan
    if missing := table.options.get("missing"):
        absent |= np.isin(values, _read(_tidy(pl.Series(list(missing))), None))
    values[absent] = np.nan
    return Numbers(values, absent)


def plain_numbers(cells: pl.Series) -> Floats:
    """The numbers among cells that need no context to be read, and NaN for the rest."""
    return _read(_tidy(as_text(cells)), None)


def _quick_numbers(table: Table, column: pl.Series, rows: Ints) -> Floats:
    """The cells that a cast can be trusted with. The rest are NaN, and get a closer look."""
    if column.dtype.is_nested() or column.dtype.is_temporal():
        return np.full(len(column), np.nan)
    values = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
    decimal = table.options.get("decimal")
    if column.dtype != pl.String or decimal == "." or (table.separator, decimal) == (",", None):
        return values
    values[_having(column, r"\." if decimal else _MAY_BE_THOUSANDS)] = np.nan
    commas = _having(column, ",")
    if commas.any() and not decimal:
        certain = np.setdiff1d(_writers(table, ","), _writers(table, "."))
        commas = commas & np.isin(table.sources[rows], certain)
    if commas.any():
        swapped = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        values[commas] = swapped.to_numpy()[commas]
    return values


def _having(column: pl.Series, pattern: str) -> Bools:
    return column.str.contains(pattern).fill_null(False).to_numpy()


def _tidy(cells: pl.Series) -> pl.Series:
    text = cells.str.to_lowercase().str.strip_chars(' "').replace(TRUTHS)
    text = text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-$1$2")  # as accountants write negatives
    return text.str.replace("\u2212", "-").str.replace_all("[\u00a0\u202f\u2019']", " ")


def _read(text: pl.Series, decimal: str | None) -> Floats:
    """With no `decimal` mark, a point is tried before a comma."""
    if decimal is None:
        point = _read(text, ".")
        return np.where(np.isnan(point), _read(text, ","), point)
    bare = text.str.strip_suffix("%").str.strip_chars()
    fits = bare.str.contains(_SPELLINGS[decimal] + "|^[+-]?inf(inity)?$")
    digits = bare.str.replace_all("[, ]" if decimal == "." else "[. ]", "").str.replace(",", ".")
    values = digits.cast(pl.Float64, strict=False).set(~fits, None).to_numpy()
    return np.where(text.str.ends_with("%").to_numpy(), values / 100, values)


def _spelled_numbers(
    table: Table, cells: pl.Series, codes: Ints, rows: Ints
) -> tuple[Floats, Bools]:
    """The values, and which of them could be read two ways with nothing to settle it."""
    unsettled = np.zeros(len(codes), bool)
    if cells.str.to_lowercase().is_in(BLANKS).all():
        return np.full(len(codes), np.nan), unsettled
    text = _tidy(cells)
    if decimal := table.options.get("decimal"):
        return _read(text, decimal)[codes], unsettled
    point, comma = _read(text, ".")[codes], _read(text, ",")[codes]
    values = np.where(np.isnan(point), comma, point)
    either = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
    if either.any():
        points, commas = (np.isin(table.sources[rows], _writers(table, mark)) for mark in ".,")
        values = np.where(either & commas, comma, values)
        dotted = text.str.contains(".", literal=True).to_numpy()[codes]
        # A lone point is a decimal point, except among the semicolons of a comma-using locale.
        assumed = dotted & ~commas & (table.separator != ";")
        unsettled = either & (points == commas) & ~assumed
        values[unsettled] = np.nan
    return values, unsettled


def _writers(table: Table, mark: str) -> Ints:
    """The sources in which some cell can only be read with this decimal mark."""
    own, other = (r"\.", ",") if mark == "." else (",", r"\.")
    certain = (
        rf"^ *[+-]?(D*{own}(D{{1,2}}|D{{4,}})|(0|D{{4,}}|D+([{other} ]D{{3}})+){own}D+"
        rf"|D+({other}D{{3}}){{2,}}) *$"
    ).replace("D", "[0-9]")
    known = table.reading.decimal_marks
    if mark not in known:
        cells = pl.selectors.string() - pl.selectors.by_name(*IDENTITY, "series", require_all=False)
        shown = pl.any_horizontal(False, cells.str.contains(certain))
        sources = table.reading.original.select(pl.col(SOURCE).filter(shown).unique())
        known[mark] = table.reading.with_habit(mark, sources.to_numpy()[:, 0].astype(np.int64))
    return known[mark]


def _refuse(
    table: Table, name: str, rows: Ints, blank: Bools, unsettled: Bools, wrong: Bools
) -> None:
    remedy = "Give a number, or leave such rows out with --missing CODE"
    table.flag(rows[blank], name, "a number is missing", remedy)
    table.flag(
        rows[unsettled],
        name,
        "the mark could be a decimal mark or a thousands separator",
        "Say which is the decimal mark with --decimal . or --decimal ,",
    )
    table.flag(rows[wrong & ~blank & ~unsettled], name, "this is not a finite number", remedy)


def read_truths(table: Table, name: str) -> Bools:
    """A column of true and false. A blank is false, as is every row if there is no such column."""
    if name not in table:
        return np.zeros(len(table), bool)
    values = read_numbers(table, name, optional=True).values
    neither = ~np.isnan(values) & (values != 0) & (values != 1)
    table.flag(neither, name, "this is neither true nor false", "Write true or false")
    return np.asarray(values == 1)
