"""The default composite, through `Monitor`, in small worlds whose right answer is known."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from worlds import World, normal_world, quantiles, score, weights

pytestmark = pytest.mark.slow


def test_without_a_record_it_is_the_mixture_by_priors(play):
    world = normal_world(0, rounds=1, bias=[0, 3])
    with_priors = [play(world, method=method) for method in ("adaptive", "equal")]
    for monitor in with_priors:
        monitor.set_models("m00", prior=3)
        monitor.recalibrate()
    adaptive, equal = (quantiles(monitor, 0) for monitor in with_priors)
    assert weights(with_priors[0], origin=0)["m00"] == pytest.approx(0.75)
    np.testing.assert_array_equal(adaptive, equal)


@pytest.mark.parametrize("points", [False, True])
@pytest.mark.parametrize(("factor", "offset"), [(1e-6, 0), (1.8, -459.67), (1e9, 0)])
def test_a_change_of_unit_changes_no_weight(play, factor, offset, points):
    world = normal_world(1, rounds=16, series=4, bias=[0, 1, -2], error=0.5, level=3)
    # Whole outcomes suggest a count and its bound at zero, but only in this unit.
    world = World(abs(world.outcome.round()), abs(world.mean), None if points else world.sd)
    sd = None if points else world.sd * factor
    other = World(world.outcome * factor + offset, world.mean * factor + offset, sd)
    ours, theirs = (play(each).weights(origin="all") for each in (world, other))
    assert ours.model.tolist() == theirs.model.tolist()
    np.testing.assert_allclose(ours.weight, theirs.weight, rtol=1e-5)
    assert ours.weight.max() > 0.45


@pytest.mark.parametrize("members", [2, 70])
def test_it_comes_close_to_a_member_that_is_the_truth(play, members):
    bias = np.append(0, np.random.default_rng(0).choice([-3, -2, 2, 3], members - 1))
    monitor = play(normal_world(2, rounds=30, series=10, bias=bias))
    assert weights(monitor).idxmax() == "m00"
    assert score(monitor, start=10) < 1.03 * score(monitor, model="m00", start=10)


@pytest.mark.parametrize("fault", [{"sd": 0.4}, {"sd": 2.5}, {"bias": [1.5] * 3}])
def test_a_fault_that_all_members_share_is_corrected(play, fault):
    world = normal_world(3, rounds=80, series=40, **{"bias": [0] * 3, "error": 0.2} | fault)
    monitor = play(world)
    assert score(monitor, "coverage_90", start=50) == pytest.approx(0.9, abs=0.02)
    assert score(monitor, start=50) < 1.04 / np.sqrt(np.pi)


def test_each_series_gets_its_own_bias(play):
    world = normal_world(4, rounds=40, series=20, bias=[0, 0], error=0.2)
    offsets = np.linspace(-2, 2, 20)
    monitor = play(World(world.outcome + offsets, world.mean, world.sd))
    shift = monitor.audit().astype({"series": int}).sort_values("series")["shift"]
    assert abs(shift - offsets).mean() < 0.35


def test_calibrated_members_are_left_alone(play):
    audit = play(normal_world(5, rounds=40, series=20, bias=[0, 0], error=0.05)).audit()
    assert abs(audit["shift"]).max() < 0.05
    np.testing.assert_allclose(audit.stretch, 1, atol=0.1)


def test_the_pool_is_the_composite_without_corrections(play):
    world = normal_world(6, rounds=30, series=5, bias=[2, 2.5], sd=0.5)
    corrected, plain = play(world), play(world, corrections=False)
    pool, composite = quantiles(corrected, 29, model="pool"), quantiles(corrected, 29)
    np.testing.assert_allclose(pool, quantiles(plain, 29), rtol=1e-12)
    audit = corrected.audit()
    np.testing.assert_allclose(audit["shift"], composite[:, 1] - pool[:, 1])
    parts = audit[["between_scenarios", "between_models", "within_models", "adjustment"]]
    np.testing.assert_allclose(parts.sum(axis=1), audit.variance)
    assert (audit["shift"] < -1.5).all()
    assert (audit.adjustment > 0).all()


@pytest.mark.parametrize("series", [1, 20])
def test_weight_follows_a_change_of_best_member(play, series):
    world = normal_world(7, rounds=66, series=series, bias=[0, 2, -2])
    world.mean[50:] = world.mean[50:][..., [1, 0, 2]]
    monitor = play(world)
    assert weights(monitor, origin=50)["m00"] > 0.7
    assert weights(monitor, origin=65)["m01"] > 0.5


@pytest.mark.parametrize("points", [False, True])
def test_one_wild_submission_barely_moves_that_round_or_later_ones(play, points):
    world = normal_world(8, rounds=20, series=3, bias=[0] * 5, error=0.3)
    factor = np.ones(world.mean.shape)
    factor[12, :, 0] = 1000
    calm = play(World(world.outcome, world.mean, None if points else world.sd))
    wild = play(World(world.outcome, world.mean * factor, None if points else world.sd * factor))
    for origin in (12, 13, 19):
        np.testing.assert_allclose(quantiles(wild, origin), quantiles(calm, origin), atol=0.35)
    assert wild.audit(origin=12).variance.max() < 1.3 * calm.audit(origin=12).variance.max()


def test_copies_share_one_members_weight(play):
    world = normal_world(9, rounds=20, series=10, bias=[0, 0.7, -0.7], error=0.5)
    columns = [0, 1, 2, *[2] * 10]
    copied = play(World(world.outcome, world.mean[..., columns], world.sd[..., columns]))
    alone, table = weights(play(world)), copied.weights().set_index("model").sort_index()
    assert table.weight.iloc[2:].sum() == pytest.approx(alone["m02"], abs=0.03)
    np.testing.assert_allclose(table.copies, [1, 1, *[11] * 11], atol=0.01)


def test_an_absent_member_passes_its_share_on_and_keeps_its_record(play):
    world = normal_world(10, rounds=21, series=10, bias=[0, 1, -1.5], error=0.3)
    always = weights(play(world), origin=20)
    world.mean[15:20, :, 0] = np.nan
    monitor = play(world)
    assert set(weights(monitor, origin=17).index) == {"m01", "m02"}
    assert weights(monitor, origin=17).sum() == pytest.approx(1)
    assert weights(monitor, origin=20)["m00"] > 0.6 * always["m00"]


def test_a_newcomer_starts_modestly_and_earns_its_place(play):
    world = normal_world(
        11, rounds=25, series=10, bias=[0, 0, 0], error=[0, 1, 1], sd=[1, 1.4, 1.4]
    )
    world.mean[:15, :, 0] = np.nan
    monitor = play(world)
    assert 0.05 < weights(monitor, origin=15)["m00"] < 0.6
    assert weights(monitor)["m00"] > 0.7


def test_constant_outcomes_favour_the_nearer_point(play):
    mean = np.broadcast_to([1.0, 5.0], (12, 1, 2))
    monitor = play(World(np.zeros((12, 1)), mean, None))
    assert np.isfinite(quantiles(monitor, "all")).all()
    assert weights(monitor)["m00"] > 0.8


def test_members_that_are_always_exactly_right_give_that_value(play):
    monitor = play(World(np.full((12, 1), 7.0), np.full((12, 1, 3), 7.0), np.zeros((12, 1, 3))))
    np.testing.assert_array_equal(quantiles(monitor, "all"), 7)
    np.testing.assert_allclose(weights(monitor), 1 / 3)


def test_points_get_a_spread_that_fits_each_series(play):
    world = normal_world(12, rounds=50, series=12, bias=[0] * 3, error=0.4)
    sizes = np.logspace(-3, 5, 12)
    monitor = play(World(world.outcome * sizes, world.mean * sizes[:, None], None))
    coverage = monitor.scores(model="composite", by="series", start=10).coverage_90
    assert coverage.mean() == pytest.approx(0.9, abs=0.04)
    assert coverage.min() > 0.7


def test_a_shock_that_nobody_foresaw_does_not_blow_up_later_spreads(play):
    world = normal_world(18, rounds=50, series=5, bias=[0] * 3, error=0.4)
    world.outcome[25:28] += 1000
    monitor = play(World(world.outcome, world.mean, None))
    assert score(monitor, start=30) < 3 * score(monitor, start=5, end=24)


def test_a_wild_first_outcome_does_not_set_the_spread_of_points(play):
    world = normal_world(19, rounds=20, bias=[0] * 3, error=0.4)
    usual = score(play(World(world.outcome, world.mean, None)), start=5)
    world.outcome[0] *= 1000
    assert score(play(World(world.outcome, world.mean, None)), start=5) < 1.15 * usual


def test_identical_members_with_no_variance_lose_their_bias(play):
    world = normal_world(20, rounds=30, series=10, bias=[3, 3], sd=0)
    monitor = play(world)
    assert abs(np.mean(quantiles(monitor, 29, [0.5])[:, 0] - world.mean[29, :, 0]) + 3) < 0.4
    assert score(monitor, "coverage_90", start=20) == pytest.approx(0.9, abs=0.08)


@pytest.mark.parametrize(("sign", "bound"), [(1, "lower"), (-1, "upper")])
def test_the_mass_on_a_bound_is_recalibrated(play, sign, bound):
    world = normal_world(21, rounds=20, series=30, bias=[0, 0], level=1)
    # Half of the outcomes that the members expect past the bound are on it too.
    outcome = np.maximum(world.outcome, 0) * (np.random.default_rng(0).random((20, 30)) < 0.5)
    monitor = play(World(sign * outcome, sign * world.mean, world.sd), **{bound: 0})
    values = quantiles(monitor, "all", np.arange(1, 100) / 100, start=10)
    assert (sign * values).min() == 0
    assert (np.diff(values) >= 0).all()
    true = (1 + norm.cdf(0, world.mean[10:]).mean()) / 2
    assert (values == 0).mean() == pytest.approx(true, abs=0.05)


def test_a_correction_keeps_the_bounds_and_brings_the_mass_on_them_nearer_the_truth(play):
    world = normal_world(13, rounds=40, series=10, bias=[-1, -1], level=0)
    monitor = play(World(np.maximum(world.outcome, 0), world.mean, world.sd), kind="nonnegative")
    levels = np.arange(1, 100) / 100
    values = quantiles(monitor, 39, levels)
    assert values.min() == 0
    assert (np.diff(values) >= 0).all()
    stated, true = (norm.cdf(0, world.mean[39, :, 0] + bias) for bias in (0, 1))
    assert abs((values == 0).mean(axis=1) - true).mean() < 0.6 * abs(stated - true).mean()


def test_outcomes_that_are_usually_revised_up_raise_the_composite(play):
    world = normal_world(14, rounds=25, series=10, bias=[0, 0], error=0.1)
    monitor = play(world)
    revised = world.outcomes.with_columns(pl.col("value") + 0.6, pl.col("as_of") + 2)
    monitor.ingest_outcomes(revised, target="t")
    monitor.recalibrate()
    assert 0.2 < monitor.audit()["shift"].mean() < 0.8


def test_a_mistaken_outcome_is_taken_back_when_it_is_revised(play):
    world = normal_world(15, rounds=10, series=3, bias=[0, 1, -1], error=0.5)
    # Only the last round is issued on the strength of the wrong outcomes.
    clean, mended = (play(world, known_at=20) for _ in range(2))
    wrong = pl.when(pl.col("time") == 1).then(pl.col("value") * 5).otherwise(pl.col("value") + 5)
    mended.ingest_outcomes(
        world.outcomes.with_columns(value=wrong, as_of=9).filter(pl.col("time") < 10), target="t"
    )
    mended.recalibrate()
    assert weights(mended, origin=9)["m01"] > 0.5
    np.testing.assert_allclose(weights(mended), weights(clean), atol=0.03)


def test_a_member_that_ruled_out_what_happened_can_regain_weight(play):
    rng = np.random.default_rng(16)
    chance = rng.beta(0.5, 0.5, (40, 10))
    outcome = (rng.random(chance.shape) < chance) * 1.0
    given = np.stack([chance, np.full(chance.shape, 0.5)], axis=-1)
    given[:3, :, 0] = 1 - outcome[:3]
    monitor = play(World(outcome, given, None, "probability"))
    assert weights(monitor, origin=3)["m00"] < 0.1
    assert weights(monitor)["m00"] > 0.7


def test_overconfident_probabilities_are_softened(play):
    rng = np.random.default_rng(17)
    chance = rng.uniform(0.1, 0.9, (40, 50))
    outcome = (rng.random(chance.shape) < chance) * 1.0
    bold = chance**3 / (chance**3 + (1 - chance) ** 3)
    monitor = play(World(outcome, np.stack([bold, bold], axis=-1), None, "probability"))
    best, given = (
        score_of[20:].mean() for score_of in ((chance - outcome) ** 2, (bold - outcome) ** 2)
    )
    assert score(monitor, "brier", start=20) < (best + given) / 2
    assert monitor.forecast(model="pool").probability.max() > monitor.forecast().probability.max()


@pytest.mark.parametrize("points", [False, True])
def test_one_outlying_outcome_does_not_erase_the_records(play, points):
    world = normal_world(11, rounds=24, series=8, bias=[0, 2, -3], error=0.2)
    world.outcome[6, 0] = 1e6
    monitor = play(World(world.outcome, world.mean, None if points else world.sd))
    assert weights(monitor)["m00"] > 0.7


def test_an_honest_member_is_not_wild_among_overconfident_ones(play):
    world = normal_world(12, rounds=24, series=8, bias=[0] * 4, error=0.02, sd=[1] + [0.01] * 3)
    monitor = play(world)
    assert weights(monitor, origin=23)["m00"] > 0.5
    assert score(monitor, start=10) < 1.05 * score(monitor, model="m00", start=10)
    world.mean[23, :, 1] *= 1000
    assert abs(quantiles(play(world), 23) - quantiles(monitor, 23)).max() < 0.5
