"""A forecast or an outcome that is only an interval stays one."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from prequent import InputError, Monitor

ROUNDS = np.arange(1, 21)
TRUTH = np.random.default_rng(0).normal(10, 1, len(ROUNDS))


def forecasts(model, origins=ROUNDS, **form):
    return pd.DataFrame(
        {"model": model, "target": "y", "origin": origins, "time": origins + 1, **form}
    )


def outcomes(times=ROUNDS + 1, **given):
    return pd.DataFrame({"target": "y", "time": times, "as_of": times, **given})


def with_normals(monitor):
    monitor.ingest_forecasts(forecasts("near", mean=10, sd=1))
    monitor.ingest_forecasts(forecasts("far", mean=11, sd=2))


def results(monitor):
    monitor.recalibrate()
    return [monitor.scores(), monitor.weights(origin="all"), monitor.forecast(origin="all")]


def test_an_interval_forecast_widens_the_envelope_and_changes_nothing_else(monitor):
    with_normals(monitor)
    monitor.ingest_outcomes(outcomes(value=TRUTH))
    before = results(monitor)
    receipt = monitor.ingest_forecasts(forecasts("expert", lower=3, upper=np.inf))
    assert "no shape" in str(receipt)
    for old, new in zip(before, results(monitor), strict=True):
        assert_frame_equal(old, new)
    (row,) = monitor.bounds(quantiles=0.5).itertuples()
    assert (row.lower, row.upper, row.members) == (3, np.inf, 3)
    record = monitor.bounds_record(nominal=0.5)
    assert set(record.unbounded) == {1}
    assert set(record.outside) == {0}


def test_a_target_of_intervals_alone_has_bounds_and_no_composite(monitor):
    monitor.ingest_forecasts(forecasts("a", lower=9, upper=10.5))
    monitor.ingest_forecasts(forecasts("b", lower=9.5, upper=11))
    monitor.ingest_outcomes(outcomes(value=TRUTH))
    assert all(table.empty for table in results(monitor))
    assert monitor.pbox().quantile(0.3) == (9, 11)
    row = monitor.bounds_record(nominal=1).iloc[0]
    assert (row.below, row.above, row.width) == ((TRUTH < 9).mean(), (TRUTH > 11).mean(), 2)
    monitor.retract_forecasts(model="b", origin=20, reason="sent by mistake")
    assert monitor.pbox().quantile(0.3) == (9, 10.5)


def test_beside_a_point_the_interval_is_bounded_and_the_point_is_scored(monitor):
    monitor.ingest_forecasts(forecasts("a", point=10, lower=8, upper=13))
    monitor.ingest_outcomes(outcomes(value=TRUTH))
    monitor.recalibrate()
    assert monitor.scores(model="a").crps.item() == pytest.approx(abs(TRUTH - 10).mean())
    assert monitor.pbox().quantile(0.5) == (8, 13)


def test_interval_outcomes_teach_nothing(monitor, tmp_path):
    exact = ROUNDS <= 8
    with Monitor(tmp_path / "without.db") as other:
        with_normals(other)
        other.ingest_outcomes(outcomes(value=TRUTH)[exact])
        expected = results(other)
        assert "outcomes_overdue" in set(other.alarms().kind)
    with_normals(monitor)
    monitor.ingest_outcomes(outcomes(value=np.where(exact, TRUTH, np.nan), lower=50, upper=60))
    for old, new in zip(expected, results(monitor), strict=True):
        assert_frame_equal(old, new)
    assert monitor.alarms().empty
    assert monitor.outcomes().lower.count() == 12


def test_an_interval_outcome_is_outside_only_if_all_of_it_is(monitor):
    rounds = ROUNDS[:5]
    monitor.ingest_forecasts(forecasts("a", rounds, lower=0, upper=10))
    ends = {"lower": [1, 8, 11, None, 4], "upper": [10, 12, 12, -1, 4]}
    monitor.ingest_outcomes(outcomes(rounds + 1, **ends))
    monitor.recalibrate()
    row = monitor.bounds_record(nominal=0.9).iloc[0]
    assert (row.n, row.below, row.above, row.undecided) == (5, 0.2, 0.2, 0.2)
    assert monitor.outcomes().value.dropna().tolist() == [4]


def test_intervals_are_revised_repeated_withdrawn_and_undone_like_values(monitor):
    time = np.array([2])
    monitor.ingest_forecasts(forecasts("a", time - 1, mean=0, sd=1))
    first = monitor.ingest_outcomes(outcomes(time, lower=-5, upper=5))
    again = monitor.ingest_outcomes(outcomes(time, lower=-5, upper=5, remark="sent twice"))
    assert again.targets[0].outcomes.unchanged == 1
    with pytest.raises(InputError, match="another value"):
        monitor.ingest_outcomes(outcomes(time, lower=-5, upper=6))
    monitor.ingest_outcomes(outcomes(time, lower=3, upper=5, as_of=3))
    monitor.ingest_outcomes(outcomes(time, value=0.5, as_of=4))
    monitor.undo(first.batches[0], reason="a duplicate")
    monitor.recalibrate()

    def fared(**options):
        return tuple(monitor.bounds_record(nominal=0.9, **options).iloc[0][["above", "undecided"]])

    assert [fared(outcomes="first"), fared(as_of=3), fared()] == [(0, 1), (1, 0), (0, 0)]
    assert monitor.scores(outcomes="first").empty
    assert monitor.scores(model="a").ae_median.item() == 0.5
    monitor.ingest_outcomes(outcomes(time, lower=0, upper=1, as_of=5))
    monitor.retract_outcomes(2, as_of=6, reason="a faulty gauge")
    assert monitor.outcomes().empty


@pytest.mark.parametrize(("lower", "upper"), [(2, 1), (-np.inf, np.inf)])
def test_improper_intervals_are_refused(monitor, lower, upper):
    with pytest.raises(InputError, match="cannot be below its lower end"):
        monitor.ingest_forecasts(forecasts("a", lower=lower, upper=upper))
    with pytest.raises(InputError, match="cannot be below its lower end"):
        monitor.ingest_outcomes(outcomes(lower=lower, upper=upper))
