"""Legal tables whose names, clocks or horizons are not the usual ones."""

import io

import polars as pl
import pytest

from prequent import InputError, Monitor
from prequent.errors import PrequentError, UsageError
from prequent.reporting.table import Table


def table(*lines):
    rows = pl.read_csv(io.StringIO("\n".join(lines)), infer_schema=False)
    return rows.with_columns(pl.lit("y").alias("target"))


def points(*tasks, extra=""):
    return table(f"model,point,origin,time{extra}", *(f"a,1,{task}" for task in tasks))


def exported(monitor, folder):
    monitor.export_store(folder / "export")
    copy = Monitor(folder / "copy.db")
    copy.ingest_export(folder / "export")
    copy.recalibrate()
    return copy


def test_keys_may_be_named_like_the_columns_of_results(monitor, tmp_path):
    keys = ["n", "round", "scale", "row", "index", "task", "late", "own", "family", "category"]
    named = {key: pl.lit("u") for key in keys}
    forecasts = table("model,origin,time,mean,sd", "a,1,2,0,1", "b,1,2,1,1").with_columns(**named)
    monitor.ingest_forecasts(forecasts, keys=keys)
    monitor.ingest_outcomes(table("time,value", "2,0").with_columns(**named))
    monitor.recalibrate()
    for rows in (monitor.forecast(model="*"), monitor.audit(), monitor.bounds()):
        assert (rows[keys] == "u").all(axis=None)
    assert len(monitor.outcomes(where={"round": "u"})) == 1
    assert monitor.models()["late"].tolist() == [0, 0]
    scores = monitor.scores(by="series")
    assert scores[["key:n", "n", "round"]].to_numpy().tolist() == [["u", 1, "u"]] * 3
    with exported(monitor, tmp_path) as copy:
        assert copy.scores(by="series").equals(scores)


@pytest.mark.parametrize("key", ["quantile", "lower", "usual"])
def test_a_key_named_like_a_column_of_the_export_comes_back(monitor, tmp_path, key):
    monitor.ingest_forecasts(table(f"model,origin,time,{key},q0.1,q0.9", "a,1,2,u,0,2"), keys=key)
    monitor.ingest_outcomes(table(f"time,{key},value", "2,u,1"))
    monitor.recalibrate()
    assert monitor.forecast()["quantile"].tolist() == [0.1, 0.5, 0.9]
    with exported(monitor, tmp_path) as copy:
        assert copy.scores(by="series").equals(monitor.scores(by="series"))
        assert copy.scores(by="series")[key].tolist() == ["u", "u"]


def test_a_table_is_not_written_under_the_ending_of_another_format(tmp_path):
    with pytest.raises(UsageError, match=r"End it in \.csv"):
        Table(pl.DataFrame({"a": [1]})).write(tmp_path / "plan.xlsx")
    assert not (tmp_path / "plan.xlsx").exists()


def test_a_key_called_location_is_not_the_location_of_a_t(monitor, tmp_path):
    forecasts = table("model,origin,time,location,family,loc,scale,df", "a,1,2,01,t,50,2,5")
    with pytest.raises(InputError, match="--map t_location=COLUMN"):
        monitor.ingest_forecasts(forecasts, keys="location")
    monitor.ingest_forecasts(forecasts, keys="location", rename={"t_location": "loc"})
    with exported(monitor, tmp_path) as copy:
        median = copy.forecast(model="a", quantiles=0.5)
    assert median[["location", "value"]].to_numpy().tolist() == [["01", 50]]


@pytest.mark.parametrize(
    ("tasks", "horizons"),
    [
        (["2024-01-06,2024-01-20,2"], [2]),
        (["2024-01-06,2024-01-13,1", "2024-01-06,2024-01-27,3"], [1, 3]),
        (["1980,1986,6"], [6]),
    ],
)
def test_a_horizon_column_gives_the_step(monitor, tmp_path, tasks, horizons):
    monitor.ingest_forecasts(points(*tasks, extra=",horizon"))
    monitor.recalibrate()
    with exported(monitor, tmp_path) as copy:
        for each in (monitor, copy):
            assert each.forecast(quantiles=0.5)["horizon"].tolist() == horizons


def test_a_step_that_later_times_do_not_fit_is_dropped(monitor):
    for task in ("2024-01-08,2024-01-13,1", "2024-01-15,2024-01-20,1"):
        monitor.ingest_forecasts(points(task, extra=",horizon"))
    assert monitor.targets()["step"].item() == "1w"


@pytest.mark.parametrize(
    ("origin", "times", "step"),
    [
        ("2024-01-15", ["2024-02-15", "2024-03-15"], "1mo"),
        ("2024-01-05T10:00", ["2024-01-06"], "1d"),
        ("2024-01-05T00:00", [f"2024-01-05T0{n}:00:00.00{n * n}1" for n in (1, 2, 3)], "1h"),
        ("2024-10-27T01:00+02:00", ["2024-10-27T02:00+02:00", "2024-10-27T02:00+01:00"], "1h"),
    ],
)
def test_the_common_step(monitor, origin, times, step):
    tasks = [f"{origin},{time}" for time in times]
    monitor.ingest_forecasts(points(*tasks), timezone="Europe/Oslo")
    assert monitor.targets()["step"].item() == step


@pytest.mark.parametrize("beforehand", [True, False])
def test_a_step_setting_turns_horizons_into_times(monitor, beforehand):
    if beforehand:
        monitor.set_target("y", step="1w")
    forecasts = table("model,point,origin,horizon", "a,1,2024-01-06,2")
    monitor.ingest_forecasts(forecasts, settings={} if beforehand else {"step": "1w"})
    monitor.recalibrate()
    assert str(monitor.forecast(quantiles=0.5)["time"].item().date()) == "2024-01-20"


@pytest.mark.parametrize("order", [1, -1])
def test_the_order_of_files_does_not_decide_the_clock(monitor, order):
    midnight = points("2024-01-01T23:00,2024-01-02T00:00")
    later = table("model,mean,sd,origin,time", "b,0,1,2024-01-02T00:00,2024-01-02T01:00")
    monitor.ingest_forecasts([midnight, later][::order])
    assert monitor.targets()[["clock", "step"]].to_numpy().tolist() == [["timestamp", "1h"]]


@pytest.mark.parametrize(("step", "clock"), [("1h", "timestamp"), (None, "date")])
def test_midnights_are_dates_unless_the_step_says_otherwise(monitor, step, clock):
    forecasts = points("2024-01-01T00:00,2024-01-02T00:00")
    receipt = monitor.ingest_forecasts(forecasts, settings={"step": step})
    assert monitor.targets()["clock"].item() == clock
    assert ("--clock timestamp" in str(receipt)) == (clock == "date")


@pytest.mark.parametrize(
    ("origins", "time", "period"),
    [
        (["2024-01-05", "2024-01-20"], "2024Q2", "2024-01"),
        (["2024-01-05T06:00", "2024-01-05T18:00"], "2024-01-06", "2024-01-05"),
    ],
)
def test_rounds_within_one_period_stay_apart(monitor, tmp_path, origins, time, period):
    monitor.ingest_forecasts(points(*(f"{origin},{time}" for origin in origins)))
    monitor.recalibrate()
    with exported(monitor, tmp_path) as copy:
        for each in (monitor, copy):
            assert each.forecast(origin=period)["origin"].nunique() == 2
            assert each.weights(start=period, end=period)["origin"].nunique() == 2
            assert each.forecast(origin=origins[0])["origin"].nunique() == 1


def test_a_model_that_gives_only_intervals_is_shown(monitor, prequent):
    monitor.ingest_forecasts(table("model,origin,time,lower,upper", "a,1,2,3,4"))
    monitor.recalibrate()
    assert monitor.forecast(model="a")[["lower", "upper"]].to_numpy().tolist() == [[3, 4]]
    assert "upper" in prequent("forecast", "--model", "a").stdout


def test_an_event_either_happens_or_not(monitor):
    monitor.ingest_forecasts(table("model,origin,time,probability", "a,1,2,0.3"))
    with pytest.raises(InputError, match=r"outcome for 2 is 4\.5"):
        monitor.ingest_outcomes(table("time,value", "2,4.5"))
    assert monitor.outcomes().empty


def test_a_model_cannot_take_the_earlier_name_of_another(monitor):
    monitor.ingest_forecasts(table("model,origin,time,point", "a,1,2,0", "b,1,2,1"))
    monitor.rename_model("a", "z")
    with pytest.raises(PrequentError, match="earlier name of 'z'"):
        monitor.rename_model("b", "a")
    monitor.rename_model("z", "a")
    assert monitor.models()["model"].tolist() == ["a", "b"]


def test_an_exclusion_does_not_keep_the_clock_of_undone_data(monitor):
    monitor.ingest_forecasts(points("2024-01-06,2024-01-13"))
    monitor.exclude("a", "2024-01-06", reason="late")
    monitor.undo(1)
    monitor.ingest_forecasts(points("1,2"))
    assert monitor.targets()["clock"].item() == "integer"


def test_a_withdrawal_before_any_value_does_not_make_an_outcome_known(monitor):
    monitor.ingest_forecasts(points("1,2"))
    monitor.ingest_outcomes(table("time,as_of,value,withdrawn", "2,1,,true", "2,3,5,"))
    monitor.recalibrate()
    assert monitor.scores(model="a")["n"].item() == 1


@pytest.mark.parametrize("general", [0, 9])
def test_an_outcome_for_one_horizon_outranks_that_for_all(monitor, general):
    monitor.ingest_forecasts(points("1,2"))
    monitor.ingest_outcomes(table("time,horizon,value", "2,1,3", f"2,,{general}"))
    monitor.recalibrate()
    assert monitor.scores(model="a")["ae_median"].item() == 2


def test_options_that_cannot_apply_are_not_passed_over(monitor, prequent):
    monitor.ingest_forecasts(points("1,2"))
    monitor.recalibrate()
    prequent("forecast", "--run", 1, "--model", "a", status=2)
    said = prequent("models", "set", "a", "--prior", 2, "--target", "typo").stderr
    assert "No model fits 'a' in 'typo'" in said


def test_what_came_before_any_origin_is_exported(monitor, tmp_path):
    monitor.ingest_forecasts(points("1,2"), restate=True)
    with exported(monitor, tmp_path) as copy:
        assert copy.models()["forecasts"].item() == 1


def test_an_exclusion_of_what_was_retracted_does_not_spoil_an_export(monitor, tmp_path):
    monitor.ingest_forecasts(points("1,2", "2,3"))
    monitor.exclude("a", 1, reason="doubtful")
    monitor.retract_forecasts(1, model="a", reason="wrong")
    with exported(monitor, tmp_path) as copy:
        assert copy.models()["forecasts"].item() == 1


def test_python_options_need_not_be_text(monitor):
    forecasts = table("model,time,site,point", "a,1,7,2", "a,1,8,2", "a,2,7,-999")
    receipt = monitor.ingest_forecasts(
        forecasts, origin=0, keys="site", where={"site": 7}, missing=[-999]
    )
    assert receipt.targets[0].forecasts.new == 1


def test_settings_are_reset_by_the_names_of_their_options(monitor, prequent):
    monitor.ingest_forecasts(points("1,2"))
    before = monitor.targets()
    prequent("targets", "set", "y", "--false-alarms", "1%", "--order", "a,b")
    prequent("targets", "set", "y", "--reset", "false-alarms", "--reset", "order")
    assert monitor.targets().equals(before)
    with pytest.raises(UsageError, match="no setting 'stepp'"):
        monitor.set_target("y", stepp=None)
