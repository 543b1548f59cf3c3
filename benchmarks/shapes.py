"""How time and memory grow with rounds, series and models, and on large and awkward shapes.

python benchmarks/shapes.py [NAME...]
"""

import sys
import tempfile
from math import prod
from pathlib import Path

from harness import cost, prequent, verdict

BASE = {"targets": 1, "rounds": 30, "series": 100, "models": 5, "horizons": 4}
GROWN = {
    "rounds x 10": {"rounds": 300},
    "series x 10": {"series": 1000},
    "models x 10": {"models": 50},
}
SHAPES = {
    "base": {},
    **GROWN,
    "10 million": {"rounds": 100, "series": 2500, "models": 10},
    "retail": {"rounds": 2, "series": 30_000, "horizons": 28},
    "one series": {"rounds": 20_000, "series": 1, "horizons": 1},
    "small targets": {"targets": 1000, "rounds": 10, "series": 1, "horizons": 1},
    "small files": {"rounds": 50, "file_each": True},
    "many samples": {"rounds": 10, "series": 10, "samples": 10_000},
}
MOST_GROWTH, MOST_MEGABYTES = 12, 4000


def write(folder, targets, rounds, series, models, horizons, samples=0, file_each=False):
    """Forecasts of a daily random walk, from models of unequal skill: normals, or their samples."""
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
        if samples:
            draws = forecasts.join(pl.DataFrame({"sample": np.arange(samples)}), how="cross")
            value = rng.normal(draws["mean"], draws["sd"])
            forecasts = draws.drop("mean", "sd").with_columns(value=value)
        if file_each:
            header, *lines = forecasts.write_csv().splitlines()
            for number, line in enumerate(lines):
                (folder / "forecasts" / f"{model}-{number}.csv").write_text(f"{header}\n{line}\n")
        else:
            forecasts.write_parquet(folder / "forecasts" / f"{model}.parquet")


def measure(name):
    """The costs of ingest, recalibrate and scores, and the store's size in megabytes."""
    with tempfile.TemporaryDirectory() as work:
        folder, store = Path(work), Path(work, "prequent.db")
        # In a process of its own: a child's peak memory starts from its parent's.
        cost(sys.executable, __file__, "--write", name, folder)
        ingest = prequent(store, "ingest", "forecasts", folder / "forecasts")
        ingest = ingest.then(prequent(store, "ingest", "outcomes", folder / "outcomes.parquet"))
        steps = (ingest, prequent(store, "recalibrate"), prequent(store, "scores"))
        return steps, store.stat().st_size / 1e6


def main(names):
    titles = "".join(f"{title:>19}" for title in ("ingest", "recalibrate", "scores"))
    print(f"{'shape':<15}{'forecasts':>11}{titles}{'store':>10}")
    seconds = {}
    for name in names:
        steps, size = measure(name)
        seconds[name] = sum(step.seconds for step in steps)
        count = prod((BASE | SHAPES[name])[axis] for axis in BASE)
        figures = "".join(f"{step.seconds:8.1f} s{step.megabytes:6.0f} MB" for step in steps)
        line = f"{name:<15}{count:>11,}{figures}{size:7.0f} MB"
        if name in GROWN and "base" in seconds:
            growth = seconds[name] / seconds["base"]
            line += f"  {growth:.1f} x base, {verdict(growth, MOST_GROWTH, 'x')}"
        else:
            line += f"  {verdict(max(step.megabytes for step in steps), MOST_MEGABYTES, 'MB')}"
        print(line, flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write(Path(sys.argv[3]), **BASE | SHAPES[sys.argv[2]])
    else:
        main(sys.argv[1:] or SHAPES)
