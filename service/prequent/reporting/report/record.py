"""The models' record, from scored forecasts."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from prequent.engine.results import COMPOSITE_NUMBER
from prequent.engine.settings import COMPOSITE
from prequent.reporting import calibration, leaderboard
from prequent.reporting.report.dossier import Record, with_series
from prequent.reporting.selection import Scope
from prequent.reporting.tally import Chunks, Sums, columns_of, pit_below, whole
from prequent.reporting.verdict import UNJUDGED

_WEAKEST_SERIES = 10
_LEAST_TASKS = 5
_MOST_HORIZONS = 60
_MOST_ERRORS = 20_000
_FIGURES = ("wis", "crps", "brier", "relative_skill", "participation", "coverage_50", "coverage_95")


def record(scored: Chunks, verdicts: pl.DataFrame, models: pl.DataFrame, scope: Scope) -> Record:
    """`scored` has every model's rows, less those set apart. `models` has a row for each model to
    show, with its role and weight, and `verdicts` for each of those that has met an outcome."""
    if verdicts.is_empty():
        blank = {name: pl.lit(None, pl.Float64) for name in _FIGURES}
        board = models.with_columns(n=0, verdict=pl.lit(UNJUDGED), **blank)
        return Record(board.sort("weight", "model", descending=[True, False], nulls_last=True))
    shown = of_models(scored, models["model"].to_list())
    scores = _named(leaderboard.leaderboard(scored, [], None)).select("model", "n", *_FIGURES)
    board = (
        models.join(scores, "model", "left")
        .join(_named(verdicts).select("model", "verdict"), "model", "left")
        .with_columns(pl.col("n").fill_null(0), pl.col("verdict").fill_null(UNJUDGED))
        .sort("relative_skill", "model", nulls_last=True)
    )
    rivals = (scores["model"] != COMPOSITE).sum()
    weakness, measure = _weakness(scored, scope.keys, compared=rivals > 1)
    brier = bool(board["brier"].count())
    # An event has only two outcomes, so its reliability curve says more than its PIT.
    ranked = scope.target.categorical or not brier
    return Record(
        board,
        pit=_named(calibration.pit_histogram(shown, ["model"])) if ranked else pl.DataFrame(),
        coverage=_named(calibration.coverage_curve(shown, ["model"])) if ranked else pl.DataFrame(),
        errors=pl.DataFrame() if brier else _errors(shown, scope),
        weakness=weakness.filter(pl.col("model").is_in(models["model"].implode())),
        weakness_measure=measure,
    )


def of_models(scored: Chunks, models: Sequence[str]) -> Chunks:
    def chunks(columns: Collection[str]) -> Iterator[pl.DataFrame]:
        for rows in scored({*columns, "model"}):
            held = [model for model in rows["model"].unique() if model in models]
            yield rows.filter(pl.col("model").is_in(held))

    return chunks


def _named(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.selectors.enum().cast(pl.String))


def _errors(scored: Chunks, scope: Scope) -> pl.DataFrame:
    z, columns = pl.col("z"), ("model", "origin", "z")
    rounds = (
        whole(rows.select(columns).filter(z.is_finite()) for rows in scored(columns))
        .group_by("model", "origin")
        .agg(median=z.median(), low=z.quantile(0.1, "linear"), high=z.quantile(0.9, "linear"))
        .sort("origin", "model")
        .tail(_MOST_ERRORS)
    )
    return _named(rounds).with_columns(scope.target.clock.exactly(rounds["origin"]))


def _weakness(scored: Chunks, keys: Sequence[str], *, compared: bool) -> tuple[pl.DataFrame, str]:
    """Each model's worst series, by horizon, as a ratio of what it lost to what is usual."""
    if compared:
        measure = "Its score against the average model's on the same tasks"
        rivals = pl.when(pl.col("model_number") != COMPOSITE_NUMBER).then("loss")
        own, usual = pl.col("loss"), rivals.mean().over("round", "task")
    else:
        measure = "How often its 80% intervals missed, against how often they should"
        own, usual = 1 - pit_below(0.9) + pit_below(0.1), pl.lit(0.2)
    series = ["model", "series_number"]

    def cells(keys: Sequence[str], among: pl.DataFrame | None = None) -> pl.DataFrame:
        sums, finite = Sums(keys), pl.col("own").is_finite() & pl.col("usual").is_finite()
        for rows in scored({*keys, *columns_of([own, usual])}):
            rows = rows.select(*keys, own=own, usual=usual).filter(finite)
            if among is not None:
                rows = rows.join(among, series, "semi", maintain_order="left")
            sums.add(rows, {"own": pl.col("own"), "usual": pl.col("usual"), "n": finite})
        if (found := sums.frame()).is_empty():
            return found
        return found.filter(pl.col("usual") > 0).with_columns(ratio=pl.col("own") / pl.col("usual"))

    if (overall := cells(series)).is_empty():
        return pl.DataFrame(schema={"model": pl.String}), measure
    # A series with a task or two would be the weakest by chance.
    weakest = (
        overall.filter(pl.col("n") >= pl.min_horizontal(_LEAST_TASKS, pl.max("n")))
        .sort("model", -pl.col("ratio").round(9), "series_number")
        .filter(pl.int_range(pl.len()).over("model") < _WEAKEST_SERIES)
        .select(series)
    )
    split = weakest.join(
        cells([*series, "horizon", *keys], weakest), series, maintain_order="left_right"
    )
    named = with_series(_named(split), keys).select(
        "model", "series", pl.col("horizon").fill_null(0), pl.col("n").cast(pl.Int64), "ratio"
    )
    return named.filter(pl.col("horizon").rank("dense") <= _MOST_HORIZONS), measure
