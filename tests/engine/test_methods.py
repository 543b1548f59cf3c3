"""Retrospective calibration, forgetting, and the arithmetic of memory."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

from prequent.core.ledger import Fading, Ledger, Lesson
from prequent.core.stacking import least_on_simplex
from prequent.engine.beats import beats
from worlds import World, normal_world, weights


@pytest.mark.parametrize("seed", range(5))
def test_the_simplex_solver_agrees_with_a_general_one(seed):
    rng = np.random.default_rng(seed)
    root, slope = rng.normal(size=(9, 6)), rng.normal(0, 3, 6)
    curvature = root.T @ root
    general = minimize(
        lambda w: w @ curvature @ w + 2 * w @ slope,
        np.full(6, 1 / 6),
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(least_on_simplex(curvature, slope), general.x, atol=1e-5)


def test_retrospective_calibration_finds_the_mixture_that_made_the_outcomes(play):
    rng = np.random.default_rng(0)
    mean = np.broadcast_to([0.0, 4, 9], (20, 60, 3))
    outcome = rng.normal(np.where(rng.random((20, 60)) < 0.7, 0, 4))
    monitor = play(World(outcome, mean, np.ones(mean.shape)), method="retrospective")
    np.testing.assert_allclose(weights(monitor, origin=0), 1 / 3)
    np.testing.assert_allclose(weights(monitor), [0.7, 0.3, 0], atol=0.03)


def test_retrospective_calibration_of_events_is_least_squares(play):
    rng = np.random.default_rng(1)
    given = rng.random((20, 100, 2))
    outcome = (rng.random((20, 100)) < given @ [0.25, 0.75]) * 1.0
    gap, miss = given[..., 0] - given[..., 1], outcome - given[..., 1]
    monitor = play(World(outcome, given, None, "probability"), method="retrospective")
    assert weights(monitor)["m00"] == pytest.approx((gap * miss).sum() / (gap**2).sum(), abs=0.005)


def test_retrospective_calibration_forgets_when_told_to(play):
    world = normal_world(2, rounds=40, series=10, bias=[0, 2])
    world.mean[30:] = world.mean[30:][..., ::-1]
    kept, faded = (play(world, method="retrospective", forgetting=factor) for factor in (1, 0.7))
    assert weights(kept)["m01"] < 0.4 < 0.8 < weights(faded)["m01"]


@pytest.mark.parametrize("forgetting", [1, 0.8])
def test_bma_discounts_each_rounds_likelihood_by_its_age(play, forgetting):
    world = normal_world(3, rounds=6, bias=[0, 0.5, -1], sd=[1, 2, 1.5])
    likelihood = norm.logpdf(world.outcome[..., None], world.mean, world.sd)[:, 0]
    expected = np.exp(forgetting ** np.arange(6, 0, -1) @ likelihood)
    monitor = play(world, method="bma", forgetting=forgetting)
    np.testing.assert_allclose(weights(monitor), expected / expected.sum())


def test_a_pause_ages_evidence_and_uneven_months_do_not():
    months = np.cumsum([0, 31, 28, 31, 30, 31])
    np.testing.assert_array_equal(beats(months), np.arange(7))
    weeks = np.array([0, 7, 14, 21, 91, 98])
    np.testing.assert_array_equal(beats(weeks), [0, 1, 2, 3, 13, 14, 15])
    np.testing.assert_array_equal(beats(weeks[:5])[:-1], beats(weeks)[:5])


def test_a_late_revision_takes_back_what_is_left_of_the_first_value():
    group = np.zeros(1, np.int64)
    sums = Fading()
    for beat, value in [(0, 8.0), (4, 1.0), (0, -8.0)]:
        sums += Fading.posted(np.array([beat]), group, np.array([[value]]), half_life=2)
    assert sums.sums.item() == 1


def test_a_ledger_is_bounded_and_counts_age_from_arrival():
    ledger, zero = Ledger(), np.zeros(1, np.int64)
    for beat in range(400):
        lesson = Lesson(np.array([beat]), zero + 300, zero, zero, [(np.ones(1), np.ones(1))], 1)
        ledger = (ledger + Ledger.posted(lesson, zero, zero, np.ones((1, 2)))).settled()
    assert len(ledger.sums) == 256
    np.testing.assert_allclose(ledger.kept(699, half_life=1)[-3:], [0.25, 0.5, 1])
