"""Validated inputs, as ingest hands them to the store.

Moments are ticks of the target's clock. A `series` is the values of the target's key columns, in
the target's order, joined by KEY_SEPARATOR; it is "" where the target has no keys.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from prequent.core.arrays import Floats
from prequent.engine.settings import Target
from prequent.errors import Problem

KEY_SEPARATOR = "\x1f"

# A form with no numbers. It withdraws a model's earlier forecasts for a task, in every form.
RETRACTED = "retracted"

FORECAST_KEYS = pl.Schema(
    {
        "source": pl.UInt32,  # position in Delivery.sources
        "line": pl.UInt32,  # the forecast's first line
        "model": pl.String,
        "scenario": pl.String,  # "" for none
        "series": pl.String,
        "origin": pl.Int64,
        "time": pl.Int64,  # null for a one-off quantity
        "issued_at": pl.Int64,  # null where undated
    }
)

OUTCOME_ROWS = pl.Schema(
    {
        "source": pl.UInt32,
        "line": pl.UInt32,
        "series": pl.String,
        "time": pl.Int64,  # null for a one-off quantity
        "origin": pl.Int64,  # null unless the outcome holds for that round alone
        "horizon": pl.Int64,  # null unless the outcome holds for that horizon alone
        "as_of": pl.Int64,  # null where undated
        "value": pl.Float64,  # null for a category; NaN withdraws the outcome
        "category": pl.String,
        "lower": pl.Float64,  # null unless the outcome is only an interval, whose value is NaN
        "upper": pl.Float64,
    }
)


@dataclass(frozen=True)
class ForecastRecords:
    """One target's forecasts that share a form, labels and width, from any number of sources."""

    target: str
    form: str
    labels: tuple[str, ...]
    keys: pl.DataFrame
    numbers: Floats


@dataclass(frozen=True)
class OutcomeRecords:
    target: str
    rows: pl.DataFrame


@dataclass
class Source:
    """One file or frame. One that has problems, or is `already_stored`, gives no records.

    `digest` covers the content and whatever else decides how it is read, but not the name.
    `signature` stands for it while the file is untouched, so that the file need not be read.
    """

    name: str
    digest: str
    already_stored: bool = False
    problems: list[Problem] = field(default_factory=list)
    signature: str = ""


@dataclass
class Delivery:
    """All that one command brings. No source holds two records with one key.

    `targets` has every target that has records. `benchmarks` are the models that the layout says
    combine the others. `notes` are sentences for the user: what was assumed, and what was left out.
    Records that were handed over as they were read are not here.
    """

    sources: list[Source] = field(default_factory=list)
    targets: dict[str, Target] = field(default_factory=dict)
    forecasts: list[ForecastRecords] = field(default_factory=list)
    outcomes: list[OutcomeRecords] = field(default_factory=list)
    benchmarks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def allowed(values: Mapping[str, Any]) -> list[str]:
    """All that a hub's configuration lists for a task id or an output type id."""
    return [str(value) for part in ("required", "optional") for value in values.get(part) or ()]
