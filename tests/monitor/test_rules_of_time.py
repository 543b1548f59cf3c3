from datetime import UTC, datetime

import polars as pl
import pytest

from histories import day, normals, outcomes, points
from prequent import InputError, Monitor


def at_noon(number):
    return lambda: datetime.combine(day(number), datetime.min.time(), UTC).replace(hour=12)


def error(monitor, model="a", **judging):
    """The model's mean absolute error, and the number of forecasts behind it."""
    monitor.recalibrate()
    rows = monitor.scores(model=model, **judging)
    return (rows["ae_median"].item(), rows["n"].item()) if len(rows) else (None, 0)


def first_informed_origin(monitor):
    monitor.set_target("t", method="bma")
    monitor.recalibrate()
    weights = monitor.weights(origin="all", model="a")
    return weights[(weights["weight"] - 0.5).abs() > 1e-9]["origin"].min()


def daily_rivals(days=5):
    return normals(
        *((m, n, n + 1, mean, 1) for n in range(days) for m, mean in (("a", 0), ("b", 3)))
    )


@pytest.mark.parametrize(
    ("delay", "informed"), [(None, 2), ("0", 1), ("2d", 3), ("2", 3), ("12h", 2)]
)
def test_when_an_undated_outcome_becomes_known(monitor, delay, informed):
    monitor.ingest_forecasts(daily_rivals())
    receipt = monitor.ingest_outcomes(outcomes((1, 0.0)), settings={"delay": delay})
    assert "Assumed" in str(receipt)
    assert first_informed_origin(monitor).date() == day(informed)


def test_a_timestamp_is_known_to_the_end_of_its_local_day(monitor):
    monitor.ingest_forecasts(daily_rivals(), timezone="America/New_York")
    late_evening = outcomes((1, 0.0)).with_columns(as_of=pl.lit("2024-01-04T03:00:00Z"))
    monitor.ingest_outcomes(late_evening)
    assert first_informed_origin(monitor).date() == day(2)


def test_an_undated_change_is_known_from_the_moment_of_ingest(store):
    with Monitor(store, now=at_noon(3)) as monitor:
        monitor.ingest_forecasts(points(("a", 0, 1, 10)))
        monitor.ingest_outcomes(outcomes((1, 11)))
        assert monitor.ingest_outcomes(outcomes((1, 15))).targets[0].outcomes.revised == 1
        assert error(monitor, as_of=day(2)) == (1, 1)
        assert error(monitor, as_of=day(3)) == (5, 1)


def test_a_change_at_noon_overrules_a_value_dated_that_day(store):
    with Monitor(store, now=at_noon(3)) as monitor:
        monitor.ingest_forecasts(points(("a", 0, 1, 10)))
        monitor.ingest_outcomes(outcomes((1, 999, 3)))
        assert "known only from now" in str(monitor.ingest_outcomes(outcomes((1, 15))))
        assert (error(monitor), error(monitor, as_of=day(2))) == ((5, 1), (None, 0))
        monitor.ingest_outcomes(outcomes((1, 12, 4)))
        assert error(monitor) == (2, 1)


def test_a_retraction_withdraws_a_value_dated_after_the_newest_origin(monitor):
    task = {"target": "t", "time": [2001]}
    monitor.ingest_forecasts(pl.DataFrame(task | {"model": "a", "origin": 2000, "point": 10}))
    monitor.ingest_outcomes(pl.DataFrame(task | {"value": 999, "as_of": 2002}))
    batch, _ = monitor.retract_outcomes(2001, reason="a slip")
    assert error(monitor) == (None, 0)
    monitor.undo(batch)
    assert error(monitor) == (989, 1)


def test_on_an_integer_clock_a_change_is_known_no_sooner_than_what_it_changes(monitor):
    task = {"target": "t", "time": [2001]}
    monitor.ingest_forecasts(pl.DataFrame(task | {"model": "a", "origin": 2000, "point": 10}))
    monitor.ingest_outcomes(pl.DataFrame(task | {"value": 999, "as_of": 2005}))
    monitor.ingest_outcomes(pl.DataFrame(task | {"value": 15}))
    assert (error(monitor, as_of=2004), error(monitor, as_of=2005)) == ((None, 0), (5, 1))


def test_on_an_integer_clock_ingest_falls_just_after_the_newest_origin(monitor):
    years = {"target": "t", "model": "a", "origin": [2000, 2001], "time": [2001, 2002], "point": 10}
    monitor.ingest_forecasts(pl.DataFrame(years))
    monitor.set_target("t", delay="0")
    for value in (11, 15):
        monitor.ingest_outcomes(pl.DataFrame({"target": "t", "time": [2001], "value": value}))
    assert error(monitor, as_of=2001) == (1, 1)
    assert error(monitor, as_of=2002) == (5, 1)


@pytest.mark.parametrize("ingest", ["ingest_outcomes", "ingest_forecasts"])
def test_two_undated_values_in_one_command_refuse_both_files(monitor, ingest):
    make = outcomes if ingest == "ingest_outcomes" else lambda row: points(("a", 0, *row))
    with pytest.raises(InputError, match="neither is dated") as refusal:
        getattr(monitor, ingest)([make((1, 5)), make((1, 6)), make((2, 7))])
    assert len({problem.source for problem in refusal.value.problems}) == 2
    assert len(monitor.batches()) == 1


def test_another_value_for_a_stored_as_of_needs_restate(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 10)))
    monitor.ingest_outcomes(outcomes((1, 11, 2)))
    with pytest.raises(InputError, match=r"same as_of.*--restate"):
        monitor.ingest_outcomes(outcomes((1, 12, 2)))
    monitor.ingest_outcomes(outcomes((1, 12, 2)), restate=True)
    assert error(monitor) == (2, 1)


def test_a_backfilled_version_does_not_displace_a_later_confirmation(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 0)))
    monitor.ingest_outcomes(outcomes((1, 10, 1), (1, 10, 3)))
    monitor.ingest_outcomes(outcomes((1, 12, 2)))
    assert error(monitor) == (10, 1)
    assert error(monitor, as_of=day(2)) == (12, 1)


def test_an_extreme_revision_keeps_both_versions(monitor):
    both = outcomes((1, 2_000_000_000, 1), (1, -2_000_000_000, 2)).cast({"value": pl.Int32})
    monitor.ingest_outcomes(both)
    assert monitor.outcomes(versions=True)["value"].tolist() == [2e9, -2e9]


@pytest.mark.parametrize(("release", "expected"), [("first", 1), (2, 1), (3, 4), ("latest", 7)])
def test_the_choice_of_release(monitor, release, expected):
    monitor.ingest_forecasts(points(("a", 0, 1, 0)))
    monitor.ingest_outcomes(outcomes((1, 1, 1), (1, 1, 2), (1, 4, 3), (1, 7, 4)))
    assert error(monitor, outcomes=release) == (expected, 1)
    monitor.set_target("t", release=release)
    assert error(monitor) == (expected, 1)
    assert error(monitor, outcomes="latest") == (7, 1)


def test_the_newest_version_issued_by_the_deadline_counts(monitor):
    monitor.set_target("t", step="1d")
    versions = normals(("a", 0, 5, 1, 1, 0), ("a", 0, 5, 2, 1, 1), ("a", 0, 5, 3, 1, 2))
    receipt = monitor.ingest_forecasts(versions)
    monitor.ingest_outcomes(outcomes((5, 0)))
    assert receipt.targets[0].late == 1
    assert "--grace" in str(receipt)
    assert error(monitor) == (2, 1)
    assert monitor.late()["issued_at"].dt.date.tolist() == [day(2)]
    monitor.set_target("t", grace="0")
    assert error(monitor) == (1, 1)


def test_grace_never_reaches_past_the_time(monitor):
    monitor.set_target("t", grace="1w")
    monitor.ingest_forecasts(normals(("a", 0, 1, 1, 1, 2), ("a", 0, 5, 1, 1, 2)))
    assert monitor.late()["time"].dt.date.tolist() == [day(1)]


@pytest.mark.parametrize(
    ("today", "restate", "counts"), [(0, False, 7), (9, False, 1), (9, True, 7)]
)
def test_an_undated_replacement(store, today, restate, counts):
    with Monitor(store, now=at_noon(today)) as monitor:
        monitor.ingest_forecasts(points(("a", 0, 1, 1), ("a", 0, 2, 1)))
        receipt = monitor.ingest_forecasts(points(("a", 0, 1, 7)), restate=restate)
        monitor.ingest_outcomes(outcomes((1, 0), (2, 0)))
        assert receipt.targets[0].late == (counts == 1)
        assert error(monitor, horizon=1) == (counts, 1)
        assert error(monitor, horizon=2) == (1, 1), "a horizon that it omits stands"
        assert monitor.batches()["restated"].tolist() == [False, restate, False]


def test_a_late_file_can_be_restated_afterwards(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 1)))
    monitor.ingest_outcomes(outcomes((1, 0)))
    for restate, counts in ((False, 1), (True, 7)):
        monitor.ingest_forecasts(points(("a", 0, 1, 7)), restate=restate)
        assert error(monitor) == (counts, 1)


def test_a_backfill_restates_history_but_not_what_was_published(monitor):
    monitor.set_target("t", method="bma")
    monitor.ingest_forecasts(daily_rivals())
    first = monitor.recalibrate().run
    published = monitor.forecast(), monitor.weights(origin=day(4))
    monitor.ingest_outcomes(outcomes((1, 0.0, 1)))
    monitor.recalibrate()

    assert not monitor.forecast().equals(published[0])
    assert monitor.forecast(run=first).equals(published[0])
    assert monitor.weights(run=first)["weight"].tolist() == [0.5, 0.5]
    assert monitor.forecast(run=first + 1).equals(monitor.forecast())


def test_a_run_with_only_later_outcomes_publishes_the_same_round(monitor):
    monitor.ingest_forecasts(daily_rivals())
    monitor.recalibrate()
    monitor.ingest_outcomes(outcomes((5, 0.0)))
    summary = monitor.recalibrate()
    assert summary.targets["t"].replayed == 0
    assert monitor.forecast(run=summary.run).equals(monitor.forecast(run=1))


def test_a_known_outcome_is_combined_but_teaches_nothing(monitor):
    monitor.set_target("t", method="bma")
    monitor.ingest_forecasts(normals(("a", 2, 1, 0, 1), ("b", 2, 1, 9, 1)))
    monitor.ingest_outcomes(outcomes((1, 1.0, 1), (1, 0.5, 3)))
    monitor.recalibrate()
    assert monitor.weights()["weight"].tolist() == [0.5, 0.5]
    assert monitor.forecast(quantiles=0.5)["value"].item() == pytest.approx(4.5, abs=0.01)
    assert monitor.scores(model="a")[["n", "n_known"]].to_numpy().tolist() == [[0, 1]]
    assert error(monitor, horizon=-1) == (0.5, 1)


def test_an_outcome_can_depend_on_the_horizon(monitor):
    monitor.ingest_forecasts(points(("a", 0, 2, 0), ("a", 1, 2, 0), ("a", 2, 3, 0)))
    monitor.ingest_outcomes(outcomes((2, 10), (2, 20)).with_columns(horizon=pl.Series([1, 2])))
    assert error(monitor, horizon=1) == (10, 1)
    assert error(monitor, horizon=2) == (20, 1)


def test_a_one_off_quantity_needs_no_time(monitor):
    monitor.ingest_forecasts(points(("a", 0, 1, 3), ("a", 7, 1, 4)).drop("time"))
    monitor.ingest_outcomes(outcomes((1, 5)).drop("time"))
    assert error(monitor) == (1.5, 2)
    assert monitor.forecast()["time"].isna().all()


def test_a_family_counts_before_a_point_from_the_same_model(monitor):
    monitor.ingest_forecasts([points(("a", 0, 1, 9)), normals(("a", 0, 1, 2, 1))])
    monitor.ingest_outcomes(outcomes((1, 0)))
    assert error(monitor) == (2, 1)
