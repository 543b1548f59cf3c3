"""`bounds`, its track record and `total`, from tables in to tables out."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import norm

from prequent import Monitor, UsageError

ROUNDS = np.arange(1, 41)
TRUTH = np.random.default_rng(0).normal(0, 1, len(ROUNDS))
MODELS = {"right": (0, 1), "wide": (0.2, 1.2), "astray": (6, 1)}


def task(origin=1, time=2, **columns):
    return pd.DataFrame({"target": "y", "origin": origin, "time": time, **columns})


def fill(monitor, last=40):
    rounds = ROUNDS[:last]
    for model, (mean, sd) in MODELS.items():
        monitor.ingest_forecasts(task(rounds, rounds + 1, model=model, mean=mean, sd=sd))
    known = {"target": "y", "time": rounds + 1, "as_of": rounds + 1, "value": TRUTH[:last]}
    monitor.ingest_outcomes(pd.DataFrame(known))
    monitor.recalibrate()


def test_bounds_cover_every_member_under_every_scenario_and_no_benchmark(monitor):
    models, scenarios = ["a", "a", "b", "naive"], ["low", "high", "low", "low"]
    monitor.ingest_forecasts(
        task(model=models, scenario=scenarios, mean=[0, 9, 2, 99], sd=[1, 1, 3, 1])
    )
    monitor.set_models("naive", role="benchmark")
    table, z = monitor.bounds(quantiles=[0.05, 0.5]), norm.ppf(0.05)
    assert_allclose(table[["lower", "upper", "members"]], [[2 + 3 * z, 9 + z, 2], [0, 9, 2]])
    assert monitor.bounds(quantiles=0.5, model=["b", "naive"]).upper.item() == 99
    assert monitor.pbox().quantile(0.5)[1] == 9


def test_a_side_that_nobody_stated_is_infinite_or_the_bound_of_the_target(monitor, prequent):
    monitor.ingest_forecasts(task(model=[*"aabb"], quantile=[0.1, 0.9] * 2, value=[1, 5, 2, 8]))
    assert monitor.bounds()[["quantile", "lower", "upper"]].values.tolist() == [
        [0.1, 1, 2],
        [0.9, 5, 8],
    ]
    shown = prequent("bounds", "--quantiles", "0.01,0.5,0.99")
    assert "-inf to 2  1 to 8  5 to inf" in shown.stdout
    assert "--lower 0" in shown.stderr
    monitor.set_target("y", lower=0)
    assert monitor.bounds(quantiles=0.01).lower.item() == 0


def test_categories_have_a_range_of_probabilities(monitor):
    shares = [0.2, 0.8, 0.5, 0.5]
    monitor.ingest_forecasts(task(model=[*"aabb"], category=["up", "down"] * 2, probability=shares))
    table = monitor.bounds().set_index("category")
    assert table.loc[["up", "down"], ["lower", "upper"]].values.tolist() == [[0.2, 0.5], [0.5, 0.8]]


def test_a_member_is_ruled_out_from_its_alarm_on_and_never_in_hindsight(monitor, tmp_path):
    fill(monitor)
    table = monitor.bounds(origin="all", quantiles=0.5, credible=True)
    raised = monitor.alarms(model="astray").raised_at.min()
    assert 1 < raised < 20
    assert_allclose(table.upper, np.where(table.origin < raised, 6, 0.2))
    assert_allclose(table.members, np.where(table.origin < raised, 3, 2))
    assert monitor.pbox(credible=True).quantile(0.5)[1] == pytest.approx(0.2)
    with Monitor(tmp_path / "then.db") as then:
        fill(then, last=20)
        assert_frame_equal(then.bounds(origin="all", quantiles=0.5, credible=True), table[:20])
    alone = monitor.bounds(model="astray", quantiles=0.5, credible=True)
    assert np.isnan(alone.lower.item())
    assert "ruled out every member" in alone.attrs["notes"][0]


def test_the_record_is_a_count_over_the_bounds(monitor, prequent):
    fill(monitor)
    printed = prequent("bounds-record", "--nominal", "0.5", "--format", "csv").stdout
    record = pd.read_csv(io.StringIO(printed)).set_index("envelope")
    for name, row in record.iterrows():
        table = monitor.bounds(origin="all", quantiles=[0.25, 0.75], credible=name == "credible")
        low, high = table.lower.to_numpy()[::2], table.upper.to_numpy()[1::2]
        expected = [40, (low > TRUTH).mean(), (high < TRUTH).mean(), (high - low).mean()]
        assert row[["n", "below", "above", "width"]].tolist() == pytest.approx(expected)
    assert record.width["credible"] < record.width["all"]
    assert set(monitor.bounds_record(as_of=11).n) == {10}
    assert len(monitor.bounds_record(nominal=0.9, by="origin")) == 80


@pytest.fixture
def regions(monitor):
    """Five regions and their sum, at two horizons."""
    for time in (2, 3):
        names, means = [*"abcde", "all"], np.array([1, 2, 3, 4, 5, 15]) * time
        monitor.ingest_forecasts(task(time=time, model="m", series=names, mean=means, sd=1))
    monitor.recalibrate()
    return monitor


def test_totals_over_series_and_over_horizons(regions, prequent):
    options = ["--without", "series=all", "--quantiles", "0.9", "--horizon", "1", "--format", "csv"]
    table = pd.read_csv(io.StringIO(prequent("total", *options).stdout)).set_index("dependence")
    z, (low, high) = norm.ppf(0.9), (table[side] for side in ("lower", "upper"))
    assert set(table.terms) == {5}
    assert low.perfect == high.perfect == pytest.approx(30 + 5 * z)
    assert low.independent <= 30 + 5**0.5 * z <= high.independent < low.independent + 0.05
    assert low.unknown < 30 < high.perfect < high.unknown
    assert "--without series=all" in prequent("total").stderr
    assert "No term has series=ALL" in prequent("total", "--without", "series=ALL").stderr

    weeks = regions.total(over="horizon", where={"series": "b"}, quantiles=0.5, model="m")
    row = weeks.set_index("dependence").loc["perfect"]
    assert (row.model, row.first_time, row.last_time, row.lower) == ("m", 2, 3, 10)
    everything = regions.total(over=["series", "horizon"], quantiles=0.5)
    assert set(everything.terms) == {12}


def test_a_model_that_lacks_a_term_has_no_total(regions):
    regions.ingest_forecasts(task(model="part", series=[*"ab"], lower=0, upper=[1, 2]))
    regions.recalibrate()
    table = regions.total(model="part", horizon=1)
    assert table.empty
    assert "lacking some of the terms" in table.attrs["notes"][0]
    table = regions.total(model="part", horizon=1, where={"series": [*"ab"]}, quantiles=0.5)
    assert table[["lower", "upper"]].values.tolist() == [[0, 3]] * 3


def test_draws_that_share_ids_are_summed_even_beside_quantiles(monitor):
    draws = np.random.default_rng(1).normal(size=50)
    ids, series = np.arange(50), np.repeat([*"ab"], 50)
    paired = task(model="paired", series=series, sample=[*ids, *ids[::-1]])
    monitor.ingest_forecasts(paired.assign(value=[*draws, *(7 - 2 * draws[::-1])]))
    monitor.ingest_forecasts(task(model="paired", series=[*"ab"], quantile=0.5, value=[0, 7]))
    monitor.ingest_forecasts(task(model="apart", series=series, sample=np.arange(100), value=1))
    monitor.recalibrate()
    joint = monitor.total(quantiles=[0.1, 0.75]).query("dependence == 'joint'")
    assert set(joint.model) == {"paired"}
    assert_allclose(joint.lower, np.quantile(7 - draws, [0.1, 0.75], method="inverted_cdf"))


def test_what_cannot_be_asked_is_refused(regions):
    with pytest.raises(UsageError, match="Cannot sum over 'state'"):
        regions.total(over="state")
    with pytest.raises(UsageError, match="Cannot leave out"):
        regions.total(without={"state": "a"})
    with pytest.raises(UsageError, match="covers 12 tasks"):
        regions.pbox()
    with pytest.raises(UsageError, match="up to 1"):
        regions.bounds_record(nominal=90)


@pytest.mark.parametrize(("whole", "terms"), [(15.0, 5), (12.0, 6)])
def test_a_total_leaves_out_a_series_that_has_been_the_sum_of_the_others(monitor, whole, terms):
    sizes = pl.DataFrame(
        {"series": [*"abcde", "all"], "value": [1, 2, 3, 4, 5, whole]}, strict=False
    )
    sizes = sizes.with_columns(target=pl.lit("t"))
    forecasts = sizes.rename({"value": "mean"}).with_columns(sd=1, origin=3, time=4)
    monitor.ingest_forecasts(forecasts, model="m")
    monitor.ingest_outcomes(sizes.join(pl.DataFrame({"time": [1, 2, 3]}), how="cross"))
    monitor.recalibrate()
    total = monitor.total(quantiles=0.5)
    assert set(total["terms"]) == {terms}
    assert any("Left out: series=all" in note for note in total.attrs["notes"]) == (terms == 5)
