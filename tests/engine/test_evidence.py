"""What outcomes say about members, scenarios and a target's bounds, on values worked by hand."""

from dataclasses import replace
from math import hypot, inf, log

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

from by_hand import inputs, news, panel, stack
from prequent import UsageError
from prequent.core.ledger import Fading
from prequent.core.outline import JUDGED
from prequent.core.stack import Stack
from prequent.engine.inputs import ModelRule
from prequent.engine.likelihood import log_likelihood
from prequent.engine.methods.adaptive import _blended, _judge_quantities, _with_spreads
from prequent.engine.methods.bayes import Bayes
from prequent.engine.methods.retrospective import Retrospective
from prequent.engine.replay import Replay
from prequent.engine.settings import Settings
from prequent.engine.step import State, next_weights
from prequent.engine.support import KINDS, Support, suggested_kinds, support
from prequent.engine.timeline import Timeline
from prequent.engine.what_if import corners, with_priors

END, PAIR = np.array([99]), np.arange(2)


def wis(quantiles, outcome):
    return 2 * np.mean(((outcome < quantiles) - JUDGED) * (quantiles - outcome))


@pytest.mark.parametrize("outcome", [10, 14, 1000])
def test_a_members_loss_is_capped_by_the_pools_and_a_shock_by_its_scale(outcome):
    members, pool = panel("normal", [[[11, 2], [-90, 2]]]), norm.ppf(JUDGED, 10, 2)
    lesson, luck = news(members, [outcome]).lesson, 0.5
    (losses,), places, (scale,) = _judge_quantities(members, lesson, pool[None], np.array([luck]))
    assert scale == pytest.approx(2, rel=0.01)
    pooled = wis(pool, outcome)
    cap = 2 * max(pooled, wis(pool, 10) * (1 + 3 * luck))
    expected = [[min(wis(pool + shift, outcome), cap), pooled] for shift in (1, -100)]
    assert_allclose(losses, np.array(expected) * min(1, 20 * scale / pooled))
    # A shift of half a scale costs about a sixteenth, and a far one levels off at three scales.
    assert_allclose((places**2).sum(axis=1), [0.5**2 / 4, 3**2 / 4], rtol=0.03)


def test_the_pool_gives_way_to_the_mixture_in_the_tails():
    levels, mixed = np.array([0, 0.25, 0.5, 0.75, 1]), np.array([[-16.0, -16, 1, 16, 32]])
    blended = _blended(panel("point", [[[-3], [1]]]), np.array([0.25, 0.75]), levels, mixed)
    assert_allclose(blended, [[-16, -1, 0, 1, 32]])


def test_a_task_teaches_corrections_if_any_member_had_a_spread():
    members = panel("point", np.zeros((2, 2, 1)))
    lesson = _with_spreads(news(members, [1, 1]).lesson, members, np.arange(4) < 3)
    assert lesson.change.tolist() == [0, 1]


def test_beside_a_point_members_are_judged_on_a_tenth_of_their_middle_half():
    forecasts = Stack.of([stack("normal", [[0, 1]]), stack("point", [[0.03], [0.02]])])
    members = replace(panel("point", np.zeros((1, 3, 1))), forecasts=forecasts)
    half = 2 * norm.ppf(0.75) / 3 / 20
    assert_allclose(np.exp(log_likelihood(members, np.zeros(3))), [2 * norm.cdf(half) - 1, 1e-9, 1])


def test_bma_goes_on_forgetting_while_no_outcome_comes():
    rows = [
        {"model": model, "origin": n, "time": n + 2, "numbers": [mean, 1]}
        for n in range(0, 8, 2)
        for model, mean in (("a", 0), ("b", 2))
    ]
    replay = Replay(Timeline(inputs(rows, [{}], method="bma", forgetting=0.5)), alarms=False)
    shares = [each.weights.weight for each in replay] + [replay.next_weights().weight]
    assert_allclose([log(a / b) for a, b in shares], [0, 1, 0.5, 0.25, 0.125])
    assert_allclose(np.sum(shares, axis=1), 1)


def test_weights_survive_evidence_too_great_for_a_double():
    state = State(Bayes(Fading(inf, 0, np.array([[1000 + log(3)], [1000]]))))
    assert_allclose(next_weights(state, PAIR, np.ones(2), 0, Settings()).weight, [0.75, 0.25])


def test_retrospective_weights_count_priors_as_five_tasks_and_absence_as_straying():
    sums = ([[10]], [[10, 0], [4, 0]], [[10, 0], [0, 4]])
    method = Retrospective(*(Fading(inf, 0, np.array(each, float)) for each in sums))
    standings = method.standings(PAIR, np.array([3.0, 1]), 0, Settings())
    # This minimises (10 + 5) a^2 + (4 + 6 + 5) b^2 - 2 * 5 * (0.75 a + 0.25 b).
    assert_allclose(np.exp(standings.log_weight), [7 / 12, 5 / 12])


def test_retrospective_calibration_counts_only_a_revised_value():
    def taught(*values):
        heard = news(
            panel("normal", [[[-1, 1], [1, 1]]]), *values, composite=stack("normal", [[0, 1]])
        )
        return Retrospective().taught(heard, Settings())

    counts, slopes = (taught([3]) + taught([0], 3)).by_model.sums.T
    assert_allclose(counts, 1)
    assert slopes[0] == pytest.approx(slopes[1])  # since the members mirror each other about 0


def rivals(form, boom, bust, *others, value=2):
    rows = [{"scenario": "boom", "numbers": boom}, {"scenario": "bust", "numbers": bust}, *others]
    return Timeline(inputs([row | {"form": form} for row in rows], [{"value": value}]))


def log_odds(timeline):
    heard = timeline.odds.own
    return (heard.of_scenario(END, 0) - heard.of_scenario(END, 1)).item()


def test_a_point_speaks_for_its_scenario_by_one_over_its_error():
    timeline = rivals("point", [1], [4])
    assert log_odds(timeline) == pytest.approx(log(hypot(2, 0.15) / hypot(1, 0.15)))
    assert timeline.odds.own.of_pairs(END, PAIR[:1], PAIR[1:]) == 0  # a model not yet heard


def test_a_model_that_skips_a_scenario_is_no_witness_and_borrows_it_at_its_chance():
    timeline = rivals("normal", [1, 1], [4, 1], {"model": "b", "scenario": "boom"})
    assert log_odds(timeline) == pytest.approx((2**2 - 1**2) / 2)
    assert_allclose(timeline.entries["chance"], 0.5)


@pytest.mark.parametrize("count", [3, 4, 5])
def test_a_model_has_one_voice_however_many_scenarios_it_ran(count):
    members = panel("normal", [[[mean, 1] for mean in range(count)]])
    voices = replace(members, model=members.model.clip(0, 1), chance=np.ones(count)).voices
    assert_allclose(voices.forecasts.mean(), [0, count / 2])


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ({"a": 0.4}, [0.4, 0.2, 0.2, 0.2]),
        ({"a": 3, "b": 1}, [3 / 8, 1 / 8, 2 / 8, 2 / 8]),
        ({"a": 0.7, "b": 0.2, "c": 0.1}, [0.525, 0.15, 0.075, 0.25]),
    ],
)
def test_scenarios_with_no_prior_share_what_is_left_or_get_the_mean(priors, expected):
    given = replace(inputs([{"scenario": name} for name in "abcd"]), scenario_priors=priors)
    offered = pl.DataFrame({"occasion": 0, "scenario": range(4), "moment": 0})
    table = Timeline(given).odds.table(offered)
    assert_allclose(table["probability"], expected)
    assert (table["elsewhere"] == 0).all()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([3] * 9, "real"),
        ([3] * 10, "count"),
        ([3] * 99 + [-1], "count"),
        ([3] * 98 + [-1], "real"),
        ([0.5] * 9 + [1], "proportion"),
        ([1.5] * 9 + [0], "nonnegative"),
        ([1.5] * 99 + [0], "real"),
    ],
)
def test_the_kind_that_outcomes_suggest(values, kind):
    released = pl.DataFrame({"value": np.array(values, float), "as_of": 1, "changed": True})
    assert [KINDS[each] for each in suggested_kinds(released, PAIR)] == ["real", kind]


def test_a_suggested_bound_gives_way_to_one_member_and_a_declared_one_does_not():
    low, high = (stack("point", [[0.5], [other]]) for other in (-1, 2))
    assert support(Settings(), "proportion", low) == Support(-inf, 1)
    assert support(Settings(), "proportion", high) == Support(0, inf)
    assert support(Settings(kind="count"), "real", low) == Support(0, inf, whole=True)


@pytest.mark.parametrize(
    ("settings", "lowest", "median"),
    [
        ({"method": "median"}, 0, 2),
        ({"method": "mean"}, 2, 4),
        ({"lower": 0.5}, 0.5, 2 + norm.ppf(0.75)),
    ],
)
def test_the_first_composite_of_three_normals(settings, lowest, median):
    rows = [{"model": f"m{mean}", "numbers": [mean, 1]} for mean in (2, 2.0001, 8)]
    replay = Replay(Timeline(inputs(rows, **settings)))
    list(replay)
    found = replay.issued(PAIR[:1]).composite.quantile(norm.cdf([-2, 0]))
    assert_allclose(found, [[lowest, median]], atol=0.01)


def test_a_member_with_no_density_changes_how_its_own_task_alone_is_judged():
    members = panel("normal", [[[0, 1]], [[0, 0]]])
    assert_allclose(log_likelihood(members, np.zeros(2)), [norm.logpdf(0), 0])


def test_retrospective_calibration_fades_old_news_alike_however_it_is_cut():
    def taught(*beats):
        members = panel("normal", [[[-1, 1], [1, 1]]] * len(beats))
        members = replace(members, tasks=replace(members.tasks, beat=np.array(beats, float)))
        heard = news(members, [3] * len(beats), composite=stack("normal", [[0, 1]] * len(beats)))
        return Retrospective().taught(heard, Settings(forgetting=0.5))

    assert_allclose(taught(0, 2).by_model.sums, (1 / 4 + 1) * taught(2).by_model.sums)


def test_a_benchmark_is_no_witness_for_a_scenario():
    rows = [
        {"model": model, "scenario": scenario, "numbers": [mean, 1]}
        for model, means in (("a", (1, 4)), ("b", (9, 2)))
        for scenario, mean in zip(("boom", "bust"), means, strict=True)
    ]
    given = replace(inputs(rows, [{"value": 2}]), rules=[ModelRule("b", "benchmark", None)])
    assert log_odds(Timeline(given)) == pytest.approx((2**2 - 1**2) / 2)


def test_a_what_if_gives_each_prior_to_a_scenario_or_else_to_a_model():
    given = with_priors(inputs([{}]), {"boom": 0.3, "a": 2}, {"boom", "bust"})
    assert (given.scenario_priors, given.rules) == ({"boom": 0.3}, [ModelRule("a", None, 2)])


@pytest.mark.parametrize("prior", [-0.1, (-1, 1), inf])
def test_a_what_if_refuses_a_negative_or_endless_prior(prior):
    with pytest.raises(UsageError, match="from 0 up"):
        corners({"a": prior})


@pytest.mark.parametrize("side", [1, -1])
def test_the_mass_on_a_bound_is_the_mixtures_and_not_the_averaged_quantiles(side):
    # The first member has four fifths of its mass on the bound, and the second none.
    bins = {"a": [0, 0, 0, 1, 0.8, 0.2], "b": [0, 1, 1, 2, 0.5, 0.5]}
    if side < 0:
        bins = {"a": [-1, 0, 0, 0, 0.2, 0.8], "b": [-2, -1, -1, 0, 0.5, 0.5]}
    rows = [
        {"model": model, "origin": n, "time": n + 2, "form": "histogram", "numbers": numbers}
        for n in (0, 2)
        for model, numbers in bins.items()
    ]
    bound = {"lower" if side > 0 else "upper": 0}
    given = inputs(rows, [{"value": 0.5 * side}], corrections=False, **bound)
    replay = Replay(Timeline(given), alarms=False)
    list(replay)
    assert replay.issued(PAIR[1:]).composite.quantile(np.array([0.5 - 0.2 * side])) == 0
