"""A rolled expansion uses only what was known at each origin."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prequent import Monitor, PrequentError


@pytest.fixture
def series():
    rng = np.random.default_rng(11)
    y = 50 + rng.normal(0, 2, 30).cumsum()
    return pd.DataFrame({"year": range(1990, 2020), "y": y, "x": rng.normal(size=30)})


def issued(monitor):
    rows = monitor.forecast(origin="all", model=["*", "composite"], quantiles=[0.1, 0.9])
    return rows.set_index(["origin", "time", "model", "quantile"])["value"].sort_index()


def plain_quantile(y, steps):
    """The 90% point, `steps` past the end of y, from a line through each value's forerunner."""
    fit = stats.linregress(y[:-steps], y[steps:])
    count, residuals = len(y) - steps, y[steps:] - fit.intercept - fit.slope * y[:-steps]
    leverage = (1 + (y[-1] - y[:-steps].mean()) ** 2 / y[:-steps].var()) / count
    scale = np.sqrt(residuals @ residuals / (count - 2) * (1 + leverage))
    return stats.t.ppf(0.9, count - 2, fit.intercept + fit.slope * y[-1], scale)


@pytest.mark.parametrize("delay", [0, 2])
def test_against_a_plain_loop(monitor, series, delay):
    monitor.expand(series, "y ~ lag(y)", time="year", ahead=2, rounds=6, settings={"delay": delay})
    stored = issued(monitor)
    for year in range(2014, 2020):
        for steps in (1, 2):
            expected = plain_quantile(series.y[series.year <= year].to_numpy(), steps)
            found = stored[year + delay, year + steps, "linear: lag(y)", 0.9]
            assert found == pytest.approx(expected)


def test_a_window_keeps_the_newest_rows(fitted, series):
    rows = fitted(series, "y ~ lag(y)", time="year", rounds=1, window=12)
    assert rows["q0.5"]["no effect"] == pytest.approx(series.y[-12:].mean())


def test_a_revision_counts_from_when_it_was_known(monitor, series):
    revision = pd.DataFrame({"year": [2000], "y": [80.0], "as_of": [2015]})
    versions = pd.concat([revision, series.assign(as_of=series.year)])
    monitor.expand(versions, "y ~ lag(y)", time="year", rounds=8)
    stored = issued(monitor)
    for origin, revised in [(2014, False), (2015, True)]:
        y = series.y.mask((series.year == 2000) & revised, 80.0)[series.year <= origin].to_numpy()
        found = stored[origin, origin + 1, "linear: lag(y)", 0.9]
        assert found == pytest.approx(plain_quantile(y, 1))


def test_later_rows_change_nothing_earlier(monitor, series, tmp_path):
    formula, how = "y ~ time + lag(x)", {"time": "year", "ahead": 2}
    wild = series.assign(
        y=series.y.where(series.year < 2010, 900), x=series.x + (series.year > 2009)
    )
    monitor.expand(wild, formula, **how)
    with Monitor(tmp_path / "short.db") as short:
        short.expand(series[:20], formula, **how)
        pd.testing.assert_series_equal(issued(monitor).loc[:2009], issued(short), check_exact=True)
        short.expand(wild, formula, **how)
        pd.testing.assert_series_equal(issued(monitor), issued(short), check_exact=True)
        assert short.late().empty


def test_fitted_weights_go_to_a_benchmark_and_not_to_priors(monitor, series):
    newest = monitor.expand(series, "y ~ time + lag(y)", time="year", rounds=4).set_index("model")
    np.testing.assert_allclose(monitor.weights(origin=2016).weight, [1 / 6] * 6)
    mixed = (newest.weight * newest["mean"]).sum()
    assert newest["mean"]["expansion"] == pytest.approx(mixed, rel=1e-4)
    assert {"expansion", "composite"} < set(monitor.scores().model)


def test_a_term_must_be_lagged_or_planned(fitted, series):
    with pytest.raises(PrequentError, match="--known-ahead x"):
        fitted(series, "y ~ x", time="year")
    planned = pd.concat([series, pd.DataFrame({"year": [2020], "x": [7.0]})])
    rows = fitted(planned, "y ~ x", time="year", known_ahead=["x"], rounds=1, ahead=2)
    assert rows["mean"]["linear: x"] == pytest.approx(
        np.polyval(np.polyfit(series.x, series.y, 1), 7)
    )
    assert "x=7 (data" in rows.outside.iloc[0]
    assert any("Skipped 1 prediction" in note for note in rows.attrs["notes"])


def test_each_series_has_its_own_season(fitted):
    months = pd.period_range("2020-01", periods=35, freq="M")
    noise = np.random.default_rng(2).normal(0, 0.1, 35)
    peaks = {"north": 9.0, "south": -4.0}
    table = pd.concat(
        pd.DataFrame({"month": months, "shop": shop, "y": noise + peak * (months.month == 12)})
        for shop, peak in peaks.items()
    )
    with pytest.raises(PrequentError, match="--key"):
        fitted(table, "y", time="month")
    rows = fitted(table, "y", time="month", keys=["shop"], rounds=1).loc["expansion"]
    assert set(rows.time) == {"2022-12"}
    assert dict(zip(rows.shop, rows["mean"], strict=True)) == pytest.approx(peaks, abs=0.3)


def test_too_short_a_series(fitted, series):
    with pytest.raises(PrequentError, match="fewer than 10 complete rows"):
        fitted(series[:9], "y", time="year")
