"""The default composite's figures, on the real replay through `Monitor`.

    python benchmarks/composite.py [--only data|simulations|left-out] [--keep FOLDER]

PREQUENT_SHARED names the folder with `data/` and with `tools/referee.py`, which judges the hubs
without using prequent. `--keep` holds the stores between runs, which saves ingesting again.
"""

import argparse
import os
import runpy
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from composite_simulations import simulations
from harness import unpack
from prequent import Monitor

HUBS = {
    "flusight": ("FluSight", "wk inc flu hosp"),
    "covid": ("CovidHub", "wk inc covid hosp"),
}
SEASONS = {
    "Flu 2023-24": ("flusight", "2023-10-01", "2024-06-30", "0.92"),
    "Flu 2024-25": ("flusight", "2024-10-01", "2025-06-30", "0.90"),
    "COVID": ("covid", "2000-01-01", "2100-01-01", "0.96"),
}
EVENT = {"form": "event", "lead": "1d"}
PRICES = {"layout": "wide", "lead": "day-ahead"}
PRICES |= {"rename": {"time": "column_1", "outcome": "Real price"}}
# The file, how to read it, the score, the first origin that counts, and the goal.
TABLES = {
    "Temperature": (
        "weather/srft.csv",
        {"keys": ["station"], "lead": "48h"}
        | {"models": ["CMCG", "ETA", "GASP", "GFS", "JMA", "NGPS", "TCWB", "UKMO"]},
        *("crps", "2004-01-27", "1.50"),
    ),
    "Flares": (
        "binary/SF.FC.C1.csv",
        EVENT | {"rename": {"time": "VALID_DATE", "outcome": "rlz.C1"}, "missing": ["-0.01"]},
        *("brier", None, "0.124"),
    ),
    **{
        f"Electricity {market}": (
            f"electricity/Forecasts_{market}_DNN_LEAR_ensembles.csv",
            *(PRICES, "ae_median", None, goal),
        )
        for market, goal in (("NP", "1.63"), ("DE", "3.33"))
    },
    "Rain": (
        "weather/prcpDJdata.csv",
        {"layout": "wide", "lead": "48h", "keys": ["latitude"], "number_repeats": True}
        | {"rename": {"time": "dates", "outcome": "observations"}},
        *("crps", None, None),
    ),
    "Niamey": (
        "binary/precip_Niamey_2016.csv",
        *(EVENT | {"rename": {"outcome": "obs"}}, "brier", None, None),
    ),
}
GRID = list(product((30, 60, 120), (10, 20, 40)))


class Bench:
    def __init__(self, shared: Path, folder: Path) -> None:
        self.data, self.folder = shared / "data", folder
        self.referee = runpy.run_path(str(shared / "tools" / "referee.py"))["judge"]

    def replayed(self, name: str, **settings: object) -> Monitor:
        """That data set's store, up to date under the default settings and those given."""
        store = self.folder / f"{name}.db"
        new, monitor = not store.exists(), Monitor(store)
        if new:
            self._ingest(monitor, name)
        defaults = dict.fromkeys(("method", "memory", "sharpness"))
        targets = [HUBS[name][1]] if name in HUBS else monitor.targets().target.tolist()
        for target in targets:
            monitor.set_target(target, **defaults | settings)
        monitor.recalibrate(target=targets, full=True)
        return monitor

    def _ingest(self, monitor: Monitor, name: str) -> None:
        if name in HUBS:
            monitor.ingest_hub(unpack(name, self.folder))
            monitor.set_models(f"{HUBS[name][0]}-*", role="benchmark")
        elif name == "Economy":
            names = {"model": "source", "origin": "vintage_date", "point": "value"}
            forecasts, outturns = sorted((self.data / "economy").glob("fer_*.parquet"))
            monitor.ingest_forecasts(
                forecasts, clock="quarter", rename=names | {"target": "variable"}
            )
            names = {"target": "variable", "as_of": "vintage_date"}
            for target in monitor.targets().target:
                monitor.set_target(target, release="first")
            monitor.ingest_outcomes(outturns, rename=names)
        else:
            monitor.ingest_forecasts(self.data / TABLES[name][0], target=name, **TABLES[name][1])
            monitor.set_target(name, delay="0")
            monitor.set_models("*Ensemble", role="benchmark")

    def seasons(self, **settings: object) -> dict[str, dict[str, float]]:
        for hub, (_, target) in HUBS.items():
            with self.replayed(hub, **settings) as monitor:
                composite = monitor.forecast(target=target, origin="all")
            composite.to_parquet(self.folder / f"{hub}.parquet")
        return {
            season: self.referee(
                self.folder / f"{hub}.parquet",
                *(self.folder / hub, f"{HUBS[hub][0]}-ensemble", start, end),
            )
            for season, (hub, start, end, _) in SEASONS.items()
        }

    def table(self, name: str, **settings: object):
        with self.replayed(name, **settings) as monitor:
            return monitor.scores(model="composite", start=TABLES[name][3]).iloc[0]


def row(*cells: object) -> str:
    texts = (f"{c:.4g}" if isinstance(c, float) else str(c) for c in cells)
    return f"| {' | '.join('' if text in ('None', 'nan') else text for text in texts)} |"


def head(*cells: str) -> str:
    return f"{row(*cells)}\n{'|---' * len(cells)}|"


def real_data(bench: Bench) -> Iterator[str]:
    yield head("Hub", "Goal", "WIS ratio", "Log scale", "Coverage error", "95% coverage")
    for season, figures in bench.seasons().items():
        names = ("wis_ratio", "log_wis_ratio", "coverage_error", "coverage_95")
        yield row(season, SEASONS[season][3], *(figures[name] for name in names))
    yield "\n" + head("Data", "Score", "n", "Goal", "`adaptive`", "`equal`", "90% coverage")
    for name, (_, _, score, _, goal) in TABLES.items():
        equal, own = bench.table(name, method="equal"), bench.table(name)
        yield row(name, score, own.n, goal, own[score], equal[score], own.coverage_90)
    with bench.replayed("Economy") as monitor:
        both = monitor.backtest(methods="adaptive", contributions=False)
    for own in both[both.method == "adaptive"].itertuples():
        equal = own.score - own.difference
        yield row(f"Economy, {own.target}", "crps", own.n, None, own.score, equal, own.coverage_90)


def left_out(bench: Bench) -> Iterator[str]:
    """For each set, the score at the memory and sharpness that suit the other sets best."""
    names = [*SEASONS, *(name for name, table in TABLES.items() if table[4])]
    scores = np.empty((len(GRID), len(names)))
    for own, (memory, sharpness) in zip(scores, GRID, strict=True):
        settings = {"memory": memory, "sharpness": sharpness}
        hubs = [figures["wis_ratio"] for figures in bench.seasons(**settings).values()]
        own[:] = hubs + [bench.table(n, **settings)[TABLES[n][2]] for n in names[len(hubs) :]]
    yield head("Left out", "Memory", "Sharpness", "Its score", "Best of the grid", "Worst")
    for place, name in enumerate(names):
        chosen = np.log(np.delete(scores, place, axis=1)).sum(axis=1).argmin()
        own = scores[:, place]
        yield row(name, *GRID[chosen], own[chosen], own.min(), own.max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["data", "simulations", "left-out"])
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    if options.only != "simulations" and "PREQUENT_SHARED" not in os.environ:
        parser.error("set PREQUENT_SHARED, or use --only simulations")
    with tempfile.TemporaryDirectory() as scratch, Monitor(Path(scratch) / "worlds.db") as monitor:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts = {
            "data": lambda: real_data(Bench(Path(os.environ["PREQUENT_SHARED"]), folder)),
            "simulations": lambda: simulations(monitor, options.seeds),
            "left-out": lambda: left_out(Bench(Path(os.environ["PREQUENT_SHARED"]), folder)),
        }
        for name in [options.only] if options.only else parts:
            for line in parts[name]():
                print(line, flush=True)
            print()


if __name__ == "__main__":
    main()
