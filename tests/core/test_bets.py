import numpy as np
import pytest
from scipy import stats

from prequent.core.allowance import Allowance
from prequent.core.bets import HIGH, LOW, NARROW, payoffs
from prequent.core.detector import Detector, Returns, span_of
from prequent.core.discoveries import discoveries, series_evidence
from prequent.core.forms import FORMS
from prequent.core.quantiles import Quantiles
from prequent.core.scores import wis
from prequent.core.sequence import confidence_sequence, score_limit

EVEN = (np.arange(200_000) + 0.5) / 200_000
COUNTS = np.arange(30.0)
LEVELS = np.array([0.05, 0.25, 0.5, 0.9])


def expected(form, outcomes, chances=None, allowance=0.0):
    batch = form.take(np.zeros(len(outcomes), np.int64))
    paid = payoffs(batch, least=outcomes - allowance, most=outcomes + allowance)
    return np.average(paid, axis=0, weights=chances)


def form(name, *numbers, labels=()):
    return FORMS[name](np.array([numbers], float), labels)


@pytest.mark.parametrize(
    ("forecast", "outcomes", "chances"),
    [
        (form("normal", 3, 2), stats.norm.ppf(EVEN, 3, 2), None),
        (form("poisson", 0.3), COUNTS, stats.poisson.pmf(COUNTS, 0.3)),
        (form("event", 0.01), np.array([0.0, 1]), [0.99, 0.01]),
        (form("categories", 0.7, 0.1, 0.1, 0.1, labels="abcd"), COUNTS[:4], [0.7, 0.1, 0.1, 0.1]),
        (form("ordered categories", 0.2, 0, 0.8, labels="abc"), COUNTS[:3], [0.2, 0, 0.8]),
        (form("histogram", 0, 1, 1, 5, 0.3, 0.7), np.array([0.01, 4.99]), [0.3, 0.7]),
        (form("point", np.log(2)), stats.expon.ppf(EVEN), None),
        (Quantiles.at(LEVELS, stats.cauchy.ppf([LEVELS])), stats.cauchy.ppf(EVEN), None),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_every_bet_on_a_true_forecast_is_fair(forecast, outcomes, chances):
    assert expected(forecast, outcomes, chances) == pytest.approx(1, abs=2e-3)


def test_bets_on_a_few_true_samples_are_fair():
    draws = np.arange(9.0)
    rest = np.array([np.delete(draws, k) for k in range(9)])
    paid = payoffs(FORMS["samples"](np.hstack([rest, rest])), least=draws, most=draws)
    assert paid.mean(axis=0) == pytest.approx(1)


@pytest.mark.parametrize("mean", [0.02, 0.3, 1, 2.5, 8])
def test_no_bet_gains_from_ties_with_true_quantiles(mean):
    forecast = Quantiles.at(LEVELS, stats.poisson.ppf([LEVELS], mean))
    assert expected(forecast, COUNTS, stats.poisson.pmf(COUNTS, mean)).max() <= 1 + 1e-9


@pytest.mark.parametrize("shortfall", [-1.5, -0.2, 1.5])
def test_no_bet_gains_from_an_error_within_the_allowance(shortfall):
    released = stats.norm.ppf(EVEN) - shortfall
    assert expected(form("normal", 0, 1), released, allowance=1.5).max() <= 1 + 2e-3


def test_the_allowance_counts_an_outcome_once_and_ignores_a_lone_correction():
    rounds, nothing, same = np.zeros(10, np.int64), np.full(10, np.nan), np.zeros(10)
    released = Allowance().learn(1, rounds, before=nothing, after=same)
    one = released.learn(2, rounds[:1], before=same[:1], after=np.array([0.25]))
    one = one.learn(3, rounds[:1], before=np.array([0.25]), after=np.array([0.5]))
    assert one.limits().tolist() == [0, 0]
    two = one.learn(4, rounds[:1], before=same[:1], after=np.array([1.0]))
    assert two.limits().tolist() == [0, 0.5]


def first_alarms(z, lag=1):
    """The step of each run's first alarm of each kind. `z` runs step, run, series."""
    steps, runs, series = z.shape
    model, batch = np.repeat(np.arange(runs), series), form("normal", 0, 1)
    batch, span = batch.take(np.zeros(len(model), np.int64)), span_of(np.full(len(model), lag))
    detector, first = Detector(), np.full((runs, 4), np.inf)
    for step in range(steps):
        returns = Returns.of(
            model, span, payoffs(batch, least=z[step].ravel(), most=z[step].ravel())
        )
        detector, changes = detector.learn(
            returns, step + lag, false_alarms=0.05, allowed=np.ones((runs, 4), bool)
        )
        for alarm in changes.raised:
            first[alarm.model, alarm.kind] = min(first[alarm.model, alarm.kind], step + 1)
    return first


@pytest.mark.parametrize("lag", [1, 2, 4, 11])
def test_outcomes_that_repeat_while_they_are_pending_raise_few_alarms(lag):
    z = np.repeat(np.random.default_rng(lag).normal(size=(100, 1000, 1)), lag, axis=0)[:100]
    assert np.isfinite(first_alarms(np.repeat(z, 2, axis=2), lag)).any(axis=1).mean() <= 0.05


@pytest.mark.parametrize(
    ("scale", "shift", "kind", "most"), [(2, 0, NARROW, 16), (1, 1, LOW, 18), (1, -1, HIGH, 18)]
)
def test_one_series_shows_a_change_soon(scale, shift, kind, most):
    z = np.random.default_rng(1).normal(size=(60, 400, 1))
    z[30:] = scale * z[30:] + shift
    assert np.median(first_alarms(z)[:, kind]) - 30 <= most


@pytest.mark.parametrize("series", [1, 10])
@pytest.mark.parametrize(
    ("scale", "shift", "kind"),
    [(1, 2.5, LOW), (1, 4, LOW), (1, -10, HIGH), (4, 0, NARROW), (10, 0, NARROW)],
)
def test_a_large_error_raises_its_own_kind_alone(series, scale, shift, kind):
    z = np.random.default_rng(5).normal(size=(50, 200, series))
    z[20:] = scale * z[20:] + shift
    first = first_alarms(z)
    assert np.median(first[:, kind]) - 20 <= 6
    assert np.isfinite(np.delete(first, kind, axis=1)).any(axis=1).mean() <= 0.15


def test_a_model_that_is_too_narrow_can_also_become_too_low():
    z = 2.5 * np.random.default_rng(6).normal(size=(60, 100, 1))
    z[30:] += 6
    assert np.isfinite(first_alarms(z)[:, [NARROW, LOW]]).mean() >= 0.95


def test_series_evidence_has_mean_one_for_fair_bets():
    z = np.random.default_rng(2).normal(size=200_000)
    paid = payoffs(form("normal", 0, 1).take(np.zeros(len(z), np.int64)), least=z, most=z)
    evidence = series_evidence(np.log(paid), np.arange(0, len(z), 2))
    assert evidence.sum(axis=1).mean() == pytest.approx(1, abs=0.1)


def test_discoveries_support_each_other():
    assert discoveries(np.array([1, 45.0, 41, 0]), 0.05).tolist() == [False, True, True, False]
    assert not discoveries(np.array([1, 45.0, 39, 0]), 0.05).any()


@pytest.mark.parametrize(("chance", "lag"), [(0.5, 1), (0.03, 1), (0.3, 4)])
def test_the_confidence_sequence_holds_at_every_round(chance, lag):
    rng, ones, missed = np.random.default_rng(3), np.ones(300), 0
    for _ in range(200):
        values = np.repeat(rng.random(300) < chance, lag)[:300] - 0.4
        _, lower, upper = confidence_sequence(
            values, sizes=ones, limits=0.6 * ones, lag=lag, error=0.05
        )
        missed += ((lower > chance - 0.4) | (upper < chance - 0.4)).any()
    assert missed <= 10
    assert upper[-1] - lower[-1] < 0.25 * np.sqrt(lag)


def test_no_outcome_takes_a_score_difference_past_its_limit():
    rng = np.random.default_rng(4)
    first, second = np.sort(rng.normal(size=(2, 500, len(LEVELS))))
    limit = score_limit(Quantiles.at(LEVELS, first), Quantiles.at(LEVELS, second), LEVELS)
    for outcomes in np.repeat(np.linspace(-4, 4, 33)[:, None], 500, axis=1):
        own, other = (wis(values, outcomes=outcomes, levels=LEVELS) for values in (first, second))
        assert (abs(own - other) <= limit + 1e-12).all()


def test_the_order_of_plain_categories_changes_no_bet(make):
    form = make("categories", [[0.1, 0.3, 0.6], [0.3, 0.6, 0.1]], "abc")
    outcomes = np.array([0.0, 2])
    np.testing.assert_allclose(*payoffs(form, least=outcomes, most=outcomes))
