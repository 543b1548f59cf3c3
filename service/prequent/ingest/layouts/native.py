"""Our own tables, in which the columns give the form."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from prequent.engine.records import RETRACTED
from prequent.ingest.columns import BLANKS, as_text, on_distinct, text
from prequent.ingest.findings import Refusal, choices, listing
from prequent.ingest.intervals import ENDS
from prequent.ingest.numbers import read_truths
from prequent.ingest.rows import CDF, Rows, Shape
from prequent.ingest.spellings import Kind, spell
from prequent.ingest.table import LINE, SOURCE, Table, column_name
from prequent.ingest.targets import target_remedy
lazy from prequent.core.forms import FAMILIES

OUTCOMES = ("outcome", "observed", "observation", "actual")
TIMES = ("target_end_date", "target_date", "date", "ds", "timestamp")
VALUES = ("value", *OUTCOMES, "y", "category")
# These can as well be a covariate or part of a date, so they count only if they hold whole dates.
_PERIODS = ("month", "week", "day", "quarter", "period", "datetime")
TOTAL = r"(?i)^(grand |sub-?)?totals?:?$"
# Where no name can stand, "Total 2024" is a total too. As a series, "Total Care" is a product.
ANY_TOTAL = r"(?i)\b(sub)?totals?\b"
# What ingest calls the target of a library that names none.
_UNNAMED = ("y", "target")
# An id is a series only beside the time column of the library that names it so.
SERIES = {"unique_id": "ds", "item_id": "timestamp"}

_SHAPES = (
    Shape("quantiles", ("value",), label="quantile"),
    Shape("samples", ("value",), label="sample"),
    Shape("histogram", ("lower", "upper", "probability")),
    Shape("categories", ("probability",), label="category"),
    Shape(CDF, ("probability",), label="threshold"),
    Shape("point", ("point",)),
)
_WIDE = {"quantiles": r"q_?(\d*\.\d+(?:e-\d+)?|\d+)", "samples": r"s(\d+)"}
_PERCENTILE = r"p_?(\d\d?(?:\.\d+)?)|(\d\d?(?:\.\d+)?)_?%"
_MIXTURE = ("means", "sds", "weights")
_FORM_HELP = (
    "Give mean and sd; family and its parameters; quantile and value; q0.05, q0.5 and so on; "
    "sample and value; lower, upper and probability; category and probability; probability; or "
    "point. Rename a column as in --map point=COLUMN, or name a column per model with --models"
)


def standard(table: Table) -> Table:
    """With the usual other names of the time and series columns understood."""
    ids = [name for name, time in SERIES.items() if time in table]
    table = table.alias("time", *TIMES).alias("series", *ids)
    if "time" not in table and "horizon" not in table:
        keys = _keys(table)
        dated = [n for n in _PERIODS if n in table and n not in keys and _has_dates(table[n])]
        table = table.alias("time", *dated) if len(dated) == 1 else table
    return table


def _has_dates(column: pl.Series) -> bool:
    return bool((spell(column.drop_nulls().head(1)).kind >= Kind.QUARTER).any())


def with_sole_target(table: Table) -> Table:
    """Outcomes that name no target belong with forecasts that named none, if that is all."""
    known = list(table.reading.targets)
    return table.default("target", known[0]) if len(known) == 1 and known[0] in _UNNAMED else table


def without_margins(table: Table) -> Table:
    """Without a spreadsheet's totals over time, and the remarks below its last row."""
    first, *others = table.reading.original.drop(SOURCE, LINE).columns
    worded = [n for n in {first, "time"} if n in table and table[n].dtype == pl.String]
    others = [name for name in others if name in table]
    others += ["value"] if "value" in table else []
    if not worded or not others:
        return table
    margin = pl.lit(False)
    if "time" in worded:
        margin |= on_distinct(table["time"], lambda cells: as_text(cells).str.contains(ANY_TOTAL))
    if first in worded:
        if "time" in table and table["time"].has_nulls() and table["time"].count():
            margin |= pl.col("time").is_null() & pl.col(first).str.contains(ANY_TOTAL)
        bare = pl.all_horizontal(pl.col(list({*others})).is_null())
        below = pl.col(LINE) > pl.col(LINE).filter(~bare).max().over(SOURCE)
        margin |= below & pl.col(first).str.contains(r"\p{L}{3}")
    margins = table.frame.with_columns(margin.fill_null(False).alias("#margin"))["#margin"]
    table.note("Left out {n} rows of totals or footnotes.", int(margins.sum()))
    return table.keep(~margins)


def series_key(table: Table) -> tuple[str, ...]:
    return ("series",) if "series" in table else ()


def outcomes(table: Table) -> Iterator[Rows]:
    table = with_sole_target(table)
    keys = _keys(table)
    others = [name for name in VALUES[1:] if name not in keys]
    table = standard(table).alias("value", *others)
    if "category" in table and "category" in others and not table["value"].count():
        table = table.put("value", table["category"], like="category")
    if ranged := table.has(*ENDS):
        table = table.alias("lower").alias("upper")
        table = table if "value" in table else table.put("value", pl.lit(None, pl.Float64), "lower")
    table.require("value", target=target_remedy(table))
    yield Rows(without_margins(table), outcome="value", keys=series_key(table), ranged=ranged)


def forecasts(table: Table) -> Iterator[Rows]:
    keys = _keys(table)
    table = standard(table).alias("outcome", *(name for name in OUTCOMES if name not in keys))
    outcome = "outcome" if "outcome" in table.drop(*keys) else None
    retracted = read_truths(table, "retracted")
    if retracted.any():
        yield Rows(table.keep(retracted), [Shape(RETRACTED, ())], keys=series_key(table))
        table = table.keep(~retracted)
    if not len(table):
        return
    if "family" in table and "family" not in keys:
        table = table.put("family", on_distinct(table["family"], _lowercase))
    shapes = _shapes(table.drop(*keys), keys)
    if any(shape.form == "mixnorm" for shape in shapes):
        table = _components(table)
    yield Rows(table, shapes, outcome, series_key(table))


def _keys(table: Table) -> set[str]:
    """A key is no part of a forecast, even if it is called `location`, `family` or `category`."""
    known = table.reading.targets
    named = as_text(table["target"].unique()) if known and "target" in table else ()
    keys = {key for name in named if name in known for key in known[name].keys}
    return keys | set(map(column_name, table.options.get("keys") or ()))


def has_form(table: Table) -> bool:
    table = table.drop(*_keys(table))
    return "family" in table or bool(_stated_shapes(table))


def wide_shape(table: Table, form: str, pattern: str, model: str | None = None) -> list[Shape]:
    """The columns whose names match, if any. The pattern's group is the level or draw."""
    found = {name: match[1] for name in table.written if (match := re.fullmatch(pattern, name))}
    shape = Shape(form, tuple(found), labels=tuple(found.values()), model=model, optional=True)
    return [shape] if found else []


def _lowercase(names: pl.Series) -> pl.Series:
    lower = as_text(names).str.to_lowercase()
    return lower.set(lower.is_in(BLANKS), None)


def _stated_shapes(table: Table) -> list[Shape]:
    shapes = [shape for shape in _SHAPES if table.has(*_needs(shape))]
    if table.has("mean", "sd"):
        shapes.append(Shape("normal", ("mean", "sd")))
    if "probability" in table and not any("probability" in shape.columns for shape in shapes):
        shapes.append(Shape("event", ("probability",)))
    if table.has(*ENDS) and "probability" not in table:
        shapes.append(Shape("interval", ENDS))
    shapes += wide_shape(table, "quantiles", _WIDE["quantiles"])
    # A lone s1 or s2 is as likely to be a note or a variance.
    shapes += [s for s in wide_shape(table, "samples", _WIDE["samples"]) if len(s.columns) > 1]
    return shapes or _percentiles(table)


def _percentiles(table: Table) -> list[Shape]:
    """P5, P50, P95 or 5%, 50%, 95%. Columns such as p1, p2, p3 never reach the median."""
    matches = filter(None, (re.fullmatch(_PERCENTILE, name) for name in table.written))
    levels = {match[0]: float(match[1] or match[2]) / 100 for match in matches}
    if "family" in table or len(levels) < 2 or max(levels.values()) < 0.5:
        return []
    return [Shape("quantiles", (*levels,), labels=(*map(repr, levels.values()),), optional=True)]


def _needs(shape: Shape) -> list[str]:
    return [name for name in (shape.label, *shape.columns) if name]


def _shapes(table: Table, keys: set[str]) -> list[Shape]:
    """Where the columns allow several forms, a row has those whose cells it fills."""
    shapes = _stated_shapes(table)
    if "family" in table:
        unnamed = pl.col("family").is_null()
        needed = table["family"].has_nulls()
        shapes = [
            replace(shape, when=unnamed & _filled(table, shape))
            if shape.form == "normal"
            else replace(shape, when=_filled(table, shape))
            for shape in shapes
            if needed or shape.form != "normal"
        ]
        shapes += _families(table, keys)
        covered = ~unnamed
    elif len(shapes) > 1 or (shapes and shapes[0].labels):
        shapes = [replace(shape, when=_filled(table, shape)) for shape in shapes]
        covered = pl.lit(False)
    elif shapes:
        return shapes
    else:
        raise _formless(table)
    whens = [shape.when for shape in shapes if shape.when is not None]
    empty = ~table.frame.select(pl.any_horizontal(covered, *whens).fill_null(False)).to_series()
    table.flag(empty.to_numpy(), None, "the row holds no forecast", "Fill it in, or remove it")
    return shapes


def _filled(table: Table, shape: Shape) -> pl.Expr:
    """A column that forms share, such as `value`, does not say which of them a row has."""
    own = [name for name in _needs(shape) if name not in ("value", "probability")]
    return pl.any_horizontal(
        pl.col(name).is_not_null() & ~pl.col(name).is_in(["", "NA"])
        if table[name].dtype == pl.String
        else pl.col(name).is_not_null()
        for name in own or shape.columns
    )


def _families(table: Table, keys: set[str]) -> Iterator[Shape]:
    known = {
        name: tuple(f"{name}_{each}" if each in keys else each for each in form.parameters)
        for name, form in FAMILIES.items()
        if name != "event"
    }
    for name in table["family"].unique().drop_nulls().sort():
        own = (table["family"] == name).fill_null(False).to_numpy()
        if name not in known:
            table.flag(own, "family", "there is no such family", choices(name, known))
        elif lacking := [parameter for parameter in known[name] if parameter not in table]:
            rule = f"the {name} family needs the columns {listing(known[name])}"
            table.flag(own, "family", rule, f"Add {lacking[0]}, or give --map {lacking[0]}=COLUMN")
        else:
            label = "#component" if name == "mixnorm" else None
            yield Shape(name, known[name], label, when=pl.col("family") == name)


def _components(table: Table) -> Table:
    """A row for each component of a mixture, from lists or from numbers with spaces between."""
    lists = {
        name: table[name].cast(pl.List(pl.Float64), strict=False)
        if table[name].dtype in (pl.List, pl.Array)
        else text(table[name]).str.extract_all(r"[^\s;\[\]]*[^\s;,\[\]]")
        for name in _MIXTURE
    }
    sizes = np.array([column.list.len().fill_null(0) for column in lists.values()])
    mixture = (table["family"] == "mixnorm").fill_null(False).to_numpy()
    uneven = mixture & ((sizes != sizes[0]).any(axis=0) | (sizes[0] == 0))
    rule = "a mixture needs as many sds and weights as means, and at least one"
    table.flag(uneven, "means", rule, "List them with spaces between")
    counts = np.where(uneven, 0, np.where(mixture, sizes[0], 1))
    rows = np.repeat(np.arange(len(table)), counts)
    component = pl.Series(np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows])
    table = table.take(rows).put("#component", component)
    for name, column in lists.items():
        table = table.put(name, column.gather(rows).list.get(component, null_on_oob=True))
    return table


def _formless(table: Table) -> Refusal:
    for needs in [("mean", "sd"), *map(_needs, _SHAPES)]:
        lacking = [name for name in needs if name not in table]
        if len(lacking) == 1 and {*needs} - {*lacking, "value"}:
            present = listing(name for name in needs if name in table)
            rule = f"there is no {lacking[0]!r} column to go with {present}"
            return Refusal(rule, f"Add it, or name it with --map {lacking[0]}=COLUMN")
    return Refusal(f"the columns {listing(table.headers())} give no forecast", _FORM_HELP)
