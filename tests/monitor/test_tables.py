import math
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

from histories import as_quantiles, day, history, ingest_in_forms, normals, outcomes, points
from prequent import PrequentError, StoreError, UsageError
from prequent.engine.methods import METHODS


def by_model(frame, column):
    return frame.set_index("model")[column].to_dict()


def run(monitor, forecasts, versions=None, **settings):
    monitor.ingest_forecasts(forecasts)
    if versions is not None:
        monitor.ingest_outcomes(versions)
    monitor.set_target("t", **settings)
    monitor.recalibrate()
    return monitor


def test_reading_a_store_that_does_not_exist_is_an_error(monitor):
    with pytest.raises(StoreError, match="There is no store"):
        monitor.scores()


def test_an_out_of_date_table_says_so(monitor):
    run(monitor, normals(("a", 0, 1, 0, 1))).set_models("a", prior=2)
    with pytest.warns(UserWarning, match="out of date"):
        monitor.weights()


@pytest.mark.parametrize("method", ["adaptive", "bma", "equal"])
def test_with_no_record_the_composite_is_the_prior_mixture_at_any_level(monitor, method):
    monitor.set_models("a", prior=3)
    run(monitor, normals(("a", 0, 1, 0, 1), ("b", 0, 1, 6, 2)), method=method)
    for row in monitor.forecast(quantiles=[1e-5, 0.123, 0.8]).itertuples():
        mixed = 0.75 * NormalDist(0, 1).cdf(row.value) + 0.25 * NormalDist(6, 2).cdf(row.value)
        assert mixed == pytest.approx(row.quantile, rel=1e-7)
    audit = monitor.audit().iloc[0]
    parts = audit[["mean", "between_scenarios", "between_models", "within_models", "adjustment"]]
    assert parts.tolist() == pytest.approx([1.5, 0, 6.75, 1.75, 0])


@pytest.mark.parametrize("method", METHODS)
def test_weights_sum_to_one_and_the_audit_to_the_variance(monitor, method):
    forecasts, versions = history(2)
    ingest_in_forms(monitor, forecasts)
    monitor.ingest_outcomes(versions)
    monitor.set_target("t", method=method)
    monitor.recalibrate()
    assert monitor.weights(origin="all").groupby("origin")[
        "weight"
    ].sum().to_numpy() == pytest.approx(1)
    assert monitor.weights()["weight"].sum() == pytest.approx(1)
    audit = monitor.audit(origin="all")
    parts = audit[["between_scenarios", "between_models", "within_models", "adjustment"]]
    assert parts.sum(axis=1).to_numpy() == pytest.approx(audit["variance"].to_numpy())


def test_an_absent_model_gives_up_its_share_of_that_task_alone(monitor):
    for model, prior in zip("abc", (0.5, 0.3, 0.2), strict=True):
        monitor.set_models(model, prior=prior)
    everyone = [(model, 0, 1, 0, 1) for model in "abc"]
    run(
        monitor,
        normals(*everyone, ("b", 0, 2, 0, 1), ("c", 0, 2, 0, 1)),
        outcomes((1, 0), (2, 0)),
        method="bma",
    )
    assert by_model(monitor.weights(horizon=2), "weight") == pytest.approx({"b": 0.6, "c": 0.4})
    assert by_model(monitor.weights(), "weight") == pytest.approx({"a": 0.5, "b": 0.3, "c": 0.2})


def test_a_role_pattern_covers_later_models_and_the_last_match_wins(monitor):
    monitor.set_models("hub-*", role="benchmark")
    monitor.set_models("hub-b", role="member", target="t")
    run(monitor, normals(("hub-a", 0, 1, 9, 1), ("hub-b", 0, 1, 0, 1)), outcomes((1, 0)))
    assert by_model(monitor.weights(), "weight") == {"hub-b": 1}
    assert set(monitor.scores()["model"]) == {"hub-a", "hub-b", "composite"}


def test_a_round_with_only_benchmarks_has_no_composite(monitor):
    monitor.set_models("b", role="benchmark")
    run(
        monitor,
        normals(("b", 0, 1, 0, 1), ("a", 1, 2, 0, 1), ("b", 2, 3, 0, 1)),
        outcomes((1, 0), (2, 0), (3, 0)),
    )
    assert by_model(monitor.scores(), "n") == {"a": 1, "b": 2, "composite": 1}
    assert monitor.forecast().empty


def test_the_forecast_defaults_to_the_newest_round_at_the_members_levels(monitor):
    run(monitor, as_quantiles(normals(("a", 0, 1, 0, 1), ("a", 1, 2, 5, 1)), (0.1, 0.5, 0.6)))
    for model in (None, "a"):
        table = monitor.forecast(model=model)
        assert table["quantile"].tolist() == [0.1, 0.5, 0.6]
        assert table["value"][1] == 5
    assert monitor.forecast(quantiles=0.2)["quantile"].tolist() == [0.2]


def test_models_are_compared_on_the_tasks_that_they_share(monitor):
    hard = [("b", 0, time, 100) for time in (2, 3, 4)]
    run(
        monitor,
        points(("a", 0, 1, 2), ("b", 0, 1, 1), *hard),
        outcomes(*((n, 0) for n in range(1, 5))),
    )
    scores = monitor.scores(baseline="a")
    assert by_model(scores, "scaled_relative_skill")["b"] == pytest.approx(0.5)
    assert by_model(scores, "participation") == {"a": 0.25, "b": 1, "composite": 1}
    assert by_model(monitor.scores(model="b"), "relative_skill") == {"b": pytest.approx(0.5**0.5)}


def test_a_baseline_that_is_missing_or_perfect_leaves_only_its_cells_null(monitor):
    forecasts = points(("base", 0, 1, 0), ("base", 0, 2, 4), *(("a", 0, n, 2) for n in (1, 2, 3)))
    run(monitor, forecasts, outcomes((1, 0), (2, 0), (3, 0)))
    scores = monitor.scores(baseline="base", by="horizon", model="a")
    assert scores["scaled_relative_skill"].fillna(-1).tolist() == pytest.approx([-1, 0.5, -1])
    assert scores["crps"].tolist() == [2, 2, 2]


def test_different_levels_and_forms_are_compared_on_a_common_footing(monitor):
    same = [normals((model, 0, 1, 0, 2)) for model in "abc"]
    frames = [same[0], as_quantiles(same[1]), as_quantiles(same[2], (0.4, 0.5, 0.99))]
    run(monitor, frames, outcomes((1, 1.5)))
    assert monitor.scores()["relative_skill"].to_numpy() == pytest.approx(1, abs=1e-3)


def test_a_point_is_scored_as_a_point(monitor):
    run(
        monitor,
        points(("a", 2, 3, 0), ("a", 2, 4, 0)),
        outcomes((0, 0), (1, 4), (2, 0), (3, 1), (4, 7)),
    )
    row = monitor.scores(model="a").iloc[0]
    assert row[["ae_median", "rmse", "scaled_error"]].tolist() == [4, 5, 1]
    assert row[["wis", "coverage_50", "log_score"]].isna().all()
    assert "uncertainty is missing" in monitor.forecast().attrs["notes"][0]


def categories(model, origin, chances):
    rows = points(*((model, origin, origin + 1, p) for p in chances.values()))
    return rows.rename({"point": "probability"}).with_columns(category=pl.Series(list(chances)))


def test_the_order_of_categories_comes_from_the_target(monitor):
    frames = [
        categories("a", 0, {"mid": 0.3, "high": 0.5, "low": 0.2}),
        categories("b", 0, {"low": 1.0}),
    ]
    run(monitor, frames, outcomes((1, "high")), categories=["low", "mid", "high"], ordered=True)
    scores = monitor.scores()
    assert by_model(scores, "crps")["a"] == pytest.approx(0.2**2 + 0.5**2)
    assert by_model(scores, "log_score")["b"] == math.inf
    assert monitor.forecast().set_index("category")["probability"].to_dict() == pytest.approx(
        {"low": 0.6, "mid": 0.15, "high": 0.25}
    )


def test_with_nothing_resolved_the_verdict_is_too_little_data(monitor):
    run(monitor, normals(("a", 0, 1, 0, 1)))
    assert monitor.scores().empty
    assert monitor.calibration()["verdict"].str.startswith("too little data").tolist() == [True] * 2


def test_filters_and_targets_with_other_keys_and_clocks(monitor):
    years = pl.DataFrame(
        {"target": "u", "model": "a", "origin": [2000], "time": [2001], "point": 1}
    )
    run(
        monitor,
        [years, *(normals(*(("a", n, n + 1, 0, 1) for n in range(3)), series=s) for s in "xy")],
    )
    everything = monitor.forecast(origin="all", quantiles=0.5)
    assert everything.columns[:3].tolist() == ["target", "series", "origin"]
    assert everything["origin"].tolist()[-2:] == [str(day(2)), "2000"]
    some = monitor.forecast(where={"series": "y"}, start=day(1), quantiles=0.5)
    assert some[["series", "horizon"]].to_numpy().tolist() == [["y", 1]] * 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"by": "wis"}, UsageError, "Choose from: horizon"),
        ({"where": {"shop": "1"}}, UsageError, "not a key column"),
        ({"target": "tt"}, PrequentError, "no target 'tt'.*'t'"),
        ({"baseline": "z"}, PrequentError, "no model 'z'"),
        ({"start": "soon"}, UsageError, "soon"),
        ({"outcomes": "last"}, UsageError, "last"),
    ],
)
def test_a_wrong_argument_is_named(monitor, arguments, error, message):
    with pytest.raises(error, match=message):
        run(monitor, normals(("a", 0, 1, 0, 1))).scores(**arguments)


@pytest.mark.parametrize(
    "setting",
    [
        {"method": "best"},
        {"step": "0d"},
        {"step": "3"},
        {"delay": "soon"},
        {"colour": 1},
        {"timezone": "Mars"},
    ],
)
def test_a_wrong_setting_is_refused_and_not_kept(monitor, setting):
    run(monitor, normals(("a", 0, 1, 0, 1)))
    with pytest.raises(UsageError):
        monitor.set_target("t", **setting)
    assert monitor.recalibrate().run is None


def test_a_count_composite_is_never_negative_once_outcomes_show_counts(monitor):
    counts = np.random.default_rng(0).poisson(2, 30)
    forecasts = normals(*((m, n, n + 1, 2, 3) for m in "ab" for n in range(30)))
    run(monitor, forecasts, outcomes(*((n + 1, int(y)) for n, y in enumerate(counts))))
    least = monitor.forecast(origin="all", quantiles=1e-6)["value"]
    assert least.iloc[0] < 0, "nothing was known then"
    assert (least.iloc[12:] >= 0).all()


def test_the_listings_can_be_cut_to_a_target(monitor):
    run(monitor, [normals(("a", 0, 1, 0, 1)), normals(("a", 0, 1, 0, 1), target="u")])
    assert monitor.batches(target="u")["id"].tolist() == [2]
    for listing in (monitor.targets, monitor.runs):
        assert listing(target="u")["target"].tolist() == ["u"]


def test_a_quiet_spell_does_not_talk_down_a_rare_event(monitor):
    chances = points(*((m, n, n + 1, 0.02) for m in "ab" for n in range(60)))
    run(
        monitor,
        chances.rename({"point": "probability"}),
        outcomes(*((n + 1, 0) for n in range(60))),
    )
    assert monitor.forecast()["probability"].item() == pytest.approx(0.02)
