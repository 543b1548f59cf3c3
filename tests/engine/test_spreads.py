"""The spread that a point is given, against plain arithmetic on its record."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from by_hand import news, panel
from prequent.engine.spreads import Spreads

SD_PER_MEAN_ERROR = np.sqrt(np.pi / 2)


def points(values, series=0):
    return panel("point", np.array(values, float)[..., None], series)


def taught(values, outcome, series=0, basis=(0, 1, 0), previous=np.nan):
    """`basis` is the level, the horizon's factor and the disagreement that were then assumed."""
    members, basis = points(values, series), np.broadcast_to(basis, (len(outcome), 3))
    return Spreads.taught(news(members, outcome, previous, basis=basis), members.points)


def dressing(spreads, values, series=0):
    members = points(values, series)
    return spreads.of(members, members.points)


def levels(errors, counts):
    """The usual error of each series after those first errors, and that of a new series."""
    series = np.repeat(np.arange(len(errors)), counts)
    spreads = taught(np.zeros((len(series), 1)), np.repeat(errors, counts), series)
    asked = np.arange(len(errors) + 1)
    return dressing(spreads, np.zeros((len(asked), 1)), asked).basis[:, 0]


@pytest.mark.parametrize("assumed", [4, 400])
def test_a_spread_is_the_product_of_its_four_factors(assumed):
    rng = np.random.default_rng(0)
    discord = rng.uniform(0.1, 0.9, 40)
    given, outcome = discord[:, None] * [-1, 0, 1], discord * rng.uniform(1, 4, 40)
    basis = np.column_stack([np.full(40, assumed), np.full(40, 0.5), discord])
    errors = abs(outcome[:, None] - given)
    mean = errors.mean(axis=1)

    level, horizon = mean.mean() / 0.5, (mean.sum() / assumed + 3) / (40 + 3)
    size = mean + assumed * 0.5
    model = ((errors.T / size).sum(axis=1) + 3) / ((mean / size).sum() + 3)
    x, y = discord / discord.mean() - 1, mean / mean.mean() - 1
    now = 0.1 / (level * horizon)
    disagreement = 1 + x @ y / (x @ x + 10) * (now / discord.mean() - 1)

    found = dressing(taught(given, outcome, basis=basis), [[6.85, 7, 7.15]])
    assert_allclose(found.basis, [[level, horizon, now]])
    assert_allclose(found.spread, SD_PER_MEAN_ERROR * level * horizon * model * disagreement)


def test_a_revised_outcome_leaves_the_spread_that_it_would_have_given_at_first():
    given, basis = [[0, 1], [2, 5]], [[2, 1, 0.25], [2, 1, 0.75]]
    revised = taught(given, [3, 0], basis=basis)
    revised += taught(given, [2, 8], basis=basis, previous=[3, 0])
    direct = taught(given, [2, 8], basis=basis)
    assert_allclose(dressing(revised, given).spread, dressing(direct, given).spread)


def test_series_borrow_from_each_other_as_far_as_they_are_alike():
    errors, counts = np.array([1.0, 2, 4]), np.array([4, 8, 16])
    between = np.log(errors).var() - np.mean(0.5 / counts)
    trust = between / (between + 0.5 / counts)
    middle = np.log(errors) @ counts / counts.sum()
    expected = np.exp([*(middle + trust * (np.log(errors) - middle)), middle])
    assert_allclose(levels(errors, counts), expected)


def test_a_new_series_has_no_spread_among_few_or_unlike_ones():
    assert_allclose(levels([1, 2], [4, 4]), [1, 2, 0])
    assert levels([1, 3, 9], [4, 4, 4])[-1] == 0


def test_a_series_with_no_error_yet_takes_the_level_of_like_ones():
    assert_allclose(levels([2, 0, 2, 2], [4] * 4), 2)


@pytest.mark.parametrize(
    ("given", "outcome", "level"),
    [
        ([0, 0, 0], 1000, 20),  # a shock counts as ten times the 2 that was expected
        ([0, 0, 1000], 1, (1 + 1 + 6) / 3),  # and a wild point as three times
    ],
)
def test_wild_errors_are_capped(given, outcome, level):
    spreads = taught([given], [outcome], basis=(2, 1, 0))
    assert_allclose(dressing(spreads, [[0, 0, 0]]).basis, [[level, (level / 2 + 3) / 4, 0]])


def test_a_first_shock_loses_its_say_by_the_square_of_its_excess():
    spreads = taught([[0]], [250]) + taught([[0]] * 4, [1] * 4, basis=(250, 1, 0))
    say = (20 * 1.25 / 250) ** 2
    assert dressing(spreads, [[0]]).basis[0, 0] == pytest.approx((4 + 250 * say) / (4 + say))


def test_an_error_fades_faster_from_its_series_level_than_from_its_horizons_factor():
    later = points([[0]])
    later = replace(later, tasks=replace(later.tasks, beat=np.array([100.0])))
    basis = np.array([[2.0, 1, 0]])
    spreads = taught([[0]], [8], basis=basis)
    spreads += Spreads.taught(news(later, [2], basis=basis), later.points)
    kept = 0.5 ** (100 / 32)
    expected = [(8 * kept + 2) / (kept + 1), (4 / 2 + 1 + 3) / (1 / 2 + 1 + 3), 0]
    assert_allclose(dressing(spreads, [[0]]).basis, [expected])
