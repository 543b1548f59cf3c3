"""What one more round costs after histories of different lengths.

python benchmarks/long_history.py [ROUNDS...]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median_low

from harness import cost, prequent
from shapes import BASE, write


def prepare(folder, rounds):
    """The history, and one more round with its outcomes and a revision of an early one."""
    import polars as pl

    write(folder, **BASE | {"rounds": rounds + 1})
    today = pl.lit(rounds).cast(pl.Date)
    for name in ("before", "after"):
        (folder / name).mkdir()
    for file in (folder / "forecasts").iterdir():
        forecasts = pl.read_parquet(file)
        forecasts.filter(pl.col("origin") < today).write_parquet(folder / "before" / file.name)
        forecasts.filter(pl.col("origin") == today).write_parquet(folder / "after" / file.name)
    outcomes = pl.read_parquet(folder / "outcomes.parquet")
    revised = outcomes[5].with_columns(pl.col("value") + 1, as_of=today)
    outcomes.filter(pl.col("as_of") < today).write_parquet(folder / "before.parquet")
    news = outcomes.filter(pl.col("as_of") == today).vstack(revised)
    news.write_parquet(folder / "after.parquet")


def deliver(store, folder, name):
    """The costs of ingest and of recalibrate."""
    forecasts = prequent(store, "ingest", "forecasts", folder / name)
    outcomes = prequent(store, "ingest", "outcomes", folder / f"{name}.parquet")
    return forecasts.then(outcomes), prequent(store, "recalibrate")


def measure(rounds):
    with tempfile.TemporaryDirectory() as work:
        folder, earlier = Path(work), Path(work, "earlier.db")
        # In a process of its own: a child's peak memory starts from its parent's.
        cost(sys.executable, __file__, "--write", rounds, folder)
        _, whole = deliver(earlier, folder, "before")

        def one_more():
            store = shutil.copy(earlier, folder / "later.db")
            os.sync()
            return deliver(store, folder, "after")

        return whole, *median_low(one_more() for _ in range(3))


def main(lengths):
    titles = ("recalibrate all", "one more: ingest", "recalibrate")
    print(f"{'rounds':>7}{''.join(f'{title:>20}' for title in titles)}")
    for rounds in lengths:
        figures = (f"{step.seconds:9.2f} s{step.megabytes:6.0f} MB" for step in measure(rounds))
        print(f"{rounds:>7,}{''.join(figures)}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        prepare(Path(sys.argv[3]), int(sys.argv[2]))
    else:
        main(list(map(int, sys.argv[1:])) or (30, 300, 3000))
