"""What a layout makes of a table: our own column names, and where the numbers are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from prequent.ingest.hub import HubTarget
from prequent.ingest.table import Table

# Columns that mean the same in every layout. None of them can be a key or a model.
IDENTITY = ("model", "target", "scenario", "origin", "time", "horizon", "issued_at", "as_of")

# Points of a distribution function. They are stored as a histogram.
CDF = "cdf"


@dataclass(frozen=True)
class Shape:
    """The cells that hold forecasts of one form, in the rows that `when` picks.

    A forecast is one of three things. It may be one row, with the form's parameters in `columns`.
    It may be several rows, told apart by the level, draw, category or threshold in the column
    `label`. Or it may be one row with a column for each of `labels`.

    Where a shape is `optional`, a blank is a forecast that was not made. A `spare` shape counts
    only for tasks that the shapes before it have not given in its form.
    """

    form: str
    columns: tuple[str, ...]
    label: str | None = None
    labels: tuple[str, ...] = ()
    when: pl.Expr | None = None
    model: str | None = None
    optional: bool = False
    spare: bool = False


@dataclass(frozen=True)
class Rows:
    """Forecasts in `shapes`, outcomes in the column `outcome`, or both.

    `declared` holds settings for all the targets, and `described` says more about some of them.
    With `future_only`, rows that are not after their origin are fitted values, and are left out.
    """

    table: Table
    shapes: Sequence[Shape] = ()
    outcome: str | None = None
    keys: tuple[str, ...] = ()
    declared: Mapping[str, object] = field(default_factory=dict)
    described: Mapping[str, HubTarget] = field(default_factory=dict)
    future_only: bool = False
    ranged: bool = False  # a row with no outcome may have an interval in `lower` and `upper`
