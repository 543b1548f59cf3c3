"""Writes the simulated demand data and the oil stand-ins: python sample_data/generate.py"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

HERE = Path(__file__).parent
REGIONS = {"north": 400.0, "south": 650.0, "west": 250.0}
WARM_UP, ROUNDS, CHANGE, HORIZONS = 104, 110, 60, (1, 2)
FIRST_ORIGIN = date(2024, 1, 7)


def day(week):
    return FIRST_ORIGIN + timedelta(weeks=week - WARM_UP)


def season(weeks):
    return np.column_stack(
        [np.ones(len(weeks)), *(f(2 * np.pi * weeks / 52) for f in (np.sin, np.cos))]
    )


def demand(size, rng):
    """A steady seasonal pattern, until a competitor leaves and demand climbs to a new level."""
    weeks = np.arange(WARM_UP + ROUNDS + max(HORIZONS))
    climb = 0.16 * np.clip((weeks - WARM_UP - CHANGE) / 8, 0, 1)
    return size * (season(weeks) @ [1, 0.22, 0.08] + climb + rng.normal(0, 0.04, len(weeks)))


def seasonal(history, horizon):
    """Assumes that the pattern of the first two years holds for good."""
    terms = season(np.arange(WARM_UP))
    fit = np.linalg.lstsq(terms, history[:WARM_UP])[0]
    return season(np.array([len(history) - 1 + horizon]))[0] @ fit


def smoothing(history, horizon):
    """Assumes a level that wanders, and no season."""
    return np.average(history[-8:], weights=0.45 ** np.arange(8)[::-1])


def trend(history, horizon):
    """Assumes that the last ten weeks' line goes on."""
    return np.polyval(np.polyfit(np.arange(10), history[-10:], 1), 9 + horizon)


def tracker(history, horizon):
    """Assumes the seasonal pattern around a level that wanders."""
    fit = np.linalg.lstsq(season(np.arange(WARM_UP)), history[:WARM_UP])[0]
    recent = np.arange(len(history) - 4, len(history))
    return seasonal(history, horizon) + np.mean(history[recent] - season(recent) @ fit)


def naive(history, horizon):
    return history[-1]


# Each states about the spread of its errors in the warm-up, but `trend` claims under half of it.
MODELS = {seasonal: 1.0, smoothing: 1.1, tracker: 1.1, trend: 0.4, naive: 1.1}


def usual_error(model, values, horizon):
    if model in (seasonal, tracker):
        terms = season(np.arange(WARM_UP))
        scatter = np.std(values[:WARM_UP] - terms @ np.linalg.lstsq(terms, values[:WARM_UP])[0])
        return scatter * (1.2 if model is tracker else 1.03)
    weeks = range(12, WARM_UP - horizon)
    return np.sqrt(
        np.mean([(model(values[: w + 1], horizon) - values[w + horizon]) ** 2 for w in weeks])
    )


def demand_tables():
    rng = np.random.default_rng(1995)
    forecasts, outcomes = [], []
    for region, size in REGIONS.items():
        final = demand(size, rng).round()
        first = (final * (1 - rng.exponential(0.008, len(final)))).round()
        for week in range(WARM_UP, WARM_UP + ROUNDS):
            outcomes.append((region, day(week), day(week), first[week]))
            if first[week] != final[week] and week + 1 < WARM_UP + ROUNDS:
                outcomes.append((region, day(week), day(week + 1), final[week]))
        for model, confidence in MODELS.items():
            for horizon in HORIZONS:
                sd = round(confidence * usual_error(model, final, horizon), 1)
                for week in range(WARM_UP, WARM_UP + ROUNDS):
                    mean = round(model(np.append(final[:week], first[week]), horizon), 1)
                    forecasts.append(
                        (model.__name__, region, day(week), day(week + horizon), mean, sd)
                    )
    return (
        pl.DataFrame(
            forecasts, ["model", "series", "origin", "time", "mean", "sd"], orient="row"
        ).sort("origin", "model", "series", "time"),
        pl.DataFrame(outcomes, ["series", "time", "as_of", "value"], orient="row")
        .cast({"value": pl.Int64})
        .sort("as_of", "series", "time"),
    )


def oil_stand_ins():
    """Two points a scenario, one SD either side of its mean, have the table's two moments."""
    table = pl.read_csv(HERE / "oil" / "table-1.csv")
    return pl.concat(
        table.select(
            model=pl.lit(f"stand-in {side}"),
            scenario="scenario",
            origin=1980,
            time=1986,
            point=pl.col("mean") + sign * pl.col("sd_between_models"),
        )
        for side, sign in (("low", -1), ("high", 1))
    )


def write(folder):
    forecasts, outcomes = demand_tables()
    tables = {
        "demand/forecasts.csv": ("demand", forecasts),
        "demand/outcomes.csv": ("demand", outcomes),
        "oil/forecasts.csv": ("oil price", oil_stand_ins()),
    }
    for name, (target, table) in tables.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.select(pl.lit(target).alias("target"), pl.all()).write_csv(folder / name)


if __name__ == "__main__":
    write(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
