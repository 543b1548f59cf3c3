import json

import numpy as np
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

from prequent import PrequentError, UsageError


def grid(shape):
    origin, series = np.indices(shape).reshape(2, -1)
    frame = pl.DataFrame({"target": "t", "series": series, "origin": origin, "time": origin + 1})
    return frame.cast({"series": pl.String})


def forecasts(shape, model="m", **columns):
    """One-step forecasts, with arrays that run round, series."""
    values = {name: np.broadcast_to(v, shape).ravel() for name, v in (columns or STANDARD).items()}
    return grid(shape).with_columns(model=pl.lit(model), **values)


def outcomes(values, wait=0):
    known = grid(values.shape).with_columns(value=values.ravel(), as_of=pl.col("time") + wait)
    return known.drop("origin")


STANDARD = {"mean": 0.0, "sd": 1.0}


def noise(rounds, series=8, seed=0):
    return np.random.default_rng(seed).normal(size=(rounds, series))


def play(monitor, made, known):
    monitor.ingest_forecasts(made)
    monitor.ingest_outcomes(known)
    monitor.recalibrate()


def story(monitor, kind="calibration", model="m"):
    found = monitor.alarms(kind=kind, model=model)
    return found.sort_values("raised_at").to_dict("records") if len(found) else []


def kinds(monitor):
    return [alarm["kind"] for alarm in story(monitor)]


def relapsing():
    z = noise(120)
    z[20:40] *= 2
    z[95:] *= 2
    return z


def test_a_calibrated_model_raises_nothing(monitor, prequent):
    play(monitor, forecasts((80, 8)), outcomes(noise(80)))
    assert monitor.alarms().empty
    result = prequent("alarms", "--fail-on-alarm")
    assert "Watching 2 models for this long, expect at most 0.08 false" in result.stderr


@pytest.mark.parametrize(
    ("scale", "shift", "kind", "words"),
    [
        (2, 0, "too_narrow", "times wider would have been right"),
        (0.4, 0, "too_wide", "of their width would have been right"),
        (1, 1, "too_low", "about 1.0 SD higher"),
        (1, -1, "too_high", "about 1.0 SD lower"),
    ],
)
def test_one_problem_is_one_alarm_that_explains_itself(monitor, scale, shift, kind, words):
    z = noise(70, 20)
    z[30:] = scale * z[30:] + shift
    play(monitor, forecasts(z.shape), outcomes(z))
    (alarm,) = story(monitor)
    assert (alarm["kind"], alarm["state"]) == (kind, "open")
    assert abs(alarm["since"] - 30) <= 2 < alarm["raised_at"] - 30 <= 20
    assert alarm["evidence"] >= 2000
    assert words in alarm["explanation"]
    assert [each["kind"] for each in story(monitor, model="composite")] == [kind]


def test_a_large_shift_is_not_taken_for_narrow_intervals(monitor):
    z = noise(50)
    z[30:] += 4
    play(monitor, forecasts(z.shape), outcomes(z))
    (alarm,) = story(monitor)
    assert alarm["kind"] == "too_low"
    assert set(monitor.worst_series(model="m")["kind"]) == {"too_low"}


@pytest.mark.parametrize(("scale", "expected"), [(1, []), (3, ["too_narrow"])])
def test_a_composite_of_bare_quantiles_answers_for_their_levels_alone(monitor, scale, expected):
    y = scale * np.random.default_rng(0).standard_t(2, (50, 30))
    stated = {f"q{level}": stats.t.ppf(level, 2) for level in (0.1, 0.5, 0.9)}
    monitor.set_target("t", corrections=False)
    play(monitor, forecasts(y.shape, **stated), outcomes(y))
    assert [each["kind"] for each in story(monitor, model="composite")] == expected


def test_an_alarm_names_its_worst_series(monitor):
    z = noise(40)
    z[:, 5] *= 6
    z[:, 2] *= 3
    play(monitor, forecasts(z.shape), outcomes(z))
    assert [part.split()[1] for part in story(monitor)[0]["worst_series"].split(", ")[:2]] == [
        "5",
        "2",
    ]


def overconfident_forms(shape):
    rng = np.random.default_rng(1)
    z, luck = 2.5 * rng.normal(size=shape), rng.random(shape)
    made = forecasts(shape).drop("mean", "sd")
    draws = made.join(pl.DataFrame({"sample": range(20)}), how="cross")
    edges = np.array([-np.inf, -2, -1, 0, 1, 2, np.inf])
    bins = {"lower": edges[:-1], "upper": edges[1:], "probability": np.diff(stats.norm.cdf(edges))}
    names = pl.DataFrame({"category": ["a", "b", "c"], "probability": [0.05, 0.9, 0.05]})
    sure = np.where(luck < 0.5, 0.03, 0.97)
    return {
        "quantiles": (forecasts(shape, **{"q0.1": -1.28, "q0.5": 0.0, "q0.9": 1.28}), z),
        "samples": (draws.with_columns(value=rng.normal(size=len(draws))), z),
        "histogram": (made.join(pl.DataFrame(bins), how="cross"), z),
        "event": (forecasts(shape, probability=sure), 1.0 * (rng.random(shape) < 0.25 + sure / 2)),
        "categories": (made.join(names, how="cross"), rng.choice(["a", "b", "c"], shape)),
    }


@pytest.mark.slow
@pytest.mark.parametrize("form", ["quantiles", "samples", "histogram", "event", "categories"])
def test_overconfidence_is_caught_in_every_form(monitor, form):
    made, values = overconfident_forms((30, 20))[form]
    play(monitor, made, outcomes(values))
    (alarm,) = story(monitor)
    assert alarm["kind"] == "too_narrow"
    assert "%" in alarm["explanation"]
    assert "nan" not in alarm["explanation"]


@pytest.mark.parametrize(
    ("scale", "shift", "kind"), [(2.5, 0, "errors_growing"), (1, 0.7, "too_low")]
)
def test_points_are_held_to_their_own_record(monitor, scale, shift, kind):
    z = noise(70, 20)
    z[30:] = scale * z[30:] + shift
    play(monitor, forecasts(z.shape, point=0.0), outcomes(z))
    assert kinds(monitor) == [kind]


def test_points_that_fall_far_behind_are_too_low(monitor):
    z = noise(55)
    z[30:] += 4
    play(monitor, forecasts(z.shape, point=0.0), outcomes(z))
    assert "too_low" in kinds(monitor)


def test_the_true_mean_of_a_skewed_count_is_not_too_high(monitor):
    counts = np.random.default_rng(2).poisson(0.3, (80, 20))
    play(monitor, forecasts(counts.shape, point=0.3), outcomes(counts))
    assert kinds(monitor) == []


@pytest.mark.both_databases
def test_an_alarm_clears_and_a_relapse_is_not_covered_by_the_old_note(monitor, prequent):
    made, known = forecasts((120, 8)), outcomes(relapsing())
    play(monitor, made.filter(pl.col("origin") < 40), known.filter(pl.col("time") <= 40))
    prequent("alarms", "--fail-on-alarm", status=3)
    prequent("acknowledge", "--note", "Refit is due")
    prequent("alarms", "--fail-on-alarm")
    (before,) = story(monitor)
    assert (before["state"], before["note"]) == ("acknowledged", "Refit is due")

    play(monitor, made.filter(pl.col("origin") >= 40), known.filter(pl.col("time") > 40))
    first, second = story(monitor)
    assert (first["raised_at"], first["evidence"]) == (before["raised_at"], before["evidence"])
    assert (first["state"], first["note"], second["state"]) == ("cleared", "Refit is due", "open")
    assert 40 < first["cleared_at"] < 95 < second["raised_at"]
    result = prequent("alarms", "--fail-on-alarm", "--format", "json", "--model", "m", status=3)
    assert [alarm["state"] for alarm in json.loads(result.stdout)] == ["open", "cleared"]


def test_a_renamed_model_keeps_its_alarms_and_notes(monitor):
    play(monitor, forecasts((30, 8)), outcomes(2 * noise(30)))
    assert monitor.acknowledge("Known", model="m") == 1
    monitor.rename_model("m", "renamed")
    monitor.recalibrate()
    assert [(a["state"], a["note"]) for a in story(monitor, model="renamed")] == [
        ("acknowledged", "Known")
    ]
    with pytest.raises(PrequentError, match="No open alarm"):
        monitor.acknowledge("Again", model="renamed")


@pytest.mark.slow
def test_rounds_fed_in_pieces_give_the_alarms_of_one_full_run(monitor):
    z = relapsing()
    z[60, 3] = 40
    made = pl.concat([forecasts(z.shape), forecasts((70, 8), "brief")])
    known = pl.concat([outcomes(z - 0.1), outcomes(z, wait=2)])
    known = known.filter(~pl.col("time").is_between(75, 80))
    for start in range(0, 126, 9):
        if len(due := made.filter(pl.col("origin").is_between(start, start + 8))):
            monitor.ingest_forecasts(due)
        monitor.ingest_outcomes(known.filter(pl.col("as_of").is_between(start, start + 8)))
        monitor.recalibrate()
    pieces = monitor.alarms()
    assert pieces["kind"].nunique() >= 4
    monitor.recalibrate(full=True)
    assert_frame_equal(pieces, monitor.alarms(), check_exact=True)


@pytest.mark.parametrize("rounds", [8, 30])
def test_a_later_revision_never_rewrites_an_alarm(monitor, rounds):
    z = noise(rounds)
    play(monitor, forecasts(z.shape), outcomes(3 * z))
    before = story(monitor)
    monitor.ingest_outcomes(outcomes(z, wait=100))
    monitor.recalibrate()
    fixed = ("kind", "raised_at", "evidence", "since")
    assert len(before) == 1
    assert [[a[k] for k in fixed] for a in story(monitor)] == [[before[0][k] for k in fixed]]


@pytest.mark.parametrize(("scale", "expected"), [(1, []), (3, ["too_narrow"])])
def test_low_first_releases_are_not_blamed_on_the_model(monitor, scale, expected):
    y = 100 + 10 * scale * noise(60, 20)
    known = pl.concat([outcomes(0.85 * y), outcomes(y, wait=4)])
    play(monitor, forecasts(y.shape, mean=100.0, sd=10.0), known)
    assert kinds(monitor) == expected


def test_reports_that_are_now_and_then_missing_are_not_blamed_on_the_model(monitor):
    y = 100 + 10 * noise(60, 20)
    first = y * (np.random.default_rng(1).random(y.shape) > 0.04)
    known = pl.concat([outcomes(first), outcomes(y, wait=2)])
    play(monitor, forecasts(y.shape, mean=100.0, sd=10.0), known)
    assert kinds(monitor) == []
    assert story(monitor, "large_revision", None)


def test_a_round_with_no_outcomes_does_not_stop_later_alarms(monitor):
    z = noise(50)
    z[30:] *= 2
    play(monitor, forecasts(z.shape), outcomes(z).filter(pl.col("time") != 20))
    assert kinds(monitor) == ["too_narrow"]


def test_the_rate_of_false_alarms_sets_the_evidence_needed(monitor, prequent):
    play(monitor, forecasts((40, 8)), outcomes(1.5 * noise(40)))
    (usual,) = story(monitor)
    prequent("targets", "set", "t", "--false-alarms", "1 in 10000")
    monitor.recalibrate()
    (strict,) = story(monitor)
    assert strict["evidence"] >= 1e6
    assert strict["raised_at"] > usual["raised_at"]
    for wrong in ("often", "0", "90%"):
        with pytest.raises(UsageError, match="not a rate of false alarms"):
            monitor.set_target("t", false_alarms=wrong)


def test_the_verdict_and_the_alarms_say_why_they_differ(monitor):
    z = noise(100)
    z[10:45] *= 2.5
    play(monitor, forecasts(z.shape), outcomes(z))
    (row,) = monitor.calibration(model="m").to_dict("records")
    assert row["verdict"].startswith("too narrow")
    assert row["alarms"].startswith("too_narrow was cleared on")
    later = noise(120)
    later[100:] *= 2.5
    made, known = forecasts(later.shape), outcomes(later)
    play(monitor, made.filter(pl.col("origin") >= 100), known.filter(pl.col("time") > 100))
    (row,) = monitor.calibration(model="m", start=50, end=99).to_dict("records")
    assert row["verdict"].startswith("calibrated")
    assert "the alarm rests on those rounds" in row["alarms"]


def test_a_regular_member_that_stops_is_missed_until_it_returns(monitor):
    origin = pl.col("origin")
    made = [
        forecasts((40, 2)),
        forecasts((40, 2), "away").filter(~origin.is_between(10, 14), origin < 30),
        forecasts((40, 2), "every third").filter(origin % 3 == 0),
        forecasts((2, 2), "visitor"),
    ]
    play(monitor, made, outcomes(noise(40, 2)))
    found = story(monitor, "stopped_submitting", None)
    assert [(a["model"], a["raised_at"], a["state"]) for a in found] == [
        ("away", 11, "cleared"),
        ("away", 31, "open"),
    ]
    assert found[0]["explanation"] == "It sent nothing for 5 rounds after 9."


def test_overdue_outcomes_are_one_alarm_until_they_come(monitor):
    known, time = outcomes(noise(40, 2), wait=1), pl.col("time")
    held_up = pl.when(time.is_between(10, 16)).then(18).otherwise("as_of").alias("as_of")
    play(monitor, forecasts((40, 2)), known.with_columns(held_up).filter(time < 33))
    first, second = story(monitor, "outcomes_overdue", None)
    assert (first["raised_at"], first["cleared_at"]) == (13, 18)
    assert (second["raised_at"], second["state"]) == (36, "open")


def test_an_outcome_outside_every_range_and_its_correction_are_noted(monitor):
    z = noise(30, 2)
    z[10, 1], z[20, 0] = 70, 8
    made = [forecasts(z.shape), forecasts(z.shape, "wide", mean=0.0, sd=3.0)]
    corrected = outcomes(noise(30, 2), wait=3).filter(time=11, series="1")
    play(monitor, made, pl.concat([outcomes(z), corrected]))
    outside, revision = story(monitor, "operational", None)
    assert (outside["kind"], outside["raised_at"]) == ("outside_all_ranges", 11)
    assert "That for series 1 at horizon 1 from 10 was 70" in outside["explanation"]
    assert (revision["kind"], revision["raised_at"]) == ("large_revision", 14)
    assert outside["state"] == revision["state"] == "cleared"


@pytest.mark.slow
@pytest.mark.parametrize("columns", [STANDARD, {"q0.05": -1.645, "q0.5": 0.0, "q0.95": 1.645}])
def test_a_few_failing_series_are_listed_though_no_alarm_is_open(monitor, prequent, columns):
    z = noise(50, 500)
    z[:, :5] *= 2.5
    play(monitor, forecasts(z.shape, **columns), outcomes(z))
    assert kinds(monitor) == []
    worst = monitor.worst_series(model="m")
    assert sorted(worst["series"]) == list("01234")
    assert set(worst["kind"]) == {"too_narrow"}
    assert "too_narrow" in prequent("alarms", "--model", "m").stdout


def test_compare_names_the_better_model_and_no_other(monitor, prequent):
    shape = (80, 10)
    made = [
        forecasts(shape, name, mean=mean, sd=1.0)
        for name, mean in {"true": 0.0, "high": 1.0, "low": -1.0, "twin": 0.0}.items()
    ]
    play(monitor, made, outcomes(noise(*shape)))
    (row,) = monitor.compare("high", "true").to_dict("records")
    assert row["verdict"] == "true is better"
    assert 0 < row["lower"] < 0.271 < row["upper"]  # the expected difference in CRPS
    assert row["difference"] == pytest.approx(row["score"] - row["score_against"])
    level = monitor.compare("high", "low", history=True)
    assert len(level) == 80
    assert ((level["lower"] < 0) & (level["upper"] > 0)).all()
    assert monitor.compare("true", "twin")["verdict"].item().startswith("no difference")
    assert monitor.compare("low", "composite", by="series")["n"].tolist() == [80] * 10
    prequent("compare", "true", "true", status=2)
    prequent("compare", "true", "nobody", status=1)


def test_reliability_splits_the_brier_score_that_scores_reports(monitor):
    rng = np.random.default_rng(3)
    p = rng.random((60, 10))
    made = [forecasts(p.shape, probability=p), forecasts(p.shape, "shy", probability=p / 2)]
    play(monitor, made, outcomes(1.0 * (rng.random(p.shape) < p)))
    split = monitor.reliability().set_index("model")
    brier = monitor.scores().set_index("model")["brier"][split.index]
    total = split["miscalibration"] - split["discrimination"] + split["uncertainty"]
    assert total.tolist() == pytest.approx(brier.tolist())
    assert split["discrimination"]["shy"] == pytest.approx(split["discrimination"]["m"])
    assert split["miscalibration"]["shy"] > 5 * split["miscalibration"]["m"]
    curve = monitor.reliability(model="m", curve=True)
    assert curve["n"].sum() == 600
    assert curve["recalibrated"].is_monotonic_increasing
    assert monitor.compare("m", "shy")["verdict"].item() == "m is better"


def test_errors_over_time_are_the_standardised_errors_of_each_round(monitor):
    z = noise(12)
    play(monitor, forecasts(z.shape, mean=1.0, sd=2.0), outcomes(1 + 2 * z))
    errors = monitor.errors(model="m")
    assert errors["z_mean"].to_numpy() == pytest.approx(z.mean(axis=1))
    assert errors["z_rms"].to_numpy() == pytest.approx(np.sqrt((z**2).mean(axis=1)))


@pytest.mark.parametrize(
    "command", ["alarms", "worst-series", "reliability", "errors", "compare m composite"]
)
def test_tables_are_empty_before_any_outcome(monitor, prequent, command):
    monitor.ingest_forecasts(forecasts((3, 2)))
    monitor.recalibrate()
    result = prequent(*command.split(), "--format", "json")
    assert json.loads(result.stdout) == []
