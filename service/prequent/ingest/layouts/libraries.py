"""What forecasting libraries write."""

import re
from collections.abc import Iterator

import polars as pl

from prequent.ingest.findings import Refusal
from prequent.ingest.layouts.native import has_form, series_key, standard, wide_shape
from prequent.ingest.layouts.wide import model_columns, model_shape
from prequent.ingest.rows import IDENTITY, Rows, Shape
from prequent.ingest.table import Table

PROPHET_WIDTH = 0.8

_LEVEL = r"(0?\.\d+|[01]\.0)"
_BOUND = re.compile(r"(.+)-(lo|hi|q)-(\d+(?:\.\d+)?)")
_COMPONENT = re.compile(r"(.+)_(?:s\d+|q\d\.\d+)")


def _with_cutoff(table: Table, shapes: list[Shape], *, future_only: bool = False) -> Rows:
    """In cross-validation, a model has seen the outcome at its cutoff."""
    return Rows(
        table,
        shapes,
        outcome="outcome" if "outcome" in table else None,
        keys=series_key(table),
        declared={"delay": "0"} if "cutoff" in table else {},
        future_only=future_only,
    )


def _nixtla_names(table: Table) -> Table:
    table = standard(table).alias("series", "unique_id").alias("origin", "cutoff")
    return table.alias("outcome", "y").default("target", "y")


def is_statsforecast(table: Table) -> bool:
    bounded = any(map(_BOUND.fullmatch, table.written))
    return bounded or (table.has("unique_id", "ds") and not has_form(table))


def statsforecast(table: Table) -> Iterator[Rows]:
    table = _nixtla_names(table).alias("sample", "sample_id")
    levels: dict[str, dict[str, str]] = {}
    for name in table.written:
        if match := _BOUND.fullmatch(name):
            size = float(match[3])
            level = {"lo": (100 - size) / 200, "hi": (100 + size) / 200, "q": size / 100}[match[2]]
            levels.setdefault(match[1], {})[name] = repr(level)
    shapes = []
    chosen = model_columns(table)
    for model, columns in levels.items():
        if model in chosen or any(name in chosen for name in columns):
            written = table.written[next(iter(columns))].rsplit("-", 2)[0]
            labels = tuple(columns.values())
            shapes.append(
                Shape("quantiles", (*columns,), labels=labels, model=written, optional=True)
            )
    form = table.options.get("form") or "point"
    shapes += [model_shape(table, name, form) for name in chosen if not _BOUND.fullmatch(name)]
    yield _with_cutoff(table, shapes)


def is_prophet(table: Table) -> bool:
    return "yhat" in table


def prophet(table: Table) -> Iterator[Rows]:
    table.require("yhat")
    table = _nixtla_names(table).default("model", "prophet")
    shapes = [Shape("point", ("yhat",))]
    if table.has("yhat_lower", "yhat_upper"):
        width = table.options.get("interval_width")
        if not width:
            table.note(
                f"Prophet does not write the width of its intervals, so it is taken to be the "
                f"default, {PROPHET_WIDTH}. Give any other with --interval-width."
            )
        tail = (1 - (width or PROPHET_WIDTH)) / 2
        labels = (repr(tail), repr(1 - tail))
        shapes.append(Shape("quantiles", ("yhat_lower", "yhat_upper"), labels=labels))
    yield _with_cutoff(table, shapes, future_only=True)


def _levels_and_point(table: Table, point: str) -> Rows:
    shapes = wide_shape(table, "quantiles", _LEVEL)
    if point in table or not shapes:
        table.require(point)
        shapes.append(Shape("point", (point,), optional=True))
    return _with_cutoff(standard(table).alias("origin", "cutoff"), shapes)


def _has_levels(table: Table) -> bool:
    return any(re.fullmatch(_LEVEL, name) for name in table.written)


def is_chronos(table: Table) -> bool:
    return "predictions" in table and ("target_name" in table or _has_levels(table))


def chronos(table: Table) -> Iterator[Rows]:
    table = table.alias("target", "target_name").alias("series", "item_id", "id")
    yield _levels_and_point(table.default("model", "chronos"), "predictions")


def is_autogluon(table: Table) -> bool:
    return _has_levels(table)


def autogluon(table: Table) -> Iterator[Rows]:
    table = table.alias("series", "item_id").default("model", "autogluon")
    yield _levels_and_point(table.default("target", "target"), "mean")


def is_darts(table: Table) -> bool:
    return sum(bool(_COMPONENT.fullmatch(name)) for name in table.written) > 1 and not has_form(
        table
    )


def darts(table: Table) -> Iterator[Rows]:
    """A component is a target or, where --target covers several of them, a series."""
    components = {
        match[1]: written.rpartition("_")[0]
        for name, written in table.written.items()
        if (match := _COMPONENT.fullmatch(name))
    }
    if not components:
        raise Refusal("no column is named like sales_s0 or sales_q0.050", "Choose another layout")
    table = standard(table).default("model", "darts")
    first = next(iter(table.written))
    if first not in (*IDENTITY, "series") and not _COMPONENT.fullmatch(first):
        table = table.alias("time", first)
    for component, written in components.items():
        own = table
        if "target" not in table or len(components) > 1:
            own = table.put("series" if "target" in table else "target", pl.lit(written))
        shapes = wide_shape(own, "samples", re.escape(component) + r"_s(\d+)")
        shapes += wide_shape(own, "quantiles", re.escape(component) + r"_q(\d\.\d+)")
        yield Rows(own, shapes, keys=series_key(own))
