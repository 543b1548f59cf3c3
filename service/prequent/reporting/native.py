"""Stored inputs as native tables, which ingest back to the same results."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from prequent.core.arrays import in_runs
from prequent.core.distribution import Form, Precedence
from prequent.core.stack import by_form
from prequent.engine import deadlines, knowledge
from prequent.engine.clock import EARLIEST, Clock
from prequent.engine.inputs import Inputs
from prequent.engine.records import RETRACTED
from prequent.reporting.selection import Scope, column_of

_VERSION = [*deadlines.FORECAST_KEY, "precedence"]
_VALUES_PER_TABLE, _VALUES_PER_KEY = 4_000_000, 8
# For what was stored before there was any origin: the earliest tick that ingest can read.
_BEFORE_ALL = -2 * (10**15 - 1)


def forecast_tables(inputs: Inputs) -> Iterator[pl.DataFrame]:
    """Every version that was not retracted, dated as it was judged. A table has one form."""
    issued = pl.col("issued")
    versions = (
        deadlines.judged(inputs)
        .filter(pl.col("form") != RETRACTED, pl.col("late") | pl.col("stands").any().over(_VERSION))
        .with_columns(_whole(pl.when(issued != EARLIEST).then(issued), inputs.target.clock))
        .sort("stands", "delivery", "block", "row")
        .unique([*_VERSION, "issued"], keep="last", maintain_order=True)
        .select(*deadlines.FORECAST_KEY, "issued", "block", "row", "width")
        .sort("block", "row")
    )
    sizes = versions["width"].to_numpy() + float(_VALUES_PER_KEY)
    for run in in_runs(np.arange(len(versions)), sizes, _VALUES_PER_TABLE):
        part = versions[run[0] : run[-1] + 1]
        scope = Scope(inputs.target)
        named = scope.named_versions(part.with_columns(inputs.horizons(part)))
        keys = named.select(
            pl.col("target"),
            *_keys(scope),
            pl.col("origin", "time"),
            pl.col("model", "scenario").cast(pl.String).replace("", None),
            issued_at=_precisely(part["issued"], inputs.target.clock),
        )
        for rows, form in by_form(inputs.load(part["block"].to_numpy(), part["row"].to_numpy())):
            numbers = _columns(form, inputs.target.keys)
            yield _filled(keys[np.repeat(rows, len(numbers) // len(rows))].hstack(numbers))


def _keys(scope: Scope) -> list[pl.Expr]:
    return [pl.col(column_of(key)).alias(key) for key in scope.target.keys]


def _columns(form: Form, keys: tuple[str, ...]) -> pl.DataFrame:
    """The same number of rows for each forecast."""
    numbers, count = form.numbers, len(form)
    if form.labels and form.numeric and "quantile" in keys:
        return pl.DataFrame(numbers, [f"q{level}" for level in form.labels], orient="row")
    if form.labels:
        label, value = ("quantile", "value") if form.numeric else ("category", "probability")
        labels = pl.Series(form.labels)[np.tile(np.arange(len(form.labels)), count)]
        return pl.DataFrame({label: labels, value: numbers.ravel()})
    names = {
        Precedence.SAMPLES: ("value", "sample"),
        Precedence.HISTOGRAM: ("lower", "upper", "probability"),
    }.get(form.precedence, form.parameters)
    names = tuple(f"{form.name}_{name}" if name in keys else name for name in names)
    parts = dict(zip(names, np.hsplit(numbers, len(names)), strict=True))
    if form.name == "mixnorm":
        return pl.DataFrame(parts).with_columns(family=pl.lit(form.name))
    table = pl.DataFrame({name: part.ravel() for name, part in parts.items()})
    if form.precedence is Precedence.FAMILY and form.numeric and "family" not in keys:
        return table.with_columns(family=pl.lit(form.name))
    return table.with_columns(pl.col("^sample$").cast(pl.Int64))


def outcome_table(inputs: Inputs) -> pl.DataFrame:
    """Every release. An undated first one stays undated, so that the target's delay still rules."""
    clock, value = inputs.target.clock, pl.col("value")
    assumed = pl.col("as_usual") & pl.col("first")
    rows = (
        knowledge.releases(inputs)
        .with_columns(_whole(pl.when(~assumed).then("as_of"), clock))
        .filter(knowledge.ends("outcome", "as_of"))
    )
    scope = Scope(inputs.target)
    named = scope.named_versions(rows.with_columns(origin=pl.lit(0, pl.Int64)))
    stated = pl.col("category").cast(pl.String) if inputs.target.categorical else value
    figures = named.select(
        pl.col("time", "lower", "upper"),
        horizon=rows["horizon"],
        origin=clock.exactly(rows["origin"]),
        as_of=_precisely(rows["as_of"], clock),
        withdrawn=pl.when(value.is_nan() & pl.col("lower").is_null()).then(True),
        value=pl.when(value.is_not_nan()).then(stated),
    )
    return _filled(named.select("target", *_keys(scope))).hstack(_filled(figures, "value"))


def _whole(ticks: pl.Expr, clock: Clock) -> pl.Expr:
    """An integer clock cannot write "just after n", but no origin can tell it from n + 1."""
    return (ticks + ticks % 2).clip(_BEFORE_ALL) if clock.kind == "integer" else ticks


def _precisely(ticks: pl.Series, clock: Clock) -> pl.Series:
    return (clock if clock.kind == "integer" else Clock("timestamp")).show(ticks)


def _filled(table: pl.DataFrame, *kept: str) -> pl.DataFrame:
    return table.select(column.name for column in table if column.count() or column.name in kept)
