"""Forecasts and their audit as tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.interval import Interval
from prequent.core.stack import Stack, by_form
from prequent.engine.issued import Issued
from prequent.engine.methods.adaptive import uncorrected
from prequent.engine.results import AUDIT_PARTS, Heading
from prequent.reporting.selection import Scope

COLUMNS = ("target", "origin", "time", "horizon", "model", "quantile", "value")
AUDIT_COLUMNS = ("target", "origin", "time", "mean", "variance", *AUDIT_PARTS, "adjustment")

_ENDS = ("lower", "upper")
_BRIEF_LEVELS = 7
_PREFERRED_LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)


def tasks_of(headings: Sequence[Heading], series: Sequence[str], scope: Scope) -> pl.DataFrame:
    """The selected tasks of those rounds. `row` is a task's position among all of theirs,
    and `tick` is its origin."""
    columns = {
        name: np.concatenate([np.empty(0, np.int64), *(getattr(each, name) for each in headings)])
        for name in ("series", "time", "horizon")
    }
    origins = np.array([each.origin for each in headings], np.int64)
    columns["origin"] = columns["tick"] = np.repeat(
        origins, [len(each.series) for each in headings]
    )
    rows = pl.DataFrame(columns).rename({"series": "series_number"}).with_row_index("row")
    return scope.named(rows, series).with_columns(pl.col("row").cast(pl.Int64))


def values(rows: pl.DataFrame, forecasts: Stack, levels: Floats) -> pl.DataFrame:
    """Each of `rows` once for every quantile of its forecast, or for every category."""
    pieces = []
    for own, form in by_form(forecasts):
        if isinstance(form, Interval):
            pieces.append(
                pl.DataFrame({"row": own} | dict(zip(_ENDS, form.numbers.T, strict=True)))
            )
            continue
        if form.numeric:
            numbers = form.quantile(levels)
            columns = [pl.Series("quantile", np.tile(levels, len(own)))]
        else:
            numbers = form.numbers
            labels = pl.Series("category", form.labels, pl.String)
            columns = [labels[np.tile(np.arange(len(labels)), len(own))]] if len(labels) else []
        columns.append(pl.Series("value" if form.numeric else "probability", numbers.ravel()))
        pieces.append(pl.DataFrame([pl.Series("row", np.repeat(own, numbers.shape[1])), *columns]))
    if not pieces:
        return rows.clear()
    long = pl.concat(pieces, how="diagonal")
    long = long.sort("row", maintain_order=True) if len(pieces) > 1 else long
    return rows[long["row"]].hstack(long.drop("row"))


def side_by_side(frame: pl.DataFrame) -> pl.DataFrame:
    """A column for each of a few levels, and only the likeliest category of each forecast."""
    task = [c for c in frame.columns if c not in ("quantile", "value", "category", "probability")]
    pieces = []
    if "lower" in frame.columns:
        pieces.append(frame.select(task).drop_nulls("lower"))
    if "probability" in frame.columns:
        chances = frame.drop_nulls("probability").drop("quantile", "value")
        pieces.append(chances.filter(pl.col("probability") == pl.max("probability").over(task)))
    numeric = frame.drop_nulls("quantile")
    levels = numeric["quantile"].unique().sort().to_list()
    if len(levels) > _BRIEF_LEVELS:
        levels = [min(levels, key=lambda level: abs(level - near)) for near in _PREFERRED_LEVELS]
    if levels:
        shown = numeric.filter(pl.col("quantile").is_in(levels)).with_columns(
            pl.col("quantile").replace_strict({level: f"{100 * level:g}%" for level in levels})
        )
        pieces.insert(0, shown.pivot("quantile", index=task, values="value"))
    return pl.concat(pieces, how="diagonal").drop("horizon") if pieces else frame


def audit(tasks: pl.DataFrame, issued: Issued) -> pl.DataFrame:
    """Adds the composite's moments to `tasks`, and its variance's four parts and their shares."""
    parts = {name: issued.per_task[name] for name in AUDIT_PARTS}
    variance = issued.composite.variance()
    # What recalibration did: how far it moved the median, and its factor on the 90% interval.
    levels = np.array([0.05, 0.5, 0.95])
    after, before = issued.composite.quantile(levels).T, uncorrected(issued).quantile(levels).T
    with np.errstate(divide="ignore", invalid="ignore"):
        added = {
            "adjustment": variance - sum(parts.values()),
            "shift": after[1] - before[1],
            "stretch": (after[2] - after[0]) / (before[2] - before[0]),
        }
    figures = {"mean": issued.composite.mean(), "variance": variance, **parts}
    table = tasks.hstack(pl.DataFrame(figures | added))
    shares = (pl.col(*AUDIT_PARTS, "adjustment") / pl.col("variance")).name.suffix("_share")
    return table.with_columns(shares).fill_nan(None)


def audit_shares(frame: pl.DataFrame) -> pl.DataFrame:
    """The standard deviation, and each part that is not nil as a percentage of the variance."""
    if frame.is_empty():
        return frame
    variance = pl.col("variance")
    shares = frame.select(
        *frame.columns[: frame.columns.index("time") + 1],
        "mean",
        variance.sqrt().alias("sd"),
        (pl.col(*AUDIT_PARTS, "adjustment") * 100 / variance)
        .round(1)
        .replace(0.0, 0.0)  # also turns -0 into 0
        .fill_nan(None)
        .name.suffix("_%"),
        "shift",
        "stretch",
    )
    idle = (pl.col("shift").abs() <= 1e-3 * pl.col("sd")) & ((pl.col("stretch") - 1).abs() < 1e-3)
    if shares.select(idle.all()).item():
        shares = shares.drop("shift", "stretch")
    return shares if frame["between_scenarios"].sum() else shares.drop("between_scenarios_%")
