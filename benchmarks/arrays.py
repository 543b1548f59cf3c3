"""The functions on arrays against scoringrules, and a linear pool against the yardstick.

python benchmarks/arrays.py [HUB]
"""

import os
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import scoringrules
from scipy.special import ndtri

import prequent
from harness import cost, shared, unpack
from prequent.core.cores import one_blas_thread, thread_count
from prequent.core.scores import STANDARD_LEVELS

TARGET = "wk inc flu hosp"
ORIGIN = "2025-01-11"
BACKENDS = ("numba", "numpy")
HUB_ENSEMBLES = 12  # its CPU time for one flu round, in units of the yardstick's


def quantile_case(random, count):
    """Their WIS takes the ends of the intervals apart, and is handed them ready."""
    y, levels = random.normal(size=count), STANDARD_LEVELS
    values = random.normal(size=(count, 1)) + random.uniform(0.5, 2, (count, 1)) * ndtri(levels)
    parts = [part.copy() for part in (values[:, 11], values[:, :11], values[:, :11:-1])]
    # Their other backend gives a wrong WIS. Their quantile CRPS is the same number.
    theirs = {
        ("weighted_interval_score", "numba"): partial(
            scoringrules.weighted_interval_score, y, *parts, 2 * levels[:11]
        )
    }
    theirs |= on_backends(scoringrules.crps_quantile, y, values, levels)
    return partial(prequent.wis, outcomes=y, quantiles=values, levels=levels), theirs


def normal_case(random, count):
    (y, mean), sd = random.normal(size=(2, count)), random.uniform(0.5, 2, count)
    ours = partial(prequent.crps_normal, outcomes=y, mean=mean, sd=sd)
    return ours, on_backends(scoringrules.crps_normal, y, mean, sd)


def mixture_case(random, count):
    y, means = random.normal(size=count), random.normal(size=(count, 3))
    sds, weights = random.uniform(0.5, 2, (count, 3)), random.dirichlet(np.ones(3), count)
    ours = partial(prequent.crps_normal_mixture, outcomes=y, means=means, sds=sds, weights=weights)
    return ours, on_backends(scoringrules.crps_mixnorm, y, means, sds, weights)


def sample_case(random, count, draws):
    """Their estimators of the same quantity. The one over all pairs is hopeless for many draws."""
    y, samples = random.normal(size=count), random.normal(size=(count, draws))
    estimators = [("qd", "numba"), ("qd", "numpy"), ("int", "numba")]
    theirs = {
        (f"crps_ensemble {estimator}", backend): partial(
            scoringrules.crps_ensemble, y, samples, estimator=estimator
        )
        for estimator, backend in estimators + [("nrg", "numba")] * (draws <= 100)
    }
    return partial(prequent.crps_samples, outcomes=y, samples=samples), theirs


def on_backends(score, *arguments):
    return {(score.__name__, backend): partial(score, *arguments) for backend in BACKENDS}


CASES = {
    "WIS, 1,000 x 23": partial(quantile_case, count=1000),
    "WIS, 1,000,000 x 23": partial(quantile_case, count=1_000_000),
    "normal, 1,000": partial(normal_case, count=1000),
    "normal, 1,000,000": partial(normal_case, count=1_000_000),
    "mixture, 1,000 x 3": partial(mixture_case, count=1000),
    "mixture, 1,000,000 x 3": partial(mixture_case, count=1_000_000),
    "samples, 1,000 x 50": partial(sample_case, count=1000, draws=50),
    "samples, 100,000 x 50": partial(sample_case, count=100_000, draws=50),
    "samples, 500 x 10,000": partial(sample_case, count=500, draws=10_000),
}


def least_seconds(call, clock=time.perf_counter, *, budget=0.03):
    """The quickest call of as many as fit the budget."""
    times, stop = [], time.perf_counter() + budget
    while not times or time.perf_counter() < stop:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def on_threads(count, call, clock=time.perf_counter):
    with patch.dict(os.environ, PREQUENT_THREADS=str(count)):
        return least_seconds(call, clock)


def compare(name, ours, theirs):
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    expected = ours()

    def timed(label):
        with scoringrules.config_context(numba=label[1] == "numba"):
            np.testing.assert_allclose(theirs[label](), expected, 1e-9, err_msg=f"{name}: {label}")
            return least_seconds(theirs[label])

    trial = {label: timed(label) for label in theirs}
    close = [label for label in trial if trial[label] < 1.5 * min(trial.values())]
    one = every = np.inf
    for _ in range(3):
        trial |= {label: min(trial[label], timed(label)) for label in close}
        one, every = min(one, on_threads(1, ours)), min(every, on_threads(thread_count(), ours))
    best = min(trial, key=trial.get)
    times = f"{trial[best] * 1e3:11.3f}{one * 1e3:10.3f}"
    ratios = f"{trial[best] / one:10.1f}{trial[best] / every:11.1f}"
    print(f"{name:<24}{times}{ratios}   {', '.join(best)}")
    return trial[best] / one


def one_round(hub):
    """`quantiles[task, member, level]`, with NaN where a member did not answer a task."""
    tables = []
    for path in sorted(hub.glob(f"model-output/*/{ORIGIN}-*")):
        if not path.parent.name.startswith("FluSight-"):
            csv = path.suffix == ".csv"
            table = pl.read_csv(path, infer_schema=False) if csv else pl.read_parquet(path)
            rows = table.cast(pl.String).filter(target=TARGET, output_type="quantile")
            numbers = pl.col("output_type_id", "value").str.strip_chars().cast(pl.Float64)
            task = pl.concat_str("location", "target_end_date")
            tables.append(rows.select(numbers, task=task, member=pl.lit(path.parent.name)))
    table = pl.concat(tables)
    places = table.select(pl.col("task", "member", "output_type_id").rank("dense") - 1).to_numpy()
    quantiles = np.full(places.max(axis=0) + 1, np.nan)
    quantiles[tuple(places.T)] = table["value"]
    return quantiles


def check_pool(quantiles, pooled):
    """Each pooled quantile has its level of the members' mean CDF, as far as they state that."""
    edges = np.r_[0, STANDARD_LEVELS, 1]
    present = ~np.isnan(quantiles[:, None, :, 0])
    members, x = quantiles[:, None], pooled[:, :, None, None]
    least = edges[(members < x - 1e-9).sum(axis=3)].mean(axis=2, where=present)
    most = edges[(members <= x + 1e-9).sum(axis=3) + 1].mean(axis=2, where=present)
    np.testing.assert_array_less(least - 1e-4, np.broadcast_to(STANDARD_LEVELS, least.shape))
    np.testing.assert_array_less(np.broadcast_to(STANDARD_LEVELS, most.shape), most + 1e-4)


def pool_against_yardstick(hub):
    quantiles = one_round(hub)
    pool = partial(prequent.linear_pool, quantiles=quantiles, levels=STANDARD_LEVELS)
    check_pool(quantiles, pool())
    ours = min(on_threads(thread_count(), pool, time.process_time) for _ in range(5))
    yardstick = np.inf
    for _ in range(2):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        cost(sys.executable, shared() / "tools" / "yardstick.py", hub, TARGET)
        yardstick = min(yardstick, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    print(
        f"Linear pool of {ORIGIN}, {len(quantiles)} tasks and {quantiles.shape[1]} members: "
        f"{ours * 1e3:.0f} ms of CPU, {ours / yardstick:.4f} of the yardstick's {yardstick:.1f} s "
        f"(goal 0.12), so about {HUB_ENSEMBLES * yardstick / ours:,.0f} times hubEnsembles"
    )
    return ours / yardstick


def main(hub=None):
    """Prints the ratios, and returns them by name. `hub` is the unpacked flu hub."""
    print(f"Speed as a multiple of scoringrules {scoringrules.__version__} (goal 2 on one thread)")
    heads = f"{'theirs, ms':>11}{'ours, ms':>10}{'1 thread':>10}{thread_count():>3} threads"
    print(f"{'':<24}{heads}   their fastest, which has one thread")
    random = np.random.default_rng(0)
    with one_blas_thread():
        ratios = {name: compare(name, *case(random)) for name, case in CASES.items()}
    with tempfile.TemporaryDirectory() as work:
        ratios["linear pool"] = pool_against_yardstick(Path(hub or unpack("flusight", work)))
    return ratios


if __name__ == "__main__":
    main(*sys.argv[1:])
