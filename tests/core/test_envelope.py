import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from prequent.core.envelope import Envelope
from prequent.core.mixture import Mixture
from prequent.core.pool_search import search_quantiles
from prequent.core.stack import Stack

INF = np.inf
LEVELS = np.array([0.001, 0.01, 0.1, 0.25, 0.3, 0.5, 0.55, 0.9, 0.99])
X = np.arange(-6, 30, 0.25)


def between(low, values, high):
    return (low <= values + 1e-9).all() and (values <= high + 1e-9).all()


def pairs(bounds):
    return list(zip(*(side[0].tolist() for side in bounds), strict=True))


def test_every_form_is_read_within_its_own_bounds(form):
    x = np.tile(X, (len(form), 1))
    for strict, read in (False, form.cdf), (True, form.cdf_left):
        low, high = form.cdf_bounds(x, strict=strict)
        assert between(low, read(x), high)
    low, high = form.quantile_bounds(LEVELS)
    assert between(low, form.quantile(LEVELS), high)
    if form.name not in ("quantiles", "histogram"):
        assert_array_equal(low, high)


def test_bare_quantiles_say_nothing_between_or_beyond_their_levels(make):
    form = make("quantiles", [[1, 4, 4, 6]], [0.1, 0.5, 0.6, 0.9])
    levels = np.array([0.05, 0.1, 0.3, 0.55, 0.3 * 3, 0.95])
    assert pairs(form.quantile_bounds(levels)) == [
        *((-INF, 1), (1, 1), (1, 4)),
        *((4, 4), (6, 6), (6, INF)),
    ]
    x = np.array([[0.0, 1, 4, 7]])
    assert pairs(form.cdf_bounds(x)) == [(0, 0.1), (0.1, 0.5), (0.6, 0.9), (0.9, 1)]
    assert pairs(form.cdf_bounds(x, strict=True)) == [(0, 0.1), (0, 0.1), (0.1, 0.5), (0.9, 1)]


def test_a_bin_has_no_shape_and_an_interval_is_one_bin(make):
    bins = make("histogram", [[0, 2, 2, INF, 0.25, 0.75]])
    assert pairs(bins.quantile_bounds(np.array([0.1, 0.25, 0.3]))) == [(0, 2), (0, 2), (2, INF)]
    assert pairs(bins.cdf_bounds(np.array([[-1.0, 1, 99]]))) == [(0, 0), (0, 0.25), (0.25, 1)]
    interval, one = make("interval", [[1, 3]]), make("histogram", [[1, 3, 1]])
    assert_array_equal(interval.quantile_bounds(LEVELS), one.quantile_bounds(LEVELS))
    for strict in (False, True):
        assert_array_equal(*(f.cdf_bounds(X[None], strict=strict) for f in (interval, one)))
    with pytest.raises(TypeError, match="no shape"):
        interval.mean()


def test_what_a_distribution_tells_of_itself_bounds_it(make):
    truth = make("gamma", [[2, 0.5]])
    stated, edges = np.array([0.05, 0.5, 0.8]), np.array([-INF, 1, 2.5, 7, INF])
    masses = np.diff([0, *truth.cdf(edges[None, 1:-1])[0], 1])
    told = [
        make("quantiles", truth.quantile(stated), stated),
        make("histogram", [[*edges[:-1], *edges[1:], *masses]]),
    ]
    for form in told:
        (low, high), (least, most) = form.cdf_bounds(X[None]), form.quantile_bounds(LEVELS)
        assert between(low, truth.cdf(X[None]), high)
        assert between(least, truth.quantile(LEVELS), most)


@pytest.fixture
def members(every_form):
    stack, rng = Stack.of([form for form in every_form if form.numeric]), np.random.default_rng(1)
    task = np.repeat(np.arange(40), rng.integers(1, 6, 40))
    return stack.take(rng.integers(len(stack), size=len(task))), task


@pytest.mark.parametrize("seed", range(3))
def test_every_mixture_lies_within_the_envelope(members, seed):
    forecasts, task = members
    weights = np.random.default_rng(seed).exponential(size=len(task)) ** 3
    weights /= np.bincount(task, weights)[task]
    envelope, x = Envelope(forecasts, task), np.tile(X, (40, 1))
    low, high = envelope.cdf_bounds(x)
    assert between(low, Mixture(forecasts, task, weights).cdf(x), high)
    low, high = envelope.quantile_bounds(LEVELS)
    assert between(low, search_quantiles(Mixture(forecasts, task, weights), LEVELS), high)


def test_the_envelope_is_that_of_a_loop_over_the_members(members):
    forecasts, task = members
    kept = np.arange(len(task)) % 3 > 0
    tasks, envelope = Envelope(forecasts, task, 0, 20).among(kept)
    assert_array_equal(tasks, np.unique(task[kept]))
    order = np.arange(len(tasks))[::-1]
    found = np.stack(envelope.take(order).quantile_bounds(LEVELS), axis=1)
    for number, (low, high) in zip(tasks[order], found, strict=True):
        rows = np.flatnonzero(kept & (task == number))
        own = np.array([forecasts.take(np.array([row])).quantile_bounds(LEVELS) for row in rows])
        assert_allclose(low, own[:, 0, 0].min(axis=0).clip(0, 20))
        assert_allclose(high, own[:, 1, 0].max(axis=0).clip(0, 20))


def test_nothing_lies_past_the_bounds_of_the_target(make):
    envelope = Envelope(make("quantiles", [[5]], [0.5]), np.array([0]), 0, 10)
    x = np.array([[-1.0, 0, 10, 11]])
    assert pairs(envelope.cdf_bounds(x)) == [(0, 0), (0, 0.5), (1, 1), (1, 1)]
    assert pairs(envelope.cdf_bounds(x, strict=True)) == [(0, 0), (0, 0), (0.5, 1), (1, 1)]
