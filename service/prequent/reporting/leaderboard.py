"""Mean scores and relative skill, from scored forecasts."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Bools, Floats, Ints
from prequent.engine.results import COMPOSITE_NUMBER, SCORE_MEASURES, Roster
from prequent.engine.settings import COMPOSITE
from prequent.reporting.selection import Scope

MEANS = (
    *("crps", "wis", "log_score", "brier", "ae_median"),
    *("overprediction", "underprediction", "dispersion", "bias"),
    *("coverage_50", "coverage_90", "coverage_95"),
)
COLUMNS = ("target", "model", "n", *MEANS, "relative_skill")


def scored(rows: pl.DataFrame, roster: Roster, scope: Scope) -> pl.DataFrame:
    """Stored score rows as users see them, for every model. `apart` marks the tasks that were
    known at their origin, unless the selection names their horizon."""
    names = pl.Series("model", [COMPOSITE, *roster.models])
    rows = scope.named(rows.rename({"series": "series_number"}), roster.series)
    return rows.with_columns(
        names.gather(rows["model"] - COMPOSITE_NUMBER),
        pl.Series("scenario", [None, *roster.scenarios], pl.String).gather(rows["scenario"] + 1),
        pl.col(SCORE_MEASURES).fill_nan(None),
        pl.col("round", "lag", "series_number").cast(pl.Int64),
        model_number="model",
        apart=pl.col("known").cast(pl.Boolean) & (not scope.horizons),
    )


def leaderboard(rows: pl.DataFrame, by: Sequence[str], baseline: str | None) -> pl.DataFrame:
    """One target's table, best first. `n_known` counts the forecasts that were set apart."""
    group = ["target", *by]
    cell = ["target", "model", *by]
    kept = rows.filter(~pl.col("apart"))
    scale = pl.when(pl.col("scale") > 0).then("scale")
    means = kept.group_by(cell).agg(
        pl.col(MEANS).mean(),
        rmse=pl.col("squared_error").mean().sqrt(),
        scaled_error=(pl.col("ae_median") / scale).mean(),
    )
    table = (
        rows.group_by(cell)
        .agg(n=(~pl.col("apart")).sum().cast(pl.Int64), n_known=pl.sum("apart").cast(pl.Int64))
        .join(means, cell, "left", nulls_equal=True)
        .join(_skills(kept, group), cell, "left", nulls_equal=True)
    )
    if baseline is not None:
        skill = pl.col("relative_skill")
        base = skill.filter(pl.col("model") == baseline).first().over(group)
        table = table.with_columns(scaled_relative_skill=pl.when(base > 0).then(skill / base))
    ranked = table.sort(*by, "relative_skill", "model", nulls_last=True)
    return ranked.select(pl.exclude("n_known"), "n_known")


def _skills(rows: pl.DataFrame, group: Sequence[str]) -> pl.DataFrame:
    rows = rows.select(*group, "model", "model_number", "task", "loss").drop_nulls("loss")
    cells = rows.group_by(*group, "model", "model_number").agg("task", "loss")
    cells = cells.sort(*group, "model_number").with_columns(size=pl.col("task").list.len())
    task, loss = (cells[name].explode().to_numpy() for name in ("task", "loss"))
    size, is_composite = cells["size"].to_numpy(), (cells["model"] == COMPOSITE).to_numpy()
    first_row = np.concatenate([[0], np.cumsum(size, dtype=np.int64)])
    stops = cells.group_by(group, maintain_order=True).len()["len"].cum_sum().to_list()
    skill, participation = np.empty(len(cells)), np.empty(len(cells))
    for start, stop in zip([0, *stops], stops, strict=False):
        own, models = slice(first_row[start], first_row[stop]), slice(start, stop)
        tasks, row = np.unique(task[own], return_inverse=True)
        column = np.repeat(np.arange(stop - start), size[models])
        skill[models] = relative_skill(row, column, loss[own], rivals=~is_composite[models])
        participation[models] = size[models] / len(tasks)
    figures = {"relative_skill": skill, "participation": participation}
    return cells.select(*group, "model", **figures).fill_nan(None)


def relative_skill(task: Ints, model: Ints, loss: Floats, *, rivals: Bools) -> Floats:
    """For each model, the geometric mean over `rivals` of the ratio of their summed losses on
    shared tasks. Pairs that share none, or whose ratio has no finite value, are left out."""
    losses, present = np.zeros((2, task.max() + 1, len(rivals)))
    losses[task, model], present[task, model] = loss, 1
    with np.errstate(divide="ignore", invalid="ignore"):
        own = losses.T @ present
        ratios = np.where((own == 0) & (own.T == 0) & (present.T @ present > 0), 1, own / own.T)
        usable = np.isfinite(ratios) & rivals
        mean: Floats = np.log(np.where(usable, ratios, 1)).sum(axis=1) / usable.sum(axis=1)
    return np.exp(mean)


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    """The main score of each kind of forecast, coverage, and skill."""
    stated = [name for name in frame.columns if frame[name].count()]
    main: list[str] = [name for name in ("wis", "brier") if name in stated]
    if not main or frame.select(pl.coalesce(main).is_null() & (pl.col("n") > 0)).to_series().any():
        main.append("crps")
    skill = "scaled_relative_skill" if "scaled_relative_skill" in stated else "relative_skill"
    figures = [name for name in (*main, "coverage_50", "coverage_95", skill) if name in stated]
    return frame.select(*frame.columns[: frame.columns.index("n") + 1], *figures)
