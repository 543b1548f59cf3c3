"""Envelopes and their track record as tables."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.envelope import Envelope
from prequent.reporting.wording import counted

COLUMNS = ("target", "origin", "time", "horizon", "quantile", "lower", "upper", "members")
RECORD_COLUMNS = ("target", "envelope", "nominal", "n", "outside", "below", "above", "width")

_BRIEF_LEVELS = (0.05, 0.5, 0.95)
_MOST_BRIEF = 5


def spread_out(rows: pl.DataFrame, labels: pl.Series, low: Floats, high: Floats) -> pl.DataFrame:
    """Each of `rows` once for every label, with its bounds. NaN stands for no bounds."""
    long = rows[np.repeat(np.arange(len(rows)), len(labels))]
    figures = pl.DataFrame({"lower": low.ravel(), "upper": high.ravel()}).fill_nan(None)
    return long.hstack([labels[np.tile(np.arange(len(labels)), len(rows))], *figures])


def side_by_side(frame: pl.DataFrame) -> pl.DataFrame:
    """A column of ranges for each of a few levels."""
    numeric = frame.drop_nulls("quantile")
    levels = numeric["quantile"].unique().sort().to_list()
    if not levels:
        return frame
    if len(levels) > _MOST_BRIEF:
        levels = [min(levels, key=lambda level: abs(level - near)) for near in _BRIEF_LEVELS]
    shown = numeric.filter(pl.col("quantile").is_in(levels))
    index = [name for name in frame.columns if name not in ("quantile", "lower", "upper")]
    low, high = (_rounded(pl.col(name)) for name in ("lower", "upper"))
    wide = shown.with_columns(
        pl.col("quantile").replace_strict({level: f"{100 * level:g}%" for level in levels}),
        range=pl.when(low == high).then(low).otherwise(pl.format("{} to {}", low, high)),
    ).pivot("quantile", index=index, values="range")
    rest = frame.filter(pl.col("quantile").is_null()).drop("quantile")
    return pl.concat([wide, rest], how="diagonal").drop("horizon", strict=False)


def _rounded(value: pl.Expr) -> pl.Expr:
    short = pl.when(value.abs() < 1000).then(value.round_sig_figs(4)).otherwise(value.round())
    text = short.cast(pl.String).str.strip_suffix(".0")
    grouped = text.str.reverse().str.replace_all(r"(\d{3})\B", "$1,").str.reverse()
    return pl.when(short.abs().is_between(1000, 1e12)).then(grouped).otherwise(text)


def notes(frame: pl.DataFrame, *, points: int) -> list[str]:
    found = []
    if frame["lower"].is_null().any():
        found.append("Bounds are empty where the record has ruled out every member.")
    if frame["lower"].eq(-np.inf).any() or frame["upper"].eq(np.inf).any():
        found.append(
            "A side is infinite where a forecast states nothing that far out. "
            "If the target has bounds, give them: prequent targets set NAME --lower 0."
        )
    if points:
        found.append(
            f"Predictive uncertainty is missing from {counted(points, 'point forecast')}, "
            "so the bounds are too narrow. Assume some: prequent targets set NAME --spread 25%."
        )
    return found


def verdicts(
    tasks: pl.DataFrame, envelope: Envelope, outcomes: tuple[Floats, Floats], nominal: Floats
) -> pl.DataFrame:
    """Sets each task's outcome, which lies between two values, against each central band.

    A band runs from the least lower quantile to the greatest upper one, and includes its ends.
    """
    low, high = envelope.quantile_bounds(np.concatenate([1 - nominal, 1 + nominal]).round(12) / 2)
    low, high = low[:, : len(nominal)], high[:, len(nominal) :]
    least, most = (np.repeat(values, len(nominal)) for values in outcomes)
    lower, upper = pl.col("lower"), pl.col("upper")
    return (
        spread_out(tasks, pl.Series("nominal", nominal), low, high)
        .with_columns(least=least, most=most)
        .with_columns(
            below=pl.col("most") < lower,
            above=pl.col("least") > upper,
            inside=(pl.col("least") >= lower) & (pl.col("most") <= upper),
            width=upper - lower,
        )
        .drop("lower", "upper", "least", "most")
    )


def record(judged: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Shares of the rows of `verdicts`. An interval that straddles a band's end is `undecided`."""
    group = ["target", *by, "envelope", "nominal"]
    outside, width = pl.col("below") | pl.col("above"), pl.col("width")
    return (
        judged.group_by(group)
        .agg(
            n=pl.len().cast(pl.Int64),
            outside=outside.mean(),
            below=pl.mean("below"),
            above=pl.mean("above"),
            undecided=(~outside & ~pl.col("inside")).mean(),
            width=width.filter(width.is_finite()).mean(),
            median_width=width.median(),
            unbounded=width.is_infinite().mean(),
            members=pl.mean("members"),
        )
        .with_columns(pl.col("median_width").fill_nan(np.inf))
        .sort("target", *by, "nominal", "envelope")
    )


def brief_record(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop(name for name in ("undecided", "unbounded") if not frame[name].sum())
