"""The layout of the first COVID-19 forecast hub, and of the scenario hubs that followed it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from prequent.engine.clock import DAY
from prequent.engine.records import RETRACTED
from prequent.ingest.columns import as_text, on_distinct
from prequent.ingest.layouts.hubverse import STANDARD_KEYS, output_types, with_model
from prequent.ingest.moments import read_moments
from prequent.ingest.rows import Rows, Shape
from prequent.ingest.spellings import Kind
from prequent.ingest.table import Table

_AHEAD = r"^-?\d+ (wk|day) ahead "
_STEPS = {"wk": "1w", "day": "1d", "": None}


def fits(table: Table) -> bool:
    dated = "forecast_date" in table or "model_projection_date" in table
    return dated and table.has("type", "target_end_date", "value")


def translate(table: Table) -> Iterator[Rows]:
    for name in ("target", "type", "value"):
        table.require(name)
    table = with_model(table).alias("time", "target_end_date").alias("scenario", "scenario_id")
    table = _with_origin(table.alias("origin", "model_projection_date"))
    retracted = pl.col("value") == "NULL" if table["value"].dtype == pl.String else pl.lit(False)
    retracted = retracted.fill_null(False)
    shapes = []
    for name, when in output_types(table, "type", ("quantile", "point", "sample")).items():
        label = None if name == "point" else name
        if label:
            table.require(label)
        shapes.append(
            Shape(f"{name}s" if label else name, ("value",), label, when=when & ~retracted)
        )
    if table["value"].dtype == pl.String:
        shapes.append(Shape(RETRACTED, (), when=retracted, spare=True))
    units = on_distinct(table["target"], lambda t: as_text(t).str.extract(_AHEAD).fill_null(""))
    table = table.put("target", on_distinct(table["target"], _without_horizon))
    keys = tuple(key for key in STANDARD_KEYS if key in table)
    for unit in units.unique().sort():
        declared = {"grace": "0"} | ({"step": step} if (step := _STEPS[unit]) else {})
        yield Rows(table.keep(units == unit), shapes, keys=keys, declared=declared)


def _without_horizon(targets: pl.Series) -> pl.Series:
    """Deaths were forecast both by the week and by the day, and those are two targets."""
    return as_text(targets).str.replace(r"^-?\d+ day ahead ", "daily ").str.replace(_AHEAD, "")


def _with_origin(table: Table) -> Table:
    """Teams dated their forecasts on different days, and each round closed on a Monday."""
    if "forecast_date" not in table:
        return table
    table = table.alias("issued_at", "forecast_date")
    if "origin" in table:
        return table
    issued = read_moments(table, ["forecast_date"])["forecast_date"]
    days = pl.Series(np.where(issued.kind >= Kind.DATE, issued.start // DAY, 0)).cast(pl.Date)
    mondays = (
        days.dt.offset_by("6d").dt.truncate("1w").set(pl.Series(issued.kind < Kind.DATE), None)
    )
    return table.put("origin", mondays.gather(issued.codes), like="forecast_date")
