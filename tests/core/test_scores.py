import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from prequent.core.forms import FAMILIES
from prequent.core.losses import wis
from prequent.core.quantiles import Gridded, Quantiles
from prequent.core.score_columns import SCORE_COLUMNS
from prequent.core.scores import STANDARD_LEVELS, score
from prequent.core.stack import Stack

PARTS = ("overprediction", "underprediction", "dispersion")


def scores_of(form, *outcomes):
    return score(form, outcomes=np.array(outcomes, dtype=float), levels=STANDARD_LEVELS)


def given(scores):
    return {name for name, values in scores.items() if not np.isnan(values).any()}


def test_quantile_scores_equal_those_of_scoringutils(shared):
    table = pl.read_csv(
        shared / "reference/scoringutils_per_forecast_2023-24.csv", infer_schema_length=None
    )
    values = table.select(f"q{level}" for level in STANDARD_LEVELS).to_numpy().astype(float)
    scores = scores_of(Quantiles.at(STANDARD_LEVELS, values), *table["observed"])
    for name in ("wis", *PARTS, "bias", "ae_median"):
        assert_allclose(scores[name], table[name], rtol=1e-12, atol=1e-10)
    for name in ("coverage_50", "coverage_90", "coverage_95"):
        assert_array_equal(scores[name], table[f"interval_{name}"])


@pytest.mark.parametrize("name", sorted(set(FAMILIES) - {"triangular"}))
def test_families_match_the_reference(shared, make, name):
    table = pl.read_csv(shared / f"reference/families/{name}.csv", infer_schema=False)
    rows = table.select(pl.concat_str(FAMILIES[name].parameters, separator=" ")).to_series()
    scores = scores_of(Stack.of([make(name, [row.split()]) for row in rows]), *table["y"])
    for column in ("crps", "log_score"):
        assert_allclose(scores[column], [float(value) for value in table[column]], rtol=1e-6)


def test_samples_match_the_reference(shared, make):
    table = pl.read_csv(shared / "reference/families/sample.csv")
    draws = [row.split() for row in table["samples"]]
    forecasts = Stack.of([make("samples", [[*row, *range(len(row))]]) for row in draws])
    assert_allclose(scores_of(forecasts, *table["y"])["crps"], table["crps"], rtol=1e-9)


@pytest.mark.parametrize("df", [0.8, 1, 1.3])
def test_heavy_tails_have_a_crps_but_no_standardised_error(make, df):
    below = integrate.quad(lambda x: stats.t.cdf(x, df) ** 2, -np.inf, 2)[0]
    above = integrate.quad(lambda x: stats.t.sf(x, df) ** 2, 2, np.inf)[0]
    scores = scores_of(make("t", [[0, 1, df]]), 2)
    assert scores["crps"] == pytest.approx(below + above, rel=1e-6)
    assert np.isnan(scores["z"])


def test_each_form_has_the_scores_that_apply(make):
    everything = set(SCORE_COLUMNS) - {"brier"}
    unordered = {"crps", "brier", "log_score"}
    expected = [
        (make("normal", [[0, 1]]), everything),
        (make("normal", [[1, 0]]), everything - {"z", "log_score"}),
        (make("samples", [[0, 0, 1, 3, 1, 2, 3, 4]]), everything - {"log_score"}),
        (make("point", [[3]]), {"crps", "ae_median", "squared_error", "bias"}),
        (make("categories", [[0.5, 0.5]], "ab"), unordered),
        (make("ordered categories", [[0.5, 0.5]], "ab"), unordered | {"pit_low", "pit_high"}),
        (make("event", [[0.2]]), unordered | {"pit_low", "pit_high"}),
        (
            make("quantiles", [[0, 2, 3]], [0.25, 0.5, 0.75]),
            everything - {"log_score", "coverage_90", "coverage_95"},
        ),
    ]
    for form, names in expected:
        scores = scores_of(form, 1)
        assert tuple(scores) == SCORE_COLUMNS
        assert given(scores) == names, form.name


def test_a_mixed_batch_scores_as_its_forms_do_and_skips_unknown_outcomes(every_form):
    apart = [scores_of(form, *[1] * len(form)) for form in every_form]
    stack = Stack.of(every_form)
    rows = np.random.default_rng(3).integers(len(stack), size=3000)
    outcomes = np.where(np.arange(len(rows)) % 7, 1, np.nan)
    for name, values in scores_of(stack.take(rows), *outcomes).items():
        assert_array_equal(values, np.concatenate([one[name] for one in apart])[rows] * outcomes)


@pytest.mark.parametrize("seed", range(20))
def test_parts_sum_to_the_pinball_loss_at_any_levels(seed):
    random = np.random.default_rng(seed)
    levels = np.sort(random.choice(STANDARD_LEVELS, random.integers(1, 8), replace=False))
    values = np.sort(random.integers(9, size=(50, len(levels)))).astype(float)
    outcomes = random.integers(-2, 11, size=50).astype(float)
    errors = outcomes[:, None] - values
    expected = 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=1)
    scores = scores_of(Quantiles.at(levels, values), *outcomes)
    assert_allclose(wis(values, outcomes=outcomes, levels=levels), expected)
    assert_allclose(scores["wis"], expected)
    assert_allclose(sum(scores[part] for part in PARTS), expected, atol=1e-12)
    assert min(scores[part].min() for part in PARTS) >= 0


@pytest.mark.parametrize("shift", [0, 100])
def test_wis_of_a_median_and_one_interval(shift):
    forecast = Quantiles.at(np.array([0.25, 0.5, 0.75]), np.array([[8.0, 10, 12]]) + shift)
    assert scores_of(forecast, 10 + shift)["wis"] == pytest.approx(2 / 3)


def test_asymmetric_levels_are_all_scored(make):
    scores = scores_of(make("quantiles", [[1, 4, 5]], [0.1, 0.5, 0.6]), 7)
    assert scores["wis"] == pytest.approx(2 * (0.6 + 1.5 + 1.2) / 3)
    assert not {"coverage_50", "coverage_90", "coverage_95"} & given(scores)


def test_absent_bounds_cost_nothing(make):
    scores = scores_of(make("quantiles", [[-np.inf, 8, 12, np.inf]], [0.0, 0.25, 0.75, 1.0]), 10)
    assert scores["wis"] == scores["dispersion"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("values", "levels"),
    [([-np.inf, 8, 12], [0.0, 0.25, 0.75]), ([8, 12, np.inf], [0.25, 0.75, 1.0])],
)
def test_one_absent_bound_costs_nothing(make, values, levels):
    assert scores_of(make("quantiles", [values], levels), 10)["wis"] == pytest.approx(2 / 3)


def test_a_beta_has_a_density_on_both_ends_of_its_support(make):
    scores = scores_of(make("beta", [[1, 2], [2, 1], [1, 2], [2, 1]]), 0, 1, -0.1, 1.1)
    assert_allclose(scores["log_score"], [-np.log(2), -np.log(2), np.inf, np.inf])


def test_a_grid_is_scored_at_the_given_levels(make):
    normal, levels = make("normal", [[0, 1]]), np.arange(1, 100) / 100
    gridded = scores_of(Gridded.at(levels, normal.quantile(levels)), 0.7)
    for name, values in scores_of(normal, 0.7).items():
        assert_allclose(gridded[name], np.nan if name == "log_score" else values)


def test_intervals_are_covered_whatever_the_levels(make):
    scores = score(make("normal", [[0, 1]]), outcomes=np.array([1.8]), levels=np.array([0.2]))
    assert [scores[f"coverage_{width}"] for width in (50, 90, 95)] == [0, 0, 1]
    assert scores["wis"] == pytest.approx(0.4 * (1.8 - stats.norm.ppf(0.2)))


def test_equal_quantiles_are_an_atom(make):
    scores = scores_of(make("quantiles", [[5] * 23] * 3, STANDARD_LEVELS.tolist()), 3, 5, 6)
    assert_allclose([scores["crps"], scores["wis"]], [[2, 0, 1]] * 2)
    assert_array_equal([scores["pit_low"], scores["pit_high"]], [[0, 0, 1], [0, 1, 1]])
    assert_array_equal(scores["bias"], [1, 0, -1])


def test_a_tie_gives_the_pit_a_range(make):
    scores = scores_of(make("quantiles", [[1, 3, 3, 4]], [0.1, 0.2, 0.6, 0.9]), 3)
    assert_allclose([scores["pit_low"], scores["pit_high"]], [[0.2], [0.6]])


def test_samples_have_the_crps_of_their_empirical_distribution(make):
    assert scores_of(make("samples", [[1, 3, 0, 1]]), 2)["crps"] == 0.5


@pytest.mark.parametrize("draws", [[4], [9, 1], [9, 1, 2], [9, 1, 4, 2]])
def test_the_median_of_samples_is_the_usual_one(make, draws):
    samples = make("samples", [[*draws, *range(len(draws))]])
    assert scores_of(samples, 0)["ae_median"] == np.median(draws)


def test_points_are_scored_by_their_errors(make):
    scores = scores_of(make("point", [[1], [5]]), 0, 0)
    assert_array_equal([scores["crps"], scores["ae_median"]], [[1, 5]] * 2)
    assert_array_equal([scores["squared_error"], scores["bias"]], [[1, 25], [1, 1]])


def test_what_was_called_impossible_has_an_infinite_log_score(make):
    scores = scores_of(make("categories", [[0, 0.4, 0.6]] * 2, "abc"), 0, 3)
    assert_array_equal(scores["log_score"], np.inf)
    assert_allclose(scores["brier"], 1.52)
    assert scores_of(make("event", [[0]]), 1)["log_score"] == np.inf
    assert scores_of(make("histogram", [[0, 2, 1, 3, 0.5, 0.5]]), 1.5)["log_score"] == np.inf


def test_ranked_probability_and_event_scores(make):
    ranked = scores_of(make("ordered categories", [[0.2, 0.5, 0.3]], "abc"), 2)
    assert ranked["crps"] == pytest.approx(0.2**2 + 0.7**2)
    event = scores_of(make("event", [[0.2], [0.2]]), 0, 1)
    assert_allclose([event["brier"], event["crps"]], [[0.04, 0.64]] * 2)


def test_the_parts_of_a_quantile_score_worked_by_hand(make):
    levels = np.array([0.25, 0.5, 0.75])
    form = make("quantiles", [[1, 2, 5]] * 4, levels.tolist())
    scores = score(form, outcomes=np.array([0.0, 1, 5, 8]), levels=levels)
    assert_allclose(scores["dispersion"], 2 / 3)
    assert_allclose(scores["overprediction"], [4 / 3, 1 / 3, 0, 0])
    assert_allclose(scores["underprediction"], [0, 0, 1, 4])
    assert_array_equal(scores["coverage_50"], [0, 1, 1, 0])


def test_the_median_is_scored_even_if_it_is_not_among_the_levels(make):
    form = make("quantiles", [[1, 5]], [0.25, 0.75])
    assert_allclose(score(form, outcomes=np.array([7.0]), levels=form.levels)["ae_median"], 4)
