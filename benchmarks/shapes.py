"""How time and memory grow with rounds, series and models, and on awkward shapes.

python benchmarks/shapes.py [NAME...]
"""

import sys
import tempfile
from pathlib import Path

from harness import cost, prequent

BASE = {"targets": 1, "rounds": 30, "series": 100, "models": 5, "horizons": 4}
SHAPES = {
    "base": {},
    "rounds x 10": {"rounds": 300},
    "series x 10": {"series": 1000},
    "models x 10": {"models": 50},
    "one series": {"rounds": 20_000, "series": 1, "horizons": 1},
    "small targets": {"targets": 1000, "rounds": 10, "series": 1, "horizons": 1},
    "retail round": {"rounds": 1, "series": 30_000, "horizons": 28},
}


def write(folder, targets, rounds, series, models, horizons):
    """Normal forecasts of a daily random walk, from models of unequal skill."""
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    truth = 100 + rng.normal(size=(targets, series, rounds + horizons)).cumsum(axis=2)

    def keys(target, one, **days):
        names = {
            "target": pl.Series(target).cast(pl.String),
            "series": pl.Series(one).cast(pl.String),
        }
        return pl.DataFrame(names | {k: pl.Series(v).cast(pl.Date) for k, v in days.items()})

    target, one, day = np.indices(truth.shape).reshape(3, -1)
    keys(target, one, time=day, as_of=day).with_columns(value=truth.ravel()).write_parquet(
        folder / "outcomes.parquet"
    )
    target, one, origin, ahead = np.indices((targets, series, rounds, horizons)).reshape(4, -1)
    tasks = keys(target, one, origin=origin, time=origin + ahead + 1)
    (folder / "forecasts").mkdir()
    for model in range(models):
        mean = truth[target, one, origin] + rng.normal(0, 0.2 + model / models, len(tasks))
        forecasts = tasks.with_columns(
            model=pl.lit(f"m{model}"), mean=mean, sd=np.sqrt(ahead + 1.3)
        )
        forecasts.write_parquet(folder / "forecasts" / f"{model}.parquet")


def measure(name):
    with tempfile.TemporaryDirectory() as work:
        folder, store = Path(work), Path(work, "prequent.db")
        # In a process of its own: a child's peak memory starts from its parent's.
        cost(sys.executable, __file__, "--write", name, folder)
        ingest = prequent(store, "ingest", "forecasts", folder / "forecasts")
        ingest = ingest.then(prequent(store, "ingest", "outcomes", folder / "outcomes.parquet"))
        steps = (ingest, prequent(store, "recalibrate"), prequent(store, "scores"))
    count = 1
    for size in (BASE | SHAPES[name]).values():
        count *= size
    figures = "".join(f"{step.seconds:9.1f} s{step.megabytes:6.0f} MB" for step in steps)
    print(f"{name:<15}{count:>11,}{figures}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write(Path(sys.argv[3]), **BASE | SHAPES[sys.argv[2]])
    else:
        print(f"{'shape':<15}{'forecasts':>11}{'ingest':>20}{'recalibrate':>20}{'scores':>20}")
        for each in sys.argv[1:] or SHAPES:
            measure(each)
