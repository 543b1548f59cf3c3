"""The searches that particular kinds of members allow, against plain methods."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from prequent.core import pool_search
from prequent.core.mixture import Mixture
from prequent.core.pools import fine_levels, mixture_quantiles
from prequent.core.stack import Stack

FINE = fine_levels(np.empty(0))
TASKS = 40


def grouped(random):
    task = np.repeat(np.arange(TASKS), random.integers(2, 12, size=TASKS))
    weights = random.lognormal(0, 2, size=len(task))
    return task, weights / np.bincount(task, weights)[task]


def smooth_members(make, names, count, wildness, random):
    """Members of those families in turn, with parameters that differ by factors of e^wildness."""
    a, b, c = random.lognormal(0, wildness, size=(3, count))
    columns = {
        "normal": (a, b),
        "logistic": (a, b),
        "t": (a, b, 1 + 4 * c),
        "mixnorm": (a, -a, b, c, a / (1 + a), 1 / (1 + a)),
        "gamma": (0.5 + 3 * a, b),
        "lognormal": (np.log(a), b / (1 + b)),
        "beta": (0.5 + 3 * a, 1 + 3 * b),
    }
    stack = Stack.of([make(name, np.column_stack(columns[name])) for name in names])
    return stack.take(np.arange(count) % len(names) * count + np.arange(count))


def test_the_local_shape_is_that_of_the_cdf(every_form):
    smooth = [form for form in every_form if form.smooth_on]
    assert len(smooth) >= 7
    for form in smooth:
        form = form.take(np.flatnonzero(form.finest_scale() > 0))
        assert (form.quantile(np.array([0.0, 1.0])) == form.smooth_on).all()
        x = form.quantile(np.array([0.1, 0.45, 0.8]))
        (cdf, density, slope), above, below = (form.local_shape(x + h) for h in (0, 1e-6, -1e-6))
        assert_allclose(cdf, form.cdf(x))
        assert_allclose(density, (above[0] - below[0]) / 2e-6, rtol=1e-6)
        assert_allclose(slope, (above[1] - below[1]) / 2e-6, rtol=1e-5)


@pytest.mark.parametrize("wildness", [0.2, 2])
@pytest.mark.parametrize(
    "names", [["normal"], ["normal", "t", "logistic", "mixnorm"], ["gamma", "lognormal"], ["beta"]]
)
def test_a_smooth_pool_reaches_its_levels(make, monkeypatch, names, wildness):
    random = np.random.default_rng(1)
    task, weights = grouped(random)
    members = smooth_members(make, names, len(task), wildness, random)
    if wildness < 1:  # then the general search is never needed
        monkeypatch.setattr(pool_search, "_refine", None)
    values = mixture_quantiles(members, task, weights, FINE)
    reached = stats.norm.ppf(Mixture(members, task, weights).cdf(values))
    assert_allclose(reached - stats.norm.ppf(FINE), 0, atol=3e-11)


@pytest.mark.parametrize(
    ("name", "rows", "asking", "most"),
    [
        ("normal", [[0, 1], [1.5, 1.6]], "local_shape", 1.3),
        ("negbinom", [[8, 300], [12, 400]], "cdf", 2.6),
        ("laplace", [[0, 1], [1.5, 1.6]], "cdf", 9),
    ],
)
def test_a_search_takes_few_evaluations_for_each_level(make, monkeypatch, name, rows, asking, most):
    asked, answer = [], getattr(Mixture, asking)
    monkeypatch.setattr(Mixture, asking, lambda self, x: asked.append(x.size) or answer(self, x))
    mixture_quantiles(make(name, rows), np.zeros(2, int), np.full(2, 0.5), FINE)
    assert len(FINE) < sum(asked) < most * len(FINE)


def test_normals_with_one_mean_have_exactly_that_median(make):
    random = np.random.default_rng(2)
    task, weights = grouped(random)
    members = make("normal", np.column_stack([task - 5, random.lognormal(size=len(task))]))
    medians = mixture_quantiles(members, task, weights, FINE)[:, FINE == 0.5]
    assert_array_equal(medians[:, 0], np.arange(TASKS) - 5)


def test_a_level_between_distant_normals_is_on_the_near_side(make):
    members = make("normal", [[0, 1], [100, 1]])
    values = mixture_quantiles(members, np.zeros(2, int), np.full(2, 0.5), np.arange(1, 4) / 4)
    assert_allclose(values, [[0, 7, 100]], atol=0.2)


def test_narrow_members_far_apart_do_not_end_the_search_early(make):
    random = np.random.default_rng(6)
    task = np.repeat(np.arange(60), 4)
    mixture = Mixture(make("normal", random.lognormal(0, 6, (240, 2))), task, np.full(240, 0.25))
    levels = FINE[::4]
    values = mixture_quantiles(mixture.members, task, mixture.weights, levels)
    assert (mixture.cdf(np.nextafter(values, np.inf)) > levels - 1e-11).all()
    assert (mixture.cdf(np.nextafter(values, -np.inf)) < levels + 1e-11).all()


def test_a_pool_is_exact_where_one_members_support_begins(make):
    members = Stack.of([make("normal", [[0, 1]]), make("gamma", [[1, 1]])])
    mixture = Mixture(members, np.zeros(2, int), np.full(2, 0.5))
    levels = 0.25 + np.array([-1e-6, 1e-6, 1e-5])
    values = mixture_quantiles(members, mixture.task, mixture.weights, levels)
    assert_allclose(mixture.cdf(values)[0], levels, atol=1e-11, rtol=0)


def test_quantiles_of_counts_are_those_of_scipy(make):
    random = np.random.default_rng(3)
    size, mean = random.lognormal(1, 2, (60, 1)), random.lognormal(3, 4, (60, 1))
    levels = np.r_[1e-9, FINE[::3], 1 - 1e-7]
    expected = stats.nbinom.ppf(levels, size, size / (size + mean))
    assert_array_equal(make("negbinom", np.hstack([size, mean])).quantile(levels), expected)
    assert_array_equal(make("poisson", mean).quantile(levels), stats.poisson.ppf(levels, mean))


def test_a_pool_of_counts_gives_the_least_count_that_reaches_each_level(make):
    random = np.random.default_rng(4)
    task, weights = grouped(random)
    numbers = random.lognormal(2, 2, size=(len(task), 2))
    both = Stack.of([make("negbinom", numbers), make("poisson", numbers[:, 1:] // 3)])
    members = both.take(random.integers(len(both), size=len(task)))
    values = mixture_quantiles(members, task, weights, FINE[::3])
    mixture = Mixture(members, task, weights)
    assert (mixture.cdf(values) >= FINE[::3]).all()
    assert (mixture.cdf_left(values) < FINE[::3]).all()
    assert_array_equal(values, values.round())


@pytest.mark.parametrize("widths", [[7], [1, 7, 50]])
def test_a_pool_of_samples_gives_the_weighted_quantiles_of_all_the_draws(make, widths):
    random = np.random.default_rng(5)
    task, weights = grouped(random)
    draws = [random.integers(40, size=random.choice(widths)) for _ in task]
    members = Stack.of([make("samples", [[*own, *range(len(own))]]) for own in draws])
    levels = np.r_[0, FINE, 1]
    for number, values in enumerate(mixture_quantiles(members, task, weights, levels)):
        rows = np.flatnonzero(task == number)
        mass = np.concatenate([[weights[row] / len(draws[row])] * len(draws[row]) for row in rows])
        pooled = np.concatenate([draws[row] for row in rows])
        expected = np.quantile(pooled, levels * (1 - 1e-12), method="inverted_cdf", weights=mass)
        assert_array_equal(values, expected)
