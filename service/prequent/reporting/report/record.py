"""The models' record, from scored forecasts."""

from collections.abc import Sequence

import polars as pl

from prequent.engine.settings import COMPOSITE
from prequent.reporting import calibration, leaderboard
from prequent.reporting.report.dossier import Record, with_series
from prequent.reporting.selection import Scope
from prequent.reporting.tally import pit_below

_WEAKEST_SERIES = 10
_LEAST_TASKS = 5
_MOST_HORIZONS = 60
_MOST_ERRORS = 20_000
_UNJUDGED = "too little data: none of its forecasts has met an outcome"
_FIGURES = ("wis", "crps", "brier", "relative_skill", "participation", "coverage_50", "coverage_95")


def record(scored: pl.DataFrame | None, models: pl.DataFrame, scope: Scope) -> Record:
    """`models` has a row for each model to show, with its role and weight."""
    kept = scored.filter(~pl.col("apart")) if scored is not None else pl.DataFrame()
    shown = kept.filter(pl.col("model").is_in(models["model"].implode())) if len(kept) else kept
    if shown.is_empty():
        blank = {name: pl.lit(None, pl.Float64) for name in _FIGURES}
        board = models.with_columns(n=0, verdict=pl.lit(_UNJUDGED), **blank)
        return Record(board.sort("weight", "model", descending=[True, False], nulls_last=True))
    verdicts = calibration.calibration(shown, ["model"]).select("model", "verdict")
    scores = leaderboard.leaderboard(kept, [], None).select("model", "n", *_FIGURES)
    board = (
        models.join(scores, "model", "left")
        .join(verdicts, "model", "left")
        .with_columns(pl.col("n").fill_null(0), pl.col("verdict").fill_null(_UNJUDGED))
        .sort("relative_skill", "model", nulls_last=True)
    )
    weakness, measure = _weakness(kept, scope.keys)
    # An event has only two outcomes, so its reliability curve says more than its PIT.
    ranked = bool(shown["pit_low"].count()) and (
        scope.target.categorical or not shown["brier"].count()
    )
    return Record(
        board,
        pit=calibration.pit_histogram(shown, ["model"]) if ranked else pl.DataFrame(),
        coverage=calibration.coverage_curve(shown, ["model"]) if ranked else pl.DataFrame(),
        errors=pl.DataFrame() if shown["brier"].count() else _errors(shown),
        weakness=weakness.join(models, "model", "semi", maintain_order="left"),
        weakness_measure=measure,
    )


def _errors(scored: pl.DataFrame) -> pl.DataFrame:
    z = pl.col("z")
    rounds = (
        scored.select("model", "origin", z)
        .filter(z.is_finite())
        .group_by("model", "origin")
        .agg(median=z.median(), low=z.quantile(0.1, "linear"), high=z.quantile(0.9, "linear"))
    )
    return rounds.sort("origin", "model").tail(_MOST_ERRORS)


def _weakness(scored: pl.DataFrame, keys: Sequence[str]) -> tuple[pl.DataFrame, str]:
    """Each model's worst series, by horizon, as a ratio of what it lost to what is usual."""
    columns = ("model", "task", "series_number", "horizon")
    rival = pl.col("model") != COMPOSITE
    if scored.filter(rival)["model_number"].n_unique() > 1:
        measure = "Its score against the average model's on the same tasks"
        usual = pl.col("loss").filter(rival).mean().over("task")
        rows = scored.select(*columns, own="loss", usual=usual)
    else:
        measure = "How often its 80% intervals missed, against how often they should"
        rows = scored.select(*columns, own=1 - pit_below(0.9) + pit_below(0.1), usual=0.2)
    ratio = pl.col("own") / pl.col("usual")
    overall = (pl.sum("own") / pl.sum("usual")).over("model", "series_number")
    # A series with a task or two would be the weakest by chance.
    tasks = pl.sum("n").over("model", "series_number")
    cells = (
        rows.filter(pl.col("own").is_finite(), pl.col("usual").is_finite())
        .group_by("model", "series_number", pl.col("horizon").fill_null(0))
        .agg(pl.sum("own", "usual"), n=pl.len())
        .filter(pl.col("usual") > 0, pl.col("horizon").rank("dense") <= _MOST_HORIZONS)
        .with_columns(ratio=ratio, overall=overall.round(9))
        .filter(tasks >= pl.min_horizontal(_LEAST_TASKS, tasks.max()))
        .sort(
            "model", "overall", "series_number", "horizon", descending=[False, True, False, False]
        )
        .filter(pl.col("series_number").rle_id().over("model") < _WEAKEST_SERIES)
    )
    names = with_series(scored.select("series_number", *keys).unique("series_number"), keys)
    named = cells.join(names, "series_number", maintain_order="left")
    return named.select("model", "series", "horizon", "n", "ratio"), measure
