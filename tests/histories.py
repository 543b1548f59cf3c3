"""Small tables of forecasts and outcomes, for tests that go through Monitor."""

from datetime import date, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)


def day(number):
    return date(2024, 1, 1) + timedelta(days=int(number))


def _table(columns, rows, constants):
    frame = pl.DataFrame(rows, columns[: len(rows[0])], orient="row", strict=False)
    frame = frame.with_columns(**{k: pl.lit(v) for k, v in ({"target": "t"} | constants).items()})
    moments = [name for name in ("origin", "time", "as_of", "issued_at") if name in frame.columns]
    start = pl.lit(day(0))
    return frame.with_columns((start + pl.duration(days=name)).alias(name) for name in moments)


def normals(*rows, **constants):
    """Rows of (model, origin, time, mean, sd[, issued_at]), with moments as numbers of days."""
    return _table(["model", "origin", "time", "mean", "sd", "issued_at"], rows, constants)


def points(*rows, **constants):
    return _table(["model", "origin", "time", "point"], rows, constants)


def outcomes(*rows, **constants):
    """Rows of (time, value[, as_of])."""
    return _table(["time", "value", "as_of"], rows, constants)


def as_quantiles(frame, levels=LEVELS):
    """The same normal forecasts, as wide quantiles."""
    columns = {f"q{p}": pl.col("mean") + NormalDist().inv_cdf(p) * pl.col("sd") for p in levels}
    return frame.with_columns(**columns).drop("mean", "sd")


def history(seed, rounds=8, series=2):
    """Weekly normal forecasts with gaps and latecomers, and outcomes with delays and revisions."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(50, 10, (series, rounds + 3))
    joins = {"a": 0, "b": 0, "c": int(rng.integers(3)), "d": int(rng.integers(rounds))}
    forecasts = [
        normals(
            *(
                (model, 7 * n, 7 * (n + h), truth[s, n + h] + rng.normal(0, 1 + m), 1.0 + m)
                for m, (model, first) in enumerate(joins.items())
                for n in range(first, rounds)
                for h in (-1, 1, 2)
                if n + h >= 0 and (model == "a" or rng.random() > 0.2)
            ),
            series=f"s{s}",
        )
        for s in range(series)
    ]
    versions = [
        outcomes(
            *(
                (7 * n, truth[s, n] + rng.normal(0, 1), 7 * n + int(lag))
                for n in range(rounds + 2)
                for lag in rng.choice(30, rng.integers(1, 4), replace=False)
            ),
            series=f"s{s}",
        )
        for s in range(series)
    ]
    return pl.concat(forecasts), pl.concat(versions)


def ingest_in_forms(monitor, forecasts):
    """Stores model c as quantiles, d as points and the others as normals."""
    model = pl.col("model")
    frames = [
        forecasts.filter(~model.is_in(["c", "d"])),
        as_quantiles(forecasts.filter(model == "c")),
        forecasts.filter(model == "d").drop("sd").rename({"mean": "point"}),
    ]
    if filled := [frame for frame in frames if len(frame)]:
        monitor.ingest_forecasts(filled)


def results(monitor, **selection):
    """Everything that the replay publishes."""
    return {
        "forecast": monitor.forecast(origin="all", quantiles=[0.01, 0.3, 0.5, 0.987], **selection),
        "weights": monitor.weights(origin="all", **selection),
        "audit": monitor.audit(origin="all", **selection),
    }


def all_results(monitor):
    tables = {"next": monitor.weights(), "alarms": monitor.alarms()}
    return (
        results(monitor) | tables | {"scores": monitor.scores(by=["origin", "horizon", "series"])}
    )


def assert_identical(ours, theirs):
    """Bit for bit. Summaries of scores may be added up in another order."""
    import pandas as pd

    for name, table in ours.items():
        exact = name != "scores"
        tolerance = {} if exact else {"rtol": 1e-12}
        pd.testing.assert_frame_equal(table, theirs[name], check_exact=exact, obj=name, **tolerance)
