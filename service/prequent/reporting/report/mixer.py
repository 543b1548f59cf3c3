"""What the what-if sliders work on: each member's forecast for one task of a series.

A page mixes them with the priors on its sliders, and so gives the prior mixture of `ask` offline.
"""

from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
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


def thresholds(members: Distribution, composite: Distribution, *, whole: bool) -> Floats:
    """Round numbers that span the forecasts, without letting one wild member flatten the rest."""
    (low, high), own = composite.quantile(_REACH)[0], members.quantile(_REACH)
    span = high - low
    low = max(min(low, own.min()), low - span / 2)
    high = min(max(high, own.max()), high + span / 2)
    least = (high - low) / (MOST_THRESHOLDS - 3)
    if not (np.isfinite(least) and least > 1e-12 * max(abs(low), abs(high), 1e-200)):
        return np.empty(0)
    digits = floor(log10(max(least, whole)))
    step = next(size * 10.0**digits for size in (1, 2, 5, 10) if size * 10.0**digits >= least)
    return (np.arange(floor(low / step) - 1, ceil(high / step) + 1) * step).round(-digits) + 0.0


def above(forecasts: Distribution, thresholds: Floats) -> Floats:
    return (1 - forecasts.cdf(np.tile(thresholds, (len(forecasts), 1)))).clip(0, 1)


def density(tasks: pl.DataFrame) -> pl.DataFrame:
    """The composite's probability of each step between thresholds."""
    rows = tasks.select("series", value="thresholds", above="above").explode("value", "above")
    middle = (pl.col("value") + pl.col("value").shift()) / 2
    return rows.select(
        "series", middle.over("series"), probability=-pl.col("above").diff().over("series")
    ).drop_nulls()
