"""What the what-if sliders work on: each member's forecast for one task of a series.

A page mixes them with the priors on its sliders, and so gives the prior mixture of `ask` offline.
"""

from dataclasses import dataclass
from math import ceil, floor, isfinite, log10

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, Ints
from prequent.core.distribution import Distribution

MOST_THRESHOLDS = 120
_REACH = np.array([0.005, 0.995])


@dataclass(frozen=True)
class Mixer:
    """`tasks` has a row per series: its time and horizon, the `thresholds`, and the composite's
    chance `above` each. `members` has the same chances, with a mean and variance, for each model
    under each scenario. `priors` has a row per slider: kind, name and prior."""

    tasks: pl.DataFrame
    members: pl.DataFrame
    priors: pl.DataFrame


def thresholds(
    members: Distribution, task: Ints, composite: Distribution, *, whole: bool
) -> Floats:
    """For each task, round numbers that span its forecasts, and then NaN.

    One wild member is not allowed to flatten the rest. A forecast with no spread has only NaN.
    """
    (low, high), own = composite.quantile(_REACH).T, members.quantile(_REACH)
    starts, margin = np.flatnonzero(np.diff(task, prepend=-1)), 2 * (high - low)
    low = np.minimum.reduceat(own[:, 0], starts).clip(low - margin, low)
    high = np.maximum.reduceat(own[:, 1], starts).clip(high, high + margin)
    grid = np.full((len(composite), MOST_THRESHOLDS), np.nan)
    for row, first, last in zip(grid, low.tolist(), high.tolist(), strict=True):
        least = (last - first) / (MOST_THRESHOLDS - 5)
        if isfinite(least) and least > 1e-12 * max(abs(first), abs(last), 1e-200):
            digits = floor(log10(max(least, whole)))
            step = next(size for n in (1, 2, 5, 10, 20) if (size := n * 10.0**digits) >= least)
            counts = np.arange(floor(first / step) - 1, ceil(last / step) + 1)
            row[: len(counts)] = (counts * step).round(-digits) + 0.0
    return grid


def above(forecasts: Distribution, grid: Floats) -> pl.Series:
    """Each forecast's chance of a value above each of its row of `grid`."""
    chances = (1 - forecasts.cdf(np.nan_to_num(grid))).clip(0, 1)
    return as_lists(np.where(np.isnan(grid), np.nan, chances))


def as_lists(rows: Floats) -> pl.Series:
    return pl.Series(rows).arr.to_list().list.eval(pl.element().drop_nans())


def density(tasks: pl.DataFrame) -> pl.DataFrame:
    """The composite's probability of each step between thresholds."""
    rows = tasks.select("series", value="thresholds", above="above").explode("value", "above")
    middle = (pl.col("value") + pl.col("value").shift()) / 2
    return rows.select(
        "series", middle.over("series"), probability=-pl.col("above").diff().over("series")
    ).drop_nulls()
