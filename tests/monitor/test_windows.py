"""A run looks only at the rounds that changed, and leaves what a full run would leave."""

import numpy as np
import polars as pl
import pytest

from histories import day, history, normals, outcomes
from prequent import Monitor
from prequent.store import schema
from prequent.store.inputs import _Reader

TABLES = ("rounds", "issued", "weights", "alarm_events", "scores")


def cache(monitor):
    with monitor.database.read() as connection:
        tables = {name: schema.metadata.tables[name] for name in TABLES}
        found = {
            name: connection.execute(table.select().order_by(*table.primary_key)).all()
            for name, table in tables.items()
        }
        results = schema.results.select().with_only_columns(*schema.results.c["survey", "scales"])
        return found | {"results": connection.execute(results).all()}


def forecast(model, origin, time, series="s0", **more):
    return normals((model, origin, time, 50.0, 9.0), series=series, **more)


def outcome(time, value, as_of, series="s0"):
    return outcomes((time, value, as_of), series=series)


# Each is made to a store that has been recalibrated, on top of those before it.
STORIES = {
    "forecasts": [
        lambda m: m.ingest_forecasts(forecast("new", 24, 35, "s9")),
        lambda m: m.undo(3, reason="a slip"),
        lambda m: m.ingest_forecasts(forecast("a", 42, 45)),  # which makes the step a day
    ],
    "outcomes": [
        lambda m: m.ingest_outcomes(pl.concat([outcome(7, 1.0, 40), outcome(49, 2.0, 100)])),
        lambda m: m.ingest_forecasts(forecast("a", 42, 49)),
        lambda m: m.ingest_outcomes(outcome(28, 2.0, 20)),
    ],
    "models": [
        lambda m: m.exclude("a", day(21), reason="a slip"),
        lambda m: m.set_models("d", role="benchmark"),
        lambda m: m.rename_model("a", "z"),
    ],
    "zeros": [
        lambda m: m.set_target("t", absent="zero", release=2),
        lambda m: m.ingest_forecasts(forecast("a", 35, 91, "s9")),
        lambda m: m.ingest_outcomes(outcome(98, 2.0, 100)),
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("story", STORIES)
def test_each_change_in_small_windows_leaves_the_bytes_of_a_full_run(monitor, monkeypatch, story):
    monkeypatch.setattr("prequent.engine.scoring._FORECASTS_PER_SHEET", 5)
    monkeypatch.setattr("prequent.engine.history._TASKS_PER_ERA", 10)
    forecasts, versions = history(5, rounds=6)
    monitor.set_target("t", method="adaptive" if story == "outcomes" else "mean")
    monitor.ingest_forecasts(forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    for change in STORIES[story]:
        before = cache(monitor)
        change(monitor)
        with monkeypatch.context() as small:
            small.setattr("prequent.engine.stock.Stock.at_once", 25)
            monitor.recalibrate()
        stepwise = cache(monitor)
        monitor.recalibrate(full=True)
        assert stepwise == cache(monitor) != before


@pytest.mark.both_databases
def test_a_new_round_and_an_old_revision_read_and_rewrite_only_their_rounds(monitor, monkeypatch):
    def week(n):
        return pl.concat(forecast(model, 7 * n, 7 * n + 7) for model in "ab")

    monitor.set_target("t", method="equal")
    monitor.ingest_forecasts(pl.concat(week(n) for n in range(20)))
    monitor.ingest_outcomes(outcomes(*((7 * n, n * n, 7 * n) for n in range(20)), series="s0"))
    monitor.recalibrate()
    before = cache(monitor)["scores"]

    monitor.ingest_forecasts(week(20))
    monitor.ingest_outcomes(outcomes((140, 400.0, 140), (28, -5.0, 139), series="s0"))
    read, usual = set(), _Reader.forecasts
    monkeypatch.setattr(
        _Reader, "forecasts", lambda self, origins: read.update(origins) or usual(self, origins)
    )
    monitor.recalibrate()
    after = cache(monitor)["scores"]
    assert sorted(read) == [after[n].origin for n in (3, 19, 20)]
    assert [row.number for row in after if row not in before] == [3, 19, 20]


def test_errors_are_scaled_by_each_series_changes_up_to_the_origin():
    values = {"x": [1.0, 4.0, 2.0, 9.0, 7.0], "w": [10.0, 10.0, 30.0, 20.0, 60.0]}
    with Monitor(":memory:") as monitor:
        for name, own in values.items():
            first = 0 if name == "x" else 2
            rows = [forecast("a", n, n + 1, name) for n in range(first, 4)]
            monitor.ingest_forecasts(pl.concat(rows))
            monitor.ingest_outcomes(outcomes(*((n, v, n) for n, v in enumerate(own)), series=name))
        monitor.recalibrate()
        table = monitor.scores(model="a", by=["series", "origin"]).sort_values(["series", "origin"])
    expected = [30 / 10, 10 / 10, np.nan, 48 / 3, 41 / 2.5, 43 / 4]
    assert table["scaled_error"].tolist() == pytest.approx(expected, nan_ok=True)


def test_scores_as_of_a_day_before_any_round_need_no_stored_results(monitor):
    monitor.ingest_forecasts(forecast("a", 7, 14))
    with pytest.warns(UserWarning, match="out of date"):
        assert monitor.scores(as_of=day(0)).empty
