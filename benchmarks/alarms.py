"""False alarms and delays of the default settings, on seeded simulations through `Monitor`.

    python benchmarks/alarms.py [--runs 400] [--only WORD]

A run is one model with series of its own. Models' alarms share nothing but the allowance for
revisions, so runs without revisions go in one target, and runs with them in a target each. So do
the runs of a composite, which makes them slow: there are a quarter as many.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import special, stats

from prequent import Monitor

ROUNDS = 100
CHANGE = 30
HUB_LEVELS = (0.01, 0.025, *(np.arange(1, 20) / 20).tolist(), 0.975, 0.99)


@dataclass(frozen=True)
class World:
    """Arrays have the axes run, round, series, horizon, and broadcast to the shape of `pit`.

    `outcome` has no horizon, and its round r is about time r + 1. `pit` is what a user would hand
    to a Kolmogorov-Smirnov test: randomised at ties, and from first releases.
    """

    columns: dict[str, object]
    outcome: np.ndarray
    pit: np.ndarray
    late: int = 0
    early_releases: tuple[np.ndarray, ...] = ()
    members: int = 0  # with any, the composite of that many copies is what is watched

    @property
    def apart(self) -> bool:
        return bool(self.early_releases or self.members)


def shocks(rng, runs, series=1, correlation=0.0, rounds=ROUNDS):
    common, own = rng.normal(size=(runs, rounds, 1, 1)), rng.normal(size=(runs, rounds, series, 1))
    return np.sqrt(correlation) * common + np.sqrt(1 - correlation) * own


def normal(rng, runs, series=1, correlation=0.0, scale=1.0, shift=0.0, rounds=ROUNDS):
    z = shocks(rng, runs, series, correlation, rounds)
    z[:, CHANGE:] = scale * z[:, CHANGE:] + shift
    return World({"mean": 0.0, "sd": 1.0}, z, special.ndtr(z))


def late(rng, runs):
    """Sums of four steps, whose errors overlap for as long as they are unknown."""
    steps = shocks(rng, runs, rounds=ROUNDS + 3)
    z = sum(steps[:, k : k + ROUNDS] for k in range(4)) / 2
    return World({"mean": 0.0, "sd": 1.0}, z, special.ndtr(z), late=3)


def overlapping(rng, runs):
    walk = np.cumsum(shocks(rng, runs, rounds=ROUNDS + 4), axis=1)
    now, sd = walk[:, :ROUNDS], np.sqrt([1.0, 2, 3, 4])
    ahead = np.concatenate([walk[:, h : h + ROUNDS] for h in (1, 2, 3, 4)], axis=3)
    return World({"mean": now, "sd": sd}, walk[:, 1:], special.ndtr((ahead - now) / sd))


def counts(rng, runs, as_quantiles=False):
    mean = rng.uniform(0.1, 2, (runs, ROUNDS, 1, 1))
    y = rng.poisson(mean)
    pit = rng.uniform(stats.poisson.cdf(y - 1, mean), stats.poisson.cdf(y, mean))
    quantiles = {f"q{level}": stats.poisson.ppf(level, mean) for level in HUB_LEVELS}
    return World(quantiles if as_quantiles else {"family": "poisson", "lambda": mean}, y, pit)


def bare_quantiles(rng, runs):
    """Three quantiles of a skewed outcome, which no interpolation gets right."""
    levels, y = np.array([0.1, 0.5, 0.9]), rng.exponential(size=(runs, ROUNDS, 1, 1))
    values, edges = stats.expon.ppf(levels), np.array([0, *levels, 1])
    cell = np.searchsorted(values, y)
    columns = {f"q{level}": value for level, value in zip(levels, values, strict=True)}
    return World(columns, y, rng.uniform(edges[cell], edges[cell + 1]))


def rare_events(rng, runs):
    p = rng.uniform(0.005, 0.05, (runs, ROUNDS, 1, 1))
    pit = rng.random(p.shape)
    return World({"probability": p}, pit > 1 - p, pit)


def points(rng, runs):
    """True means of a skewed outcome, most of which falls below them."""
    y = rng.gamma(4, size=(runs, ROUNDS, 1, 1))
    return World({"point": 4.0}, y, np.full(y.shape, np.nan))


def revised(rng, runs):
    """First releases are 5% to 30% short, second ones half as much, and third ones right."""
    y = 100 + 10 * shocks(rng, runs)
    short = rng.uniform(0.05, 0.3, y.shape)
    early = (y * (1 - short), y * (1 - short / 2))
    return World({"mean": 100.0, "sd": 10.0}, y, special.ndtr(early[0] / 10 - 10), 0, early)


def rows(world: World, shape: tuple[int, ...], **columns: object) -> pl.DataFrame:
    run, number, series, lead = np.indices(shape).reshape(4, -1)
    values = {
        name: value if isinstance(value, str) else np.broadcast_to(value, shape).ravel() * 1.0
        for name, value in columns.items()
    }
    places = {"run": run, "series": run * shape[2] + series, "origin": number}
    return pl.DataFrame({**places, "time": number + lead + 1, **values}).with_columns(
        pl.col("series").cast(pl.String),
        target=pl.format("t{}", "run") if world.apart else pl.lit("t"),
    )


def alarms_in(world: World) -> pl.DataFrame:
    forecasts = rows(world, world.pit.shape, **world.columns)
    outcomes = pl.concat(
        rows(world, value.shape, value=value).with_columns(as_of=pl.col("time") + world.late + age)
        for age, value in enumerate([*world.early_releases, world.outcome])
    )
    with tempfile.TemporaryDirectory() as folder, Monitor(Path(folder) / "runs.db") as monitor:
        for copy in range(max(world.members, 1)):
            model = pl.lit(f"m{copy}") if world.members else pl.col("run").cast(pl.String)
            monitor.ingest_forecasts(forecasts.with_columns(model=model).drop("run"))
        monitor.ingest_outcomes(outcomes.drop("run", "origin"))
        if not world.apart:
            monitor.set_models("*", role="benchmark")
        monitor.recalibrate()
        found = pl.from_pandas(monitor.alarms(kind="calibration"))
    if world.members:
        return found.filter(model="composite").with_columns(model="target")
    return found.filter(pl.col("model") != "composite")


@cache
def critical_distance(n: int) -> float:
    return stats.kstwo.isf(0.05, n)


def repeated_ks(pit: np.ndarray) -> float:
    """The share of runs that a 5% test of all the PITs so far, every four rounds, ever rejects."""
    rejected = np.zeros(len(pit), bool)
    for rounds in range(4, ROUNDS + 1, 4):
        seen = np.sort(pit[:, :rounds].reshape(len(pit), -1), axis=1)
        n = seen.shape[1]
        distance = np.abs(seen - (np.arange(n) + 0.5) / n).max(axis=1) + 0.5 / n
        rejected |= distance > critical_distance(n)
    return rejected.mean()


CALIBRATED: dict[str, Callable[..., World]] = {
    "One series": normal,
    "50 series, correlation 0.5": partial(normal, series=50, correlation=0.5),
    "50 series, correlation 0.9": partial(normal, series=50, correlation=0.9),
    "Overlapping horizons 1 to 4": overlapping,
    "Outcomes three rounds late": late,
    "Low counts, as Poisson": counts,
    "Low counts, as 23 quantiles": partial(counts, as_quantiles=True),
    "Three bare quantiles": bare_quantiles,
    "Rare events": rare_events,
    "Points": points,
    "First releases that run low": revised,
}
SETTINGS = {"One series": (1, 0.0), "50 series, correlation 0.5": (50, 0.5)}
ERRORS = {
    "SD doubles": ("too_narrow", {"scale": 2.0}),
    "mean shifts by 1 SD": ("too_low", {"shift": 1.0}),
    "mean shifts by 4 SD": ("too_low", {"shift": 4.0}),
    "SD halves": ("too_wide", {"scale": 0.5}),
}


def false_alarms(runs: int, only: str) -> Iterator[str]:
    yield "| Calibrated model | Any alarm in 100 rounds | Repeated Kolmogorov-Smirnov |"
    yield "|---|---|---|"
    for seed, (name, make) in enumerate(CALIBRATED.items()):
        if only in name:
            world = make(np.random.default_rng(seed), runs)
            share = alarms_in(world)["model"].n_unique() / runs
            peer = "" if np.isnan(world.pit).any() else f"{repeated_ks(world.pit):.1%}"
            yield f"| {name} | {share:.2%} | {peer} |"


def delays(runs: int, only: str) -> Iterator[str]:
    yield "| Change at round 30 | Median rounds to the right alarm | Runs with another kind too |"
    yield "|---|---|---|"
    cells = [(setting, error) for setting in SETTINGS for error in ERRORS]
    for seed, (setting, error) in enumerate(cells, start=100):
        if only in (name := f"{setting}: {error}"):
            kind, change = ERRORS[error]
            world = normal(np.random.default_rng(seed), runs, *SETTINGS[setting], **change)
            found = alarms_in(replace(world, outcome=world.outcome[:, :70], pit=world.pit[:, :70]))
            right = found.filter(pl.col("kind") == kind, pl.col("raised_at") > CHANGE)
            waits = right.group_by("model").agg(pl.min("raised_at"))["raised_at"] - CHANGE
            median = np.median([*waits, *[np.inf] * (runs - len(waits))])
            others = found.filter(pl.col("kind") != kind)["model"].n_unique() / runs
            yield f"| {name} | {median:g} | {others:.0%} |"


def composites(runs: int, only: str) -> Iterator[str]:
    yield "| Composite of calibrated members | Any alarm in 100 rounds |"
    yield "|---|---|"
    cells = [("One series", 1), ("Three bare quantiles", 2), ("Rare events", 2)]
    for seed, (setting, members) in enumerate(cells, start=200):
        if only in (name := f"{setting}, composite of {members}"):
            world = CALIBRATED[setting](np.random.default_rng(seed), runs // 4)
            share = alarms_in(replace(world, members=members))["model"].n_unique() / (runs // 4)
            yield f"| {name} | {share:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--only", default="", help="Only the rows whose name holds this text.")
    arguments = parser.parse_args()
    for table in (false_alarms, delays, composites):
        for line in table(arguments.runs, arguments.only):
            print(line, flush=True)
        print()


if __name__ == "__main__":
    main()
