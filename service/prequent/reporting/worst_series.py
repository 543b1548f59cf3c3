"""The series in which a model is clearly wrong, however well it does over all of them."""

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.bets import KINDS, cell_payoffs
from prequent.core.discoveries import discoveries, likeliest_kind, series_evidence
from prequent.reporting import verdict
from prequent.reporting.calibration import calibration
from prequent.reporting.tally import HIGH, LOW, ROUNDING

COLUMNS = ("target", "model", "kind", "evidence", "n", "z_mean", "z_sd", "coverage_95")

_SERIES = ("model", "series_number")


def worst_series(scored: pl.DataFrame, keys: list[str], rate: float) -> pl.DataFrame:
    """Of each model's listed series, a share of at most `rate` is expected to be calibrated.

    It is one look at the selected rounds, against their outcomes as they stand now.
    """
    lag = pl.col("lag")
    ranked = (
        scored.lazy()
        .filter(LOW.is_not_null())
        .select(*_SERIES, "round", "lag", *_cells())
        .with_columns(reach=lag.quantile(0.9, "higher").over("model"))
        .filter(lag <= pl.col("reach"))
        .sort(*_SERIES, "round")
        .collect()
    )
    found = [_of_model(rows, rate) for rows in ranked.partition_by("model")]
    if not sum(map(len, found)):
        return pl.DataFrame()
    listed = pl.concat(found)
    figures = calibration(scored.join(listed, _SERIES, "semi"), ["target", *_SERIES, *keys])
    return (
        listed.join(figures, _SERIES)
        .sort("evidence", *_SERIES, descending=[True, False, False])
        .select("target", "model", *keys, *COLUMNS[2:], "coverage_90", "coverage_50")
    )


def _of_model(rows: pl.DataFrame, rate: float) -> pl.DataFrame:
    low, inner_low, inner_high, high = (rows[f"edge_{i}"].to_numpy() for i in range(4))
    paid = cell_payoffs((low, inner_low), (inner_high, high))
    series, number = rows["series_number"].to_numpy(), rows["round"].to_numpy()
    rounds = np.flatnonzero(np.diff(series, prepend=-1) | np.diff(number, prepend=-1))
    mean: Floats = np.add.reduceat(paid, rounds) / np.diff(rounds, append=len(rows))[:, None, None]
    starts = np.flatnonzero(np.diff(series[rounds], prepend=-1))
    # Rounds that were pending together share one bet between them, by Hölder's inequality.
    evidence = series_evidence(np.log(mean) / rows["reach"][0], starts)
    found = discoveries(evidence.sum(axis=1), rate)
    return rows.select(_SERIES)[rounds[starts[found]]].with_columns(
        kind=pl.Series(KINDS)[likeliest_kind(np.log(mean), starts)[found]],
        evidence=evidence[found].sum(axis=1),
    )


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
