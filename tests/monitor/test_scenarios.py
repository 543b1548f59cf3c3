from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from scipy import stats

from histories import (
    all_results,
    assert_identical,
    day,
    history,
    normals,
    outcomes,
    points,
    results,
)
from prequent import Monitor, UsageError
from prequent.engine.methods import METHODS
from prequent.engine.methods.method import Method
from prequent.monitor.sliders import Trials

MEANS = {("boom", "a"): 4, ("boom", "b"): 6, ("bust", "a"): 0, ("bust", "b"): 1}


def worlds(means=MEANS, origins=(0,), **constants):
    return pl.concat(
        normals((model, n, n + 1, float(mean), 2), scenario=scenario, **constants)
        for (scenario, model), mean in means.items()
        for n in origins
    )


def joint(weights):
    return weights.set_index(["scenario", "model"])["weight"].to_dict()


def chances(monitor, **selection):
    return monitor.scenarios(**selection).set_index("scenario")["probability"].to_dict()


def test_bma_is_bayes_rule_on_scenarios_and_models_together(monitor):
    monitor.set_target("t", method="bma")
    monitor.set_scenario("boom", prior=0.7)
    monitor.set_models("a", prior=3)
    monitor.ingest_forecasts(worlds(origins=(0, 1, 2)))
    monitor.ingest_outcomes(outcomes((1, 9.0, 1), (1, 3.0, 2), (2, 2.0, 2), (3, 5.0, 3)))
    monitor.recalibrate()

    def posterior(*values):
        odds = {}
        for (scenario, model), mean in MEANS.items():
            odds[scenario, model] = {"boom": 0.7, "bust": 0.3}[scenario] * {"a": 3, "b": 1}[model]
            for value in values:
                odds[scenario, model] *= NormalDist(mean, 2).pdf(value)
        return {pair: each / sum(odds.values()) for pair, each in odds.items()}

    assert joint(monitor.weights(origin=day(0))) == pytest.approx(posterior())
    assert joint(monitor.weights(origin=day(1))) == pytest.approx(posterior(9))
    assert joint(monitor.weights(origin=day(2))) == pytest.approx(posterior(3, 2))
    assert joint(monitor.weights(origin=day(2), horizon=1)) == pytest.approx(posterior(3, 2))
    final = posterior(3, 2, 5)
    assert joint(monitor.weights()) == pytest.approx(final)
    assert chances(monitor)["boom"] == pytest.approx(final["boom", "a"] + final["boom", "b"])


def test_the_audit_has_drapers_three_parts(monitor):
    monitor.ingest_forecasts(worlds())
    monitor.recalibrate()
    row = monitor.audit().iloc[0]
    parts = row[["mean", "between_scenarios", "between_models", "within_models", "adjustment"]]
    assert parts.tolist() == pytest.approx([2.75, 2.25**2, (1 + 0.25) / 2, 4, 0])
    assert row["within_models_share"] == pytest.approx(4 / row["variance"])


def test_a_model_that_skips_a_scenario_neither_moves_it_nor_is_blamed_for_it(monitor):
    with Monitor(":memory:") as without:
        for each, means in ((without, MEANS), (monitor, MEANS | {("boom", "c"): 50})):
            each.ingest_forecasts(worlds(means))
            each.ingest_outcomes(outcomes((1, 0.5)))
            each.recalibrate()
        assert chances(monitor) == pytest.approx(chances(without))
    assert chances(monitor)["bust"] > 0.5
    weights = monitor.weights(origin=day(0))
    assert weights.groupby("scenario")["weight"].sum().tolist() == pytest.approx([0.5, 0.5])
    assert ("bust", "c") not in joint(weights)
    split = monitor.scores(model="c", by="scenario")
    assert split["scenario"].tolist() == ["boom"]
    assert monitor.scores(model="c")["crps"].item() < split["crps"].item() / 3


def test_a_forecast_with_no_scenario_holds_under_all_of_them(monitor):
    monitor.ingest_forecasts([worlds(), normals(("plain", 0, 1, 2, 2))])
    monitor.recalibrate()
    weights = joint(monitor.weights())
    assert (weights["boom", "plain"], weights["bust", "plain"]) == pytest.approx((1 / 6, 1 / 6))


def test_a_round_of_many_series_counts_as_one_outcome(monitor):
    with Monitor(":memory:") as single:
        for each, count in ((single, 1), (monitor, 20)):
            each.ingest_forecasts([worlds(series=str(n)) for n in range(count)])
            each.ingest_outcomes([outcomes((1, 0.5), series=str(n)) for n in range(count)])
        assert chances(monitor) == pytest.approx(chances(single))


def test_targets_in_a_group_share_what_their_outcomes_say(monitor):
    monitor.ingest_forecasts([worlds(), worlds(origins=(0, 5), target="u")])
    for name in "tu":
        monitor.set_target(name, scenario_group="economy")
    monitor.recalibrate()
    monitor.ingest_outcomes(outcomes((1, 0.5)))
    assert set(monitor.recalibrate().targets) == {"t", "u"}
    bust = monitor.weights(target="u", origin="all").query("scenario == 'bust'")
    assert bust.groupby("origin")["weight"].sum().tolist() == pytest.approx(
        [0.5, chances(monitor, target="t")["bust"]]
    )
    assert monitor.scenarios(target="u", history=True)["as_of"].nunique() == 2


@pytest.mark.parametrize("method", ["adaptive", "bma"])
def test_scenarios_look_no_further_than_the_origin(monitor, method):
    forecasts, versions = history(4, rounds=6)
    both = pl.concat(
        forecasts.with_columns(pl.col("mean") + shift, scenario=pl.lit(name)).sample(
            fraction=0.9, seed=shift
        )
        for name, shift in (("low", 0), ("high", 2))
    )
    monitor.set_target("t", method=method)
    monitor.ingest_forecasts(both.filter(pl.col("origin") <= day(28)))
    monitor.ingest_outcomes(versions.filter(pl.col("as_of") <= day(28)))
    monitor.recalibrate()
    then = results(monitor)
    monitor.ingest_forecasts(both)
    monitor.ingest_outcomes(versions)
    assert monitor.recalibrate().targets["t"].replayed == 1
    stepwise = all_results(monitor)
    monitor.recalibrate(full=True)
    assert_identical(stepwise, all_results(monitor))
    assert_identical(then, results(monitor, end=day(28)))


@pytest.mark.parametrize(("spread", "variance"), [("3", 9), ("10%", 4), (None, 0)])
def test_points_take_an_assumed_spread_or_say_that_it_is_missing(monitor, spread, variance):
    monitor.ingest_forecasts(points(("a", 0, 1, -20)), settings={"spread": spread})
    monitor.recalibrate()
    audit = monitor.audit()
    assert audit["within_models"].item() == pytest.approx(variance)
    assert (
        bool(audit.attrs["notes"]) == bool(monitor.ask(above=0).attrs["notes"]) == (spread is None)
    )


@pytest.fixture
def plus_or_times(monitor):
    monitor.set_target("t", method="bma")
    monitor.ingest_forecasts(
        normals(
            *(
                (m, n, n + 1, mean, v**0.5)
                for n in (0, 5)
                for m, mean, v in (("plus", 5, 2), ("times", 0, 26))
            )
        )
    )
    monitor.ingest_outcomes(outcomes((1, 7.59)))
    monitor.set_models("plus", prior=2)
    monitor.recalibrate()
    return monitor


def test_four_answers_to_one_question(plus_or_times):
    plus, times = NormalDist(5, 2**0.5).cdf(-5), NormalDist(0, 26**0.5).cdf(-5)
    rows = plus_or_times.ask(below=-5).set_index("answer")
    assert rows.loc["model", "value"].tolist() == pytest.approx([plus, times])
    assert rows.loc["prior mixture", "value"] == pytest.approx((2 * plus + times) / 3)
    assert rows.loc["composite", "value"] == pytest.approx(0.8032 * plus + 0.1968 * times, rel=1e-3)
    assert rows.loc["envelope", ["lower", "upper"]].tolist() == pytest.approx([plus, times])
    assert "times (weight 0.20) gives it 16%" in rows.loc["composite", "warning"]


def test_tried_priors_are_not_stored_and_a_range_gives_a_range(plus_or_times):
    def composite(priors):
        return plus_or_times.ask(quantile=0.01, priors=priors).set_index("answer").loc["composite"]

    ends = [composite({"plus": prior})["value"] for prior in (1, 9)]
    assert composite({"plus": (1, 9)})[["lower", "upper"]].tolist() == ends
    assert plus_or_times.recalibrate().run is None
    plus_or_times.set_models("plus", prior=9)
    plus_or_times.recalibrate()
    assert plus_or_times.forecast(quantiles=0.01)["value"].item() == pytest.approx(ends[1])


def test_a_bare_interval_enters_the_envelope_alone(monitor):
    interval = normals(("b", 0, 1, 20, 30)).rename({"mean": "lower", "sd": "upper"})
    monitor.ingest_forecasts(interval)
    assert monitor.ask(quantile=0.5)[["answer", "lower", "upper"]].to_numpy().tolist() == [
        ["envelope", 20, 30]
    ]
    monitor.ingest_forecasts(normals(("a", 0, 1, 5, 1)))
    rows = monitor.ask(quantile=0.5).set_index("answer")
    assert rows.loc["envelope", ["lower", "upper"]].tolist() == [5, 30]
    assert rows.loc["composite", "value"] == pytest.approx(5)


def test_a_centre_that_no_member_supports_is_pointed_out(monitor):
    monitor.ingest_forecasts(normals(("a", 0, 1, 0, 1), ("b", 0, 1, 10, 1)))
    assert "outside every member's" in monitor.ask(above=5).attrs["notes"][0]


def test_a_supposed_outcome_moves_the_weights_as_the_real_one_then_does(plus_or_times):
    supposed = plus_or_times.suppose([0.0]).set_index("model")
    assert supposed.loc["plus", "weight"] == pytest.approx(0.8032, abs=5e-5)
    plus_or_times.ingest_outcomes(outcomes((6, 0.0)))
    plus_or_times.recalibrate()
    real = plus_or_times.weights().set_index("model")["weight"]
    assert supposed["weight_after"].to_dict() == pytest.approx(real.to_dict())


@pytest.mark.parametrize(
    "question",
    [
        {},
        {"above": 1, "below": 2},
        {"quantile": 2},
        {"above": 1, "priors": {"*": 0}},
        {"above": 1, "priors": {"plus": -1}},
    ],
)
def test_a_question_that_has_no_answer_is_refused(plus_or_times, question):
    with pytest.raises(UsageError):
        plus_or_times.ask(**question)


@pytest.mark.parametrize(
    "offsets", [{"point": 0.0}, {f"q{level}": stats.t.ppf(level, 2) for level in (0.1, 0.5, 0.9)}]
)
def test_points_and_bare_quantiles_find_the_true_scenario_and_are_not_blamed(monitor, offsets):
    origin, series = np.indices((40, 10)).reshape(2, -1)
    tasks = pl.DataFrame({"target": "t", "series": series, "origin": origin, "time": origin + 1})
    for scenario, centre in (("boom", 20), ("bust", 10)):
        numbers = {name: pl.lit(centre + offset) for name, offset in offsets.items()}
        made = tasks.with_columns(scenario=pl.lit(scenario), **numbers)
        monitor.ingest_forecasts(made, model="a")
    rng = np.random.default_rng(0)
    errors = rng.normal(size=len(tasks)) if "point" in offsets else rng.standard_t(2, len(tasks))
    monitor.ingest_outcomes(tasks.drop("origin").with_columns(as_of="time", value=20 + errors))
    monitor.recalibrate()
    assert chances(monitor)["boom"] > 0.99
    assert monitor.alarms(model="a", kind="calibration").empty


def test_the_audit_shows_no_recalibration_where_there_was_none(monitor, prequent):
    monitor.ingest_forecasts(worlds())
    monitor.recalibrate()
    assert "stretch" not in prequent("audit").stdout


def test_a_real_scenario_round(monitor, shared):
    folder, chosen = shared / "data" / "scenarios", {"target": "inc hosp", "location": "US"}
    monitor.ingest_forecasts(sorted(folder.glob("2022-12-04-*")), where=chosen)
    monitor.ingest_outcomes(folder / "time-series.csv", where=chosen)
    monitor.recalibrate()
    audit = monitor.audit().set_index("horizon")
    shares = audit.loc[[1, 4, 13, 26], "between_models_share"]
    assert shares.tolist() == pytest.approx([0.549, 0.755, 0.873, 0.638], abs=0.001)
    assert audit["adjustment_share"].abs().max() < 0.01
    history = monitor.scenarios(history=True).pivot_table("probability", "as_of", "scenario")
    assert history.shape == (27, 4)
    assert history.iloc[0].tolist() == [0.25] * 4
    assert history.sum(axis=1).tolist() == pytest.approx([1] * 27)
    assert history.iloc[1:].std().min() > 0


@pytest.mark.parametrize(
    ("columns", "exact", "threshold"),
    [
        ({"family": "poisson", "lambda": [2.0, 9.0]}, stats.poisson([2, 9]), 5),
        ({"family": "poisson", "lambda": [0.3, 2.0]}, stats.poisson([0.3, 2]), 0),
        ({"family": "lognormal", "meanlog": 0.0, "sdlog": [1.0, 2]}, stats.lognorm([1, 2]), 1e5),
    ],
)
def test_a_mixture_gives_exact_chances_at_atoms_and_far_out(monitor, columns, exact, threshold):
    task = {"target": "t", "model": ["a", "b"], "origin": 0, "time": 1}
    monitor.ingest_forecasts(pl.DataFrame(task | columns, strict=False))
    given = monitor.ask(above=threshold).set_index("answer")["value"]
    expected = pytest.approx([exact.sf(threshold).mean()] * 2, rel=1e-6)
    assert given[["prior mixture", "composite"]].tolist() == expected


def test_any_method_with_no_state_leaves_the_scenarios_priors_alone(monitor, monkeypatch):
    monkeypatch.setitem(METHODS, "new", Method)
    monitor.ingest_forecasts(worlds(), settings={"method": "new"})
    monitor.ingest_outcomes(outcomes((1, 5.0)))
    assert monitor.scenarios()["probability"].tolist() == [0.5, 0.5]
    monitor.set_target("t", method="adaptive")
    assert monitor.scenarios()["probability"].max() > 0.6


def test_a_supposed_outcome_says_when_the_method_learns_nothing(monitor, prequent):
    monitor.ingest_forecasts(worlds(), settings={"method": "equal"})
    assert "No weight would move" in prequent("suppose", "--outcome", 5).stderr


def test_a_second_move_of_a_slider_still_hears_the_other_targets_of_a_group(monitor):
    monitor.ingest_forecasts([worlds(), worlds(origins=(0, 5), target="u")])
    monitor.ingest_outcomes(outcomes((1, 0.5)))
    for name in "tu":
        monitor.set_target(name, scenario_group="economy")
    trials, task = Trials(), {"target": "u", "origin": str(day(5)), "series": "", "horizon": 1}
    for priors in ({"boom": 0.5}, {"boom": 0.9}):
        asked = monitor.ask(above=3, priors=priors, target="u").query("answer == 'composite'")
        moved = trials.composite(monitor, priors, [3.0], **task)
        assert moved["above"] == pytest.approx(asked["value"].tolist(), abs=1e-3)
