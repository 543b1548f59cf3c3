"""Calibration tables, from scored forecasts: one row for each model and task."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.dependence import chance_band, ratio
from prequent.reporting import verdict
from prequent.reporting.tally import LOW, Chunks, Sums, Tally, pit_below

NOMINAL = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98)


def calibration(scored: Chunks, by: Sequence[str]) -> pl.DataFrame:
    """A verdict for each group, with its standardised errors and coverage.

    `effective_n` is the number of independent outcomes that would say as much as the `n` did.
    """
    z = pl.when(pl.col("z").is_finite()).then("z")
    terms = verdict.terms() | {
        "n": pl.col("round").is_not_null(),
        "categorical": pl.col("brier").is_not_null() | pl.col("log_score").is_not_null(),
        "standardised": z.is_not_null(),
        "z": z,
        "z_squared": z**2,
    }
    tally = Tally(scored, by, terms, verdict.event_terms())
    if tally.groups.is_empty():
        return tally.groups
    words, effective = verdict.verdicts(tally)
    coverage = {f"coverage_{p}": tally.mean(f"held_{p}", f"stated_{p}") for p in verdict.LEVELS}
    figures = {"z_mean": tally.mean("z", "standardised"), "z_sd": _z_sd(tally), **coverage}
    return tally.groups.with_columns(
        pl.Series("n", tally.total("n")).cast(pl.Int64),
        pl.Series("verdict", words, pl.String),
        *(pl.Series(name, values, nan_to_null=True) for name, values in figures.items()),
        pl.Series("rounds", tally.rounds.count),
        pl.Series("effective_n", np.rint(effective)).cast(pl.Int64).replace(0, None),
    )


def pit_histogram(scored: Chunks, by: Sequence[str], bins: int = 10) -> pl.DataFrame:
    """The share of the PIT in each bin. A calibrated model's stays in the band 95% of the time."""
    edges = np.arange(bins + 1) / bins
    tally, below = _cumulative(scored, by, edges[1:-1])
    if tally.groups.is_empty():
        return tally.groups
    sizes = tally.sums("n")
    hits = np.diff(below, prepend=0.0, append=sizes, axis=1)
    share, effective = tally.rounds.shares(hits, sizes, np.array(1 / bins))
    low, high = chance_band(np.array(1 / bins), effective)
    return tally.long(lower=edges[:-1], upper=edges[1:], share=share, band_low=low, band_high=high)


def coverage_curve(scored: Chunks, by: Sequence[str]) -> pl.DataFrame:
    """What central intervals held, with ties shared out, and a calibrated model's 95% band."""
    nominal = np.array(NOMINAL)
    tally, below = _cumulative(scored, by, np.concatenate([1 - nominal, 1 + nominal]) / 2)
    if tally.groups.is_empty():
        return tally.groups
    lower, upper = np.hsplit(below, 2)
    share, effective = tally.rounds.shares(upper - lower, tally.sums("n"), nominal)
    low, high = chance_band(nominal, effective)
    return tally.long(nominal=nominal, observed=share, band_low=low, band_high=high)


def errors_over_time(scored: Chunks, by: Sequence[str]) -> pl.DataFrame:
    """Each round's standardised errors. The `recent` columns fade with a half-life of 8 rounds."""
    group = [name for name in by if name != "origin"]
    z, sums = pl.col("z"), Sums([*group, "round", "origin"])
    for rows in scored({*group, "origin", "round", "z"}):
        sums.add(rows.filter(z.is_finite()), {"n": z.is_finite(), "z_mean": z, "z_rms": z**2})
    if (rounds := sums.frame()).is_empty():
        return rounds
    return (
        rounds.with_columns(
            pl.col("n").cast(pl.Int64),
            pl.col("z_mean") / pl.col("n"),
            (pl.col("z_rms") / pl.col("n")).sqrt(),
        )
        .with_columns(
            recent_mean=pl.col("z_mean").ewm_mean(half_life=8).over(group),
            recent_rms=(pl.col("z_rms") ** 2).ewm_mean(half_life=8).sqrt().over(group),
        )
        .drop("round")
    )


def _cumulative(scored: Chunks, by: Sequence[str], levels: Floats) -> tuple[Tally, Floats]:
    def ranked(columns: Collection[str]) -> Iterator[pl.DataFrame]:
        return (rows.drop_nulls("pit_low") for rows in scored(columns))

    terms = {str(level): pit_below(level) for level in levels.tolist()}
    tally = Tally(ranked, by, {"n": LOW.is_not_null()} | terms)
    return tally, tally.sums(*terms) if len(tally.groups) else np.empty(0)


def _z_sd(tally: Tally) -> Floats:
    n = tally.total("standardised")
    squares = tally.total("z_squared") - ratio(tally.total("z") ** 2, n)
    return np.where(n > 1, np.sqrt(ratio(np.maximum(squares, 0), n - 1)), np.nan)
