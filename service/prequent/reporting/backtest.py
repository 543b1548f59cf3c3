"""A backtest's table and chart: each method against a baseline, on the tasks that they share."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import stdtrit

from prequent.core.dependence import Rounds
from prequent.errors import PrequentError
from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.marks import keyed, label, layer, share, tips
from prequent.reporting.charts.palette import ACCENT, MUTED, WARM
from prequent.reporting.table import Table, stacked

_MEANS = ("crps", "wis", "brier", "ae_median", "coverage_50", "coverage_90", "coverage_95")
_FIGURES = ("n", "rounds", "score", *_MEANS, "baseline", "ratio", "difference", "lower", "upper")
COLUMNS = ("target", "method", "without", *_FIGURES)
NEEDED = ("target", "round", "task", "lag", "loss", *_MEANS)

_LEAST_ROUNDS = 5
_READING = (
    "The difference is the score less the baseline's, with a 95% interval: below 0 is better. "
    "Without a member, a difference above 0 is what that member contributes."
)


def compared(
    rows: pl.DataFrame,
    against: pl.DataFrame,
    by: Sequence[str],
    method: str,
    without: str | None,
    baseline: str,
) -> pl.DataFrame:
    """A row for each group. `rows` and `against` are scored forecasts, at most one per task."""
    if rows.is_empty() or against.is_empty():
        return pl.DataFrame()
    pairs = rows.join(against.select("task", theirs="loss"), "task").drop_nulls(["loss", "theirs"])
    if pairs.is_empty():
        return pl.DataFrame()
    group = ["target", *by]
    means = pairs.group_by(group).agg(
        pl.col(*_MEANS, "theirs").mean(),
        n=pl.len().cast(pl.Int64),
        rounds=pl.col("round").n_unique().cast(pl.Int64),
        score=pl.mean("loss"),
    )
    difference = pl.col("score") - pl.col("theirs")
    margin = pl.lit(_margins(pairs, group))
    figures = means.sort(group).with_columns(
        method=pl.lit(method),
        without=pl.lit(without, pl.String),
        baseline=pl.lit(baseline),
        ratio=pl.when(pl.col("theirs") > 0).then(pl.col("score") / pl.col("theirs")),
        difference=difference,
        lower=difference - margin,
        upper=difference + margin,
    )
    return figures.select("target", "method", "without", *by, *_FIGURES)


def _margins(pairs: pl.DataFrame, group: Sequence[str]) -> pl.Series:
    """Half the width of each group's 95% interval for the mean difference, in sorted order.

    The tasks of a round are summed, since they move together. So do neighbouring rounds: those
    whose outcomes were pending at once, and at least the square root of their number, because a
    method's luck lasts as long as its memory.
    """
    gap = (pl.col("loss") - pl.col("theirs")).sum()
    rows = pairs.group_by(*group, "round").agg(pl.max("lag"), gap=gap, size=pl.len().cast(float))
    rows = rows.sort(*group, "round")
    counts = rows.group_by(group, maintain_order=True).len()["len"].cast(pl.Int64).to_numpy()
    reach = np.maximum(rows["lag"].to_numpy(), np.repeat(np.sqrt(counts).astype(np.int64), counts))
    rounds = Rounds(np.cumsum(counts) - counts, reach)
    gaps, sizes = (rows[name].to_numpy()[:, None] for name in ("gap", "size"))
    error = np.sqrt(rounds.variance(gaps, sizes)) / rounds.total(sizes)
    freedom = np.clip(1.5 * (counts - 1) / rounds.reach, 1, np.maximum(counts - 1, 1))
    margins = np.where(counts < _LEAST_ROUNDS, np.nan, stdtrit(freedom, 0.975) * error[:, 0])
    return pl.Series(margins).fill_nan(None)


def table(frames: Sequence[pl.DataFrame], notes: Sequence[str]) -> Table:
    frame = stacked(frames, COLUMNS)
    return Table(frame, notes=[*notes, *([_READING] if len(frame) else [])], brief=_brief)


def _brief(frame: pl.DataFrame) -> pl.DataFrame:
    """The difference and its interval come early, to stay together in a narrow terminal."""
    labels = frame.columns[: frame.columns.index("n")]
    figures = ("score", "baseline", "difference", "lower", "upper", "coverage_95", "ratio")
    return frame.select(*labels, *figures, "coverage_50", "n")


def chart(frame: pl.DataFrame) -> Chart:
    """Each row's difference as a share of its baseline's score, so that targets share an axis."""
    if frame.is_empty():
        raise PrequentError("There is nothing to chart: no forecast has met an outcome.")
    varying = [n for n in frame.columns[: frame.columns.index("n")] if frame[n].n_unique() > 1]
    groups = [name for name in varying if name not in ("method", "without")]
    name = pl.coalesce("without " + pl.col("without"), "method")
    theirs = pl.col("score") - pl.col("difference")
    drawn = frame.filter(theirs > 0).with_columns(
        (pl.col("difference", "lower", "upper") / theirs).name.prefix("_"),
        _name=pl.concat_str(name, *groups, separator=", ", ignore_nulls=True),
        _against="against " + pl.col("baseline"),
    )
    against = drawn["_against"].unique(maintain_order=True)
    common: Spec = {
        "y": label("_name", labelLimit=260),
        "color": keyed("_against", dict(zip(against, (ACCENT, WARM, MUTED), strict=False))),
        "tooltip": tips("method", "without", numbers=["score", "difference", "lower", "upper"]),
    }
    axis = "change in score"
    layers = [
        layer("rule", {"color": MUTED}, x={"datum": 0}),
        layer(
            "rule", {"strokeWidth": 2}, x=share("_lower", axis), x2={"field": "_upper"}, **common
        ),
        layer("point", {"filled": True, "size": 70}, x=share("_difference", axis), **common),
    ]
    reading = "Left of the line is better than the baseline. Bars are 95% intervals."
    return Chart("Backtest", reading, {"layer": layers, "height": 22 * len(drawn)}, {"rows": drawn})
