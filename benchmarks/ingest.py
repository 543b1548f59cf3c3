"""Times the reading of each form and layout, small and large, against hub quantiles.

    python benchmarks/ingest.py [--values 1000000]

A case's cost is its CPU time per value or per forecast, whichever is kinder, over that of hub
quantiles. The exit status is 1 if a large case other than Excel costs more than LIMIT.
"""

import argparse
import gzip
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from prequent.ingest.delivery import Context, read_forecasts

LIMIT = 3
SMALL = 5_000
LEVELS = [0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99]
DECILES = [n / 10 for n in range(1, 10)]

Y, K = pl.col("y"), pl.col("i")
HUB = {"model": "model_id", "series": "location", "origin": "origin_date", "time": "target_date"}


@dataclass
class Case:
    """`shape` makes the table from tasks, and gives each task `values` numbers."""

    values: int
    shape: Callable[[pl.DataFrame], pl.DataFrame]
    options: dict = field(default_factory=dict)
    save: Callable[[pl.DataFrame, Path], object] = pl.DataFrame.write_csv


def tasks(count: int) -> pl.DataFrame:
    n = pl.int_range(count)
    origin = pl.lit(date(2020, 1, 4)) + pl.duration(weeks=n // 200 % 500)
    return pl.select(
        model="m" + (n // 100_000).cast(pl.String),
        target=pl.lit("sales"),
        series="s" + (n // 4 % 50).cast(pl.String),
        origin=origin,
        time=origin + pl.duration(weeks=n % 4 + 1),
        y=pl.Series(np.random.default_rng(0).uniform(10, 1000, count).round(3)),
    )


def row(**columns):
    return lambda frame: frame.with_columns(**columns).drop("y")


def long(count, **columns):
    entries = pl.DataFrame({"i": range(count)})
    return lambda frame: row(**columns)(frame.join(entries, how="cross")).drop("i")


def wide(names, **renamed):
    """For the layouts that have no model column. Each model's tasks become series of their own."""

    def shape(frame):
        frame = frame.with_columns(series=pl.col("model") + pl.col("series")).drop("model")
        return row(**{name: Y + n for n, name in enumerate(names)})(frame).rename(renamed)

    return shape


def hub(kind, count, ids, value):
    rows = long(count, output_type=pl.lit(kind), output_type_id=ids, value=value)
    return lambda frame: rows(frame).rename(HUB)


def older_hub(frame):
    rows = long(23, type=pl.lit("quantile"), quantile=LEVEL, value=Y + K)(frame)
    rows = rows.with_columns(target=pl.lit("1 wk ahead inc case"))
    return rows.rename({"series": "location", "origin": "forecast_date", "time": "target_end_date"})


def european(frame, path):
    frame.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")


def gzipped(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))


LEVEL = pl.lit(pl.Series(LEVELS)).gather(K)
GRADE = "c" + K.cast(pl.String)
QUANTILES = long(23, quantile=LEVEL, value=Y + K)
NIXTLA = {"series": "unique_id", "time": "ds", "origin": "cutoff"}
GLUON = {"series": "item_id", "time": "timestamp"}
MIXTURE = {"means": pl.format("{} 5", Y), "sds": pl.lit("1 2"), "weights": pl.lit("0.5 0.5")}

CASES = {
    "hub quantiles": Case(23, hub("quantile", 23, LEVEL, Y + K)),
    "hub samples": Case(100, hub("sample", 100, GRADE, Y + K)),
    "hub pmf": Case(5, hub("pmf", 5, GRADE, pl.lit(0.2))),
    "hub cdf": Case(20, hub("cdf", 20, K, K / 20)),
    "hub mean": Case(1, hub("mean", 1, pl.lit("NA"), Y)),
    "older hub": Case(23, older_hub),
    "normal": Case(2, row(mean=Y, sd=Y / 8)),
    "family": Case(2, row(family=pl.lit("gamma"), shape=Y, rate=Y / 8)),
    "mixture": Case(6, row(family=pl.lit("mixnorm"), **MIXTURE)),
    "quantiles": Case(23, QUANTILES),
    "quantiles, shuffled": Case(
        23, lambda f: QUANTILES(f).sample(fraction=1, shuffle=True, seed=0)
    ),
    "quantiles, wide": Case(23, wide([f"q{level}" for level in LEVELS]), {"model": "m"}),
    "samples": Case(100, long(100, sample=K, value=Y + K)),
    "histogram": Case(20, long(20, lower=K, upper=K + 1, probability=pl.lit(0.05))),
    "categories": Case(5, long(5, category=GRADE, probability=pl.lit(0.2))),
    "event": Case(1, row(probability=Y / 1024)),
    "point": Case(1, row(point=Y)),
    "column per model": Case(8, wide("abcdefgh"), {"layout": "wide"}),
    "statsforecast": Case(3, wide(["A-lo-80", "A", "A-hi-80"], **NIXTLA)),
    "prophet": Case(3, wide(["yhat_lower", "yhat", "yhat_upper"], **NIXTLA)),
    "autogluon": Case(10, wide(["mean", *map(str, DECILES)], **GLUON)),
    "chronos": Case(10, wide(["predictions", *map(str, DECILES)], **GLUON)),
    "darts": Case(100, wide([f"sales_s{n}" for n in range(100)])),
    "decimal commas": Case(23, QUANTILES, {"date_order": "dmy"}, european),
    "gzip": Case(23, QUANTILES, save=gzipped),
    "JSON Lines": Case(23, QUANTILES, save=pl.DataFrame.write_ndjson),
    "Parquet": Case(23, QUANTILES, save=pl.DataFrame.write_parquet),
    "Arrow": Case(23, QUANTILES, save=pl.DataFrame.write_ipc),
    "Excel": Case(23, QUANTILES, save=pl.DataFrame.write_excel),
}


def measure(case: Case, values: int, path: Path) -> tuple[float, float, float]:
    """The least CPU seconds of three readings: in all, per value and per forecast."""
    count = max(1, values // case.values)
    case.save(case.shape(tasks(count)), path)
    times = []
    for _ in range(3):
        start = time.process_time()
        delivery = read_forecasts([path], case.options, Context())
        times.append(time.process_time() - start)
    if problems := delivery.sources[0].problems:
        sys.exit(str(problems[0]))
    forecasts = sum(len(part.keys) for part in delivery.forecasts)
    return min(times), min(times) / (count * case.values), min(times) / forecasts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--values", type=int, default=1_000_000, help="in a large case")
    large = parser.parse_args().values
    print(f"{'':<20}{'small, ms':>10}{'cost':>6}{'large, ms':>12}{'cost':>6}")
    bases, slow = {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name, case in CASES.items():
            line = f"{name:<20}"
            for size, width in ((SMALL, 10), (large, 12)):
                values = min(size, 50_000) if name == "Excel" else size
                seconds, *rates = measure(
                    case, values, Path(folder, "forecasts.xlsx" if name == "Excel" else "forecasts")
                )
                cost = min(np.divide(rates, bases.setdefault(size, rates)))
                line += f"{1000 * seconds:>{width}.0f}{cost:>6.1f}"
            print(line, flush=True)
            if cost > LIMIT and name != "Excel":
                slow.append(name)
    if slow:
        sys.exit(f"Over {LIMIT} times the cost of hub quantiles: {', '.join(slow)}")


if __name__ == "__main__":
    main()
