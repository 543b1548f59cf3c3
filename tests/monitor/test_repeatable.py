"""No look-ahead, and the same results however the inputs arrive."""

import math
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from histories import all_results, assert_identical, day, history, ingest_in_forms, results
from prequent import Monitor
from prequent.engine.methods import METHODS

seeds = st.integers(0, 10_000)


def few(count):
    """A smaller seed is no simpler a case, so failures are not shrunk."""
    return settings(max_examples=count, phases=[Phase.generate])


def default_first(methods):
    return [pytest.param(m, marks=() if m == "adaptive" else pytest.mark.slow) for m in methods]


def recalibrated(forecasts, versions, method):
    monitor = Monitor(":memory:")
    monitor.set_target("t", method=method)
    ingest_in_forms(monitor, forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate(full=True)
    return monitor


@pytest.mark.parametrize("method", default_first(["adaptive", "bma"]))
@few(5)
@given(seed=seeds, last=st.integers(1, 6))
def test_versions_after_an_origin_leave_its_round_bit_for_bit_the_same(method, seed, last):
    forecasts, versions = history(seed)
    origin = day(7 * last)
    known, later = (
        versions.filter(side) for side in (pl.col("as_of") <= origin, pl.col("as_of") > origin)
    )
    changed = later.sample(fraction=0.6, seed=seed).with_columns(pl.col("value") * -1000)
    added = versions.unique(["series", "time"], maintain_order=True).with_columns(
        as_of=day(7 * last + 1), value=0.0
    )
    tampered = pl.concat([known, added, changed]).unique(["series", "time", "as_of"], keep="first")

    assert_identical(
        results(recalibrated(forecasts, versions, method), end=origin),
        results(recalibrated(forecasts, tampered, method), end=origin),
    )


def test_a_version_dated_at_the_origin_is_known_to_it():
    forecasts, versions = history(1)
    extra = versions.head(0).vstack(
        versions.filter(pl.col("time") == day(7)).head(1).with_columns(as_of=day(49), value=90.0)
    )
    before = recalibrated(forecasts, versions, "bma").weights(origin=day(49))
    after = recalibrated(forecasts, pl.concat([versions, extra]), "bma").weights(origin=day(49))
    assert not before.equals(after)


@pytest.mark.parametrize("method", default_first(METHODS))
@few(2)
@given(seed=seeds)
def test_round_by_round_in_shuffled_files_equals_one_full_run(method, seed):
    forecasts, versions = history(seed, rounds=6)
    with Monitor(":memory:") as monitor:
        monitor.set_target("t", method=method)
        for week in [*range(6), 99]:
            arriving = forecasts.filter(pl.col("origin") == day(7 * week))
            ingest_in_forms(monitor, arriving.sample(fraction=1, shuffle=True, seed=seed))
            known = versions.filter(pl.col("as_of") <= day(7 * week))
            if len(known):
                shuffled = known.sample(fraction=1, shuffle=True, seed=seed)
                monitor.ingest_outcomes(shuffled.partition_by("series"))
            monitor.recalibrate()
        assert_identical(
            all_results(monitor), all_results(recalibrated(forecasts, versions, method))
        )


@pytest.mark.slow
@few(3)
@given(seed=seeds)
def test_backfills_in_any_order_equal_one_full_run(seed):
    forecasts, versions = history(seed, rounds=6)
    pieces = [(ingest_in_forms, part) for part in forecasts.partition_by("model")]
    thirds = versions.sample(fraction=1, shuffle=True, seed=seed).iter_slices(
        len(versions) // 3 + 1
    )
    pieces += [(Monitor.ingest_outcomes, part) for part in thirds]
    with Monitor(":memory:") as monitor:
        for place in np.random.default_rng(seed).permutation(len(pieces)):
            ingest, part = pieces[place]
            ingest(monitor, part)
            monitor.recalibrate()
        full = recalibrated(forecasts, versions, "adaptive")
        assert_identical(all_results(monitor), all_results(full))


def test_a_new_round_replays_only_itself_and_a_backfill_goes_back_to_a_checkpoint(monitor):
    forecasts, versions = history(3, rounds=60, series=1)
    monitor.ingest_forecasts(forecasts.filter(pl.col("origin") < day(7 * 59)))
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    monitor.ingest_forecasts(forecasts)
    assert monitor.recalibrate().targets["t"].replayed == 1
    assert monitor.recalibrate().run is None

    monitor.exclude("a", day(7 * 53), reason="test")
    assert monitor.recalibrate().targets["t"].replayed == 10
    stepwise = all_results(monitor)
    monitor.recalibrate(full=True)
    assert_identical(stepwise, all_results(monitor))


def plain_bayes(forecasts, versions, origin):
    """Draper's equation 6 by loops, for models that answer every task."""
    logs = {}
    for row in forecasts.filter(pl.col("origin") < origin).to_dicts():
        own = versions.filter(series=row["series"], time=row["time"]).sort("as_of").to_dicts()
        known = [version for version in own if version["as_of"] <= origin]
        if known and known[0]["as_of"] > row["origin"]:
            density = NormalDist(row["mean"], row["sd"]).pdf(known[-1]["value"])
            logs[row["model"]] = logs.get(row["model"], 0) + math.log(density)
    odds = {model: math.exp(log - max(logs.values())) for model, log in logs.items()}
    return {model: each / sum(odds.values()) for model, each in odds.items()}


@pytest.mark.parametrize("seed", range(3))
def test_bma_equals_a_plain_loop_over_what_was_known(monitor, seed):
    forecasts, versions = history(seed)
    first = forecasts.filter(model="a").with_columns(sd=2.0)
    forecasts = pl.concat(
        [first, first.with_columns(pl.col("mean") + 0.3, model=pl.lit("b"), sd=1.8)]
    )
    monitor.set_target("t", method="bma")
    monitor.ingest_forecasts(forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    for week in range(5, 8):
        weights = monitor.weights(origin=day(7 * week)).set_index("model")["weight"].to_dict()
        assert weights == pytest.approx(plain_bayes(forecasts, versions, day(7 * week)), rel=1e-9)


def test_results_do_not_depend_on_the_sizes_that_bound_memory(monkeypatch):
    forecasts, versions = history(7)
    usual = all_results(recalibrated(forecasts, versions, "adaptive"))
    monkeypatch.setattr("prequent.engine.feed._CHUNK_NUMBERS", 100)
    monkeypatch.setattr("prequent.engine.scoring._VALUES_AT_ONCE", 100)
    monkeypatch.setattr("prequent.engine.memory._ROWS_HELD", 0)
    monkeypatch.setattr("prequent.engine.memory._PIECES_AT_ONCE", 2)
    monkeypatch.setattr("prequent.store.update._BATCH_BYTES", 1000)
    monkeypatch.setattr("prequent.store.spool._IN_MEMORY", 1)
    monitor = recalibrated(forecasts, versions, "adaptive")
    assert_identical(usual, all_results(monitor))
    assert monitor.scores(outcomes="latest")["n"].tolist() == monitor.scores()["n"].tolist()
