"""Mean scores and relative skill, from scored forecasts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.cores import one_blas_thread
from prequent.core.rows import blocks, quiet
from prequent.engine.results import COMPOSITE_NUMBER
from prequent.engine.settings import COMPOSITE
from prequent.reporting.tally import Chunks, Sums, columns_of, grouped

MEANS = (
    *("crps", "wis", "log_score", "brier", "ae_median"),
    *("overprediction", "underprediction", "dispersion", "bias"),
    *("coverage_50", "coverage_90", "coverage_95"),
)
COLUMNS = ("target", "model", "n", *MEANS, "relative_skill")

_AVERAGED = {name: pl.col(name) for name in MEANS} | {
    "rmse": pl.col("squared_error"),
    "scaled_error": pl.col("ae_median") / pl.when(pl.col("scale") > 0).then("scale"),
}


def leaderboard(scored: Chunks, by: Sequence[str], baseline: str | None) -> pl.DataFrame:
    """Each target's table, best first. `n_known` counts the forecasts that were set apart."""
    group, apart = ["target", *by], pl.col("apart")
    cell = [*group, "model", "model_number"]
    sums, pairs = Sums([*cell, "apart"]), _Pairs(group)

    def with_terms(rows: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
        pairs.add(rows)
        stated = {name: term for name, term in _AVERAGED.items() if _stated(rows, term)}
        counts = {f"\0{name}": term.is_not_null() for name, term in stated.items()}
        return rows, {"n": apart.is_not_null(), **stated, **counts}

    columns = {*cell, "task", "loss", "apart", *columns_of(_AVERAGED.values())}
    with one_blas_thread():
        sums.add_all(map(with_terms, scored(columns)))
    if (totals := sums.frame()).is_empty():
        return totals
    table = totals.group_by(cell, maintain_order=True).agg(
        pl.selectors.float().filter(~apart).sum(), n_known=pl.col("n").filter(apart).sum()
    )
    table = table.select(
        *("target", "model", *by),
        pl.col("n").cast(pl.Int64),
        *(_mean(name, table).alias(name) for name in _AVERAGED),
        *pairs.skills(table),
        pl.col("n_known").cast(pl.Int64),
    ).with_columns(pl.col("rmse").sqrt())
    if baseline is not None:
        skill = pl.col("relative_skill")
        base = skill.filter(pl.col("model").cast(pl.String) == baseline).first().over(group)
        table = table.with_columns(scaled_relative_skill=pl.when(base > 0).then(skill / base))
    ranked = table.sort(*group, "relative_skill", "model", nulls_last=True)
    return ranked.select(pl.exclude("n_known"), "n_known")


def _stated(rows: pl.DataFrame, term: pl.Expr) -> bool:
    return all(rows[name].count() for name in term.meta.root_names())


def _mean(name: str, sums: pl.DataFrame) -> pl.Expr:
    if name not in sums.columns:
        return pl.lit(None, pl.Float64)
    return pl.when(pl.col(f"\0{name}") > 0).then(pl.col(name) / pl.col(f"\0{name}"))


class _Pairs:
    """For each group and two of its models, the first's loss on their shared tasks, and the number
    of those. Models go by number, with the composite first."""

    def __init__(self, group: Sequence[str]) -> None:
        self._group = group
        self._sums: dict[tuple[object, ...], Floats] = {}
        self._tasks: Counter[tuple[object, ...]] = Counter()

    @quiet
    def add(self, rows: pl.DataFrame) -> None:
        counts = ~rows["apart"] & rows["loss"].is_not_null()
        rows = rows.select(*self._group, "task", "model_number", "loss").filter(counts)
        if rows.is_empty():
            return
        tasks, task = grouped(rows, [*self._group, "task"])
        groups, group = grouped(tasks, self._group)
        model = rows["model_number"].to_numpy() - COMPOSITE_NUMBER
        table = np.zeros((2, len(tasks), model.max() + 1))
        table[0, task, model], table[1, task, model] = rows["loss"].to_numpy(), 1
        places = np.split(np.argsort(group, kind="stable"), np.bincount(group).cumsum()[:-1])
        for key, own in zip(groups.iter_rows(), places, strict=True):
            part = table if len(places) == 1 else table[:, own]
            sums = part.transpose(0, 2, 1) @ part[1]
            if (earlier := self._sums.get(key)) is not None:
                smaller, sums = sorted([earlier, sums], key=np.size)
                sums[:, : smaller.shape[1], : smaller.shape[1]] += smaller
            self._sums[key] = sums
            self._tasks[key] += len(own)

    def skills(self, cells: pl.DataFrame) -> list[pl.Series]:
        """Relative skill and participation. `cells` has each group's models, one after another."""
        groups, group = grouped(cells, self._group)
        model = cells["model_number"].to_numpy() - COMPOSITE_NUMBER
        width = max([model.max() + 1, *(sums.shape[1] for sums in self._sums.values())])
        keys, figures = groups.rows(), np.empty((2, len(groups), width))
        for run in blocks(len(keys), width=width**2):
            sums = np.zeros((2, len(keys[run]), width, width))
            for place, key in enumerate(keys[run]):
                if (own := self._sums.get(key)) is not None:
                    sums[:, place, : own.shape[1], : own.shape[1]] = own
            tasks = np.array([max(self._tasks[key], 1) for key in keys[run]])
            answered = sums[1].diagonal(axis1=1, axis2=2) / tasks[:, None]
            figures[:, run] = np.where(answered > 0, [_relative_skill(*sums), answered], np.nan)
        named = zip(("relative_skill", "participation"), figures, strict=True)
        return [pl.Series(name, each[group, model], nan_to_null=True) for name, each in named]


@quiet
def _relative_skill(own: Floats, shared: Floats) -> Floats:
    """For each model, the geometric mean over all but the composite of the ratio of their summed
    losses on shared tasks. Pairs that share none, or whose ratio is not finite, are left out."""
    theirs = own.swapaxes(1, 2)
    ratios = np.where((own == 0) & (theirs == 0) & (shared > 0), 1, own / theirs)[..., 1:]
    usable = np.isfinite(ratios)
    mean: Floats = np.log(np.where(usable, ratios, 1)).sum(axis=-1) / usable.sum(axis=-1)
    return np.exp(mean)


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    """The main score of each kind of forecast, coverage, and skill."""
    # The composite states every interval, but that is no use where no model does.
    models = frame.filter(pl.col("model") != COMPOSITE, pl.col("n") > 0)
    stated = [
        name
        for name in frame.columns
        if (models if len(models) and name == "coverage_50" else frame)[name].count()
    ]
    main: list[str] = [name for name in ("wis", "brier") if name in stated]
    if not main or frame.select(pl.coalesce(main).is_null() & (pl.col("n") > 0)).to_series().any():
        main.append("crps")
    skill = "scaled_relative_skill" if "scaled_relative_skill" in stated else "relative_skill"
    figures = [name for name in (*main, "coverage_50", "coverage_95", skill) if name in stated]
    return frame.select(*frame.columns[: frame.columns.index("n") + 1], *figures)
