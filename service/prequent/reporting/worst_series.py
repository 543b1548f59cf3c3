"""The series in which a model is clearly wrong, however well it does over all of them."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints, in_runs
from prequent.core.bets import KINDS, cell_payoffs
from prequent.core.discoveries import discoveries, likeliest_kind, series_evidence
from prequent.reporting import verdict
from prequent.reporting.calibration import calibration
from prequent.reporting.tally import HIGH, LOW, ROUNDING, Chunks, columns_of, whole

COLUMNS = ("target", "model", "kind", "evidence", "n", "z_mean", "z_sd", "coverage_95")

_SERIES = ("model", "series_number")
_ROWS_AT_ONCE = 50_000


def worst_series(scored: Chunks, keys: Sequence[str], rate: float) -> pl.DataFrame:
    """Of each model's listed series, a share of at most `rate` is expected to be calibrated.

    It is one look at the selected rounds, against their outcomes as they stand now.
    """
    cells, models = _cells(), dict[object, list[pl.DataFrame]]()
    for rows in scored({*_SERIES, "round", "lag", *columns_of(cells)}):
        ranked = rows.drop_nulls("pit_low").select(*_SERIES, "round", "lag", *cells)
        for model, own in ranked.partition_by("model", as_dict=True).items():
            models.setdefault(model, []).append(own)
    listed = whole(_of_model(pl.concat(parts), rate) for parts in models.values())
    if listed.is_empty():
        return listed

    def of_listed(columns: Collection[str]) -> Iterator[pl.DataFrame]:
        for rows in scored(columns):
            yield rows.join(listed, _SERIES, "semi", maintain_order="left")

    figures = calibration(of_listed, ["target", *_SERIES, *keys])
    return (
        listed.join(figures, _SERIES)
        .sort("evidence", *_SERIES, descending=[True, False, False])
        .select("target", "model", *keys, *COLUMNS[2:], "coverage_90", "coverage_50")
    )


def _of_model(rows: pl.DataFrame, rate: float) -> pl.DataFrame:
    reach = int(rows.select(pl.col("lag").quantile(0.9, "higher")).item())
    rows = rows.filter(pl.col("lag") <= reach).sort("series_number", "round", maintain_order=True)
    bounds = np.append(np.flatnonzero(np.diff(rows["series_number"], prepend=-1)), len(rows))
    runs = in_runs(np.arange(len(bounds) - 1), np.diff(bounds).astype(float), _ROWS_AT_ONCE)
    parts = [_evidence(rows[bounds[run[0]] : bounds[run[-1] + 1]], reach) for run in runs]
    evidence, kind = (np.concatenate(each) for each in zip(*parts, strict=True))
    found = discoveries(evidence, rate)
    return rows.select(_SERIES)[bounds[:-1][found]].with_columns(
        kind=pl.Series(KINDS)[kind[found]], evidence=evidence[found]
    )


def _evidence(rows: pl.DataFrame, reach: int) -> tuple[Floats, Ints]:
    """For each series, the evidence against the model, and the likeliest kind of error."""
    low, inner_low, inner_high, high = (rows[f"edge_{i}"].to_numpy() for i in range(4))
    paid = cell_payoffs((low, inner_low), (inner_high, high))
    series, number = rows["series_number"].to_numpy(), rows["round"].to_numpy()
    rounds = np.flatnonzero(np.diff(series, prepend=-1) | np.diff(number, prepend=-1))
    won = np.log(np.add.reduceat(paid, rounds) / np.diff(rounds, append=len(rows))[:, None, None])
    starts = np.flatnonzero(np.diff(series[rounds], prepend=-1))
    # Rounds that were pending together share one bet between them, by Hölder's inequality.
    return series_evidence(won / reach, starts).sum(axis=1), likeliest_kind(won, starts)


def _cells() -> list[pl.Expr]:
    """The lowest and the highest cell that the PIT may be in.

    Where a forecast states no mass, cells run between the ends of its stated intervals.
    """
    ends = [pl.lit(0.5)] + [
        pl.when(held.is_not_null()).then(0.5 + side * level / 200)
        for level, held in verdict.intervals().items()
        for side in (-1, 1)
    ]
    edges = [
        edge
        for pit in (LOW - ROUNDING, HIGH + ROUNDING)
        for edge in (
            pl.max_horizontal(0.0, *(pl.when(end < pit).then(end) for end in ends)),
            pl.min_horizontal(1.0, *(pl.when(end >= pit).then(end) for end in ends)),
        )
    ]
    exact = pl.col("log_score").is_not_null()
    return [
        pl.when(exact).then(own).otherwise(edge).alias(f"edge_{i}")
        for i, (own, edge) in enumerate(zip([LOW, HIGH] * 2, edges, strict=True))
    ]


def brief(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("coverage_90", strict=False)
