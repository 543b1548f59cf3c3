"""The main job on the flu hub: its speed against a bare script, its skill, and its honesty.

python benchmarks/hub.py            speed, and the composite against the hub's ensemble
python benchmarks/hub.py --replay   also no look-ahead, and round by round against --full
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median_low

from harness import PREQUENT, Cost, cost, prequent, shared, unpack, verdict

TARGET = "wk inc flu hosp"
SEASONS = {"2023-24": ("2023-10-01", "2024-06-30"), "2024-25": ("2024-10-01", "2025-06-30")}
OUTCOMES = "target-data/time-series.parquet"
WEEKS = {"21st": date(2024, 2, 24), "52nd": date(2025, 4, 12)}
ROLES = ("models", "set", "FluSight-*", "--role", "benchmark")


def from_empty(store, hub):
    ingest = prequent(store, "ingest", "hub", hub)
    prequent(store, *ROLES)
    return ingest, prequent(store, "recalibrate")


def hub_as_of(hub, day, folder):
    """The hub as it stood on one day, in a folder that may hold an earlier state of it."""
    import polars as pl

    for part in ("hub-config", "model-metadata"):
        shutil.copytree(hub / part, folder / part, dirs_exist_ok=True)
    for file in hub.glob("model-output/*/*"):
        copy = folder / file.relative_to(hub)
        if file.name[:10] <= str(day) and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            os.link(file, copy)
    (folder / OUTCOMES).parent.mkdir(exist_ok=True)
    pl.read_parquet(hub / OUTCOMES).filter(pl.col("as_of") <= day).write_parquet(folder / OUTCOMES)
    return folder


def one_more_round(hub, work, before, after):
    """A way to measure it. Each try starts from a copy of the store as it stood a week earlier."""
    earlier, folder = work / f"{before}.db", work / f"hub-{after}"
    from_empty(earlier, hub_as_of(hub, before, folder))
    hub_as_of(hub, after, folder)

    def week():
        store = shutil.copy(earlier, work / "week.db")
        os.sync()
        return prequent(store, "ingest", "hub", folder).then(prequent(store, "recalibrate"))

    return week


def short_works(hub, store, work):
    """Each one's way to be measured, and its goal in Y."""

    def run(*words):
        return partial(prequent, store, *words)

    tables = ("scores", "calibration", "weights", "forecast", "alarms")
    return {
        "--help": (partial(cost, PREQUENT, "--help"), 0.15),
        "recalibrate, nothing new": (run("recalibrate"), 0.25),
        "ingest hub, unchanged": (run("ingest", "hub", hub), 0.5),
        **{table: (run(table), 0.3) for table in tables},
        "report": (run("report", "--output", work / "report.html"), 2),
        **{
            f"one more round, the {nth}": (one_more_round(hub, work, day - timedelta(7), day), 1)
            for nth, day in WEEKS.items()
        },
    }


def show(name, measured, yardstick, goal=None, megabytes=None):
    ratio = measured.seconds / yardstick.seconds
    line = f"{name:<28}{measured.seconds:7.2f} s{ratio:7.2f} Y{measured.megabytes:7.0f} MB"
    line += f"  {verdict(ratio, goal, 'Y')}" if goal else ""
    line += f", {verdict(measured.megabytes, megabytes, 'MB')}" if megabytes else ""
    print(line, flush=True)


def speed(hub, work):
    """The script and the commands take turns, so that a slow spell falls on all of them."""
    script = partial(cost, sys.executable, shared() / "tools/yardstick.py", hub, TARGET)
    stores, scripts, firsts = [work / f"flu-{n}.db" for n in range(3)], [], []
    for empty in stores:
        scripts.append(script())
        firsts.append(from_empty(empty, hub))
    store = stores[-1]
    works = short_works(hub, store, work)
    turns = []
    for _ in range(7):
        scripts.append(script())
        turns.append({name: measure() for name, (measure, _) in works.items()})

    yardstick = median_low(scripts)
    ingest, recalibrate = sorted(firsts, key=lambda both: Cost.then(*both))[1]
    show("yardstick (Y)", yardstick, yardstick)
    show("ingest hub", ingest, yardstick)
    show("recalibrate", recalibrate, yardstick)
    show("both, from an empty store", ingest.then(recalibrate), yardstick, 8, 1500)
    for name, (_, goal) in works.items():
        show(name, median_low(turn[name] for turn in turns), yardstick, goal)
    sizes = (path.stat().st_size / 1e6 for path in (store, work / "report.html"))
    print("The store is {:.0f} MB, and the report {:.2f} MB.".format(*sizes))
    return store


def skill(store, hub, work):
    export = work / "composite.parquet"
    prequent(store, "forecast", "--target", TARGET, "--origin", "all", "--output", export)
    for season, (start, end) in SEASONS.items():
        referee = [sys.executable, shared() / "tools/referee.py", export, hub, "FluSight-ensemble"]
        print(season, json.loads(subprocess.check_output([*referee, "--from", start, "--to", end])))


def published(store, **selection):
    from prequent import Monitor

    with Monitor(store) as monitor:
        tables = (monitor.forecast, monitor.weights, monitor.audit)
        return [table(origin="all", **selection) for table in tables]


def identical(ours, theirs):
    return all(a.equals(b) and len(a) for a, b in zip(ours, theirs, strict=True))


def no_look_ahead(store, hub, work, origin=date(2025, 1, 11)):
    """Drops half of the later versions, changes the rest, and adds one for every outcome."""
    import polars as pl

    folder = hub_as_of(hub, date.max, work / "tampered")
    rows, later = pl.read_parquet(hub / OUTCOMES), pl.col("as_of") > origin
    changed = (
        rows.filter(later).sample(fraction=0.5, seed=1).with_columns(pl.col("observation") + 7)
    )
    added = rows.unique(["location", "target_end_date"]).with_columns(
        as_of=date(2025, 1, 12), observation=1.0
    )
    pl.concat([rows.filter(~later), changed, added]).write_parquet(folder / OUTCOMES)
    from_empty(work / "tampered.db", folder)
    stores = (store, work / "tampered.db")
    before = identical(*(published(each, end=origin) for each in stores))
    after = identical(*(published(each, start="2025-01-12") for each in stores))
    print(
        f"Outcomes after {origin} tampered with. Identical up to it: {before}; after it: {after}."
    )


def round_by_round(store, hub, work):
    import polars as pl

    from prequent import Monitor

    shuffle, files = random.Random(1), sorted(hub.glob("model-output/*/*"))
    versions = pl.read_parquet(hub / OUTCOMES).sample(fraction=1, shuffle=True, seed=1)
    origins = sorted({date.fromisoformat(file.name[:10]) for file in files})
    with Monitor(work / "weekly.db") as monitor:
        monitor.ingest_hub(hub_as_of(hub, origins[0], work / "first"))
        monitor.set_models("FluSight-*", role="benchmark")
        for previous, origin in zip(origins, [*origins[1:], date.max], strict=True):
            if arriving := [file for file in files if file.name.startswith(str(origin))]:
                monitor.ingest_forecasts(shuffle.sample(arriving, len(arriving)))
            if len(news := versions.filter(pl.col("as_of").is_between(previous, origin, "right"))):
                monitor.ingest_outcomes(news)
            monitor.recalibrate()
    same = identical(published(store), published(work / "weekly.db"))
    print(
        f"{len(origins)} rounds fed one at a time, in shuffled files. Identical to one run: {same}."
    )


def main():
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        hub = unpack("flusight", work)
        store = speed(hub, work)
        skill(store, hub, work)
        if "--replay" in sys.argv:
            no_look_ahead(store, hub, work)
            round_by_round(store, hub, work)


if __name__ == "__main__":
    main()
