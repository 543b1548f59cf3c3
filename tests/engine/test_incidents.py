"""The rules behind alarms on single outcomes, revisions and points, on values worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from by_hand import news, panel, stack
from prequent.engine.incidents import large_revisions, outside_all_ranges, ruled_out
from prequent.engine.inspection import Inspection, inspected
from prequent.engine.point_errors import Misses, PointErrors
from prequent.engine.releases import Dates, Releases
from prequent.engine.watch import Watch

NO_REVISIONS = np.zeros(2)


def releases(first, outcome=None, *, sd=1.0, time=None):
    """First releases, or their revisions. The composite was normal, about 100."""
    count, fresh = len(first), outcome is None
    first, normal = np.array(first, float), [[100, own] for own in np.broadcast_to(sd, count)]
    members, rows = panel("normal", np.array(normal)[:, None]), np.arange(count)
    values = (first, np.nan) if fresh else (outcome, first)
    dates = Dates(np.array(time or rows), 70 + rows, first, 50 + rows, np.full(count, fresh))
    return Releases.of(news(members, *values, stack("normal", normal)), dates)


def sd_for(spread):
    """That of a normal whose middle half is so wide."""
    return spread / 1.3489795003921634


def test_an_outcome_is_ruled_out_only_by_every_member_that_has_a_range():
    outcomes = [104.9, 105.1, 94.9, 105.1, 105.1, 105.1]
    sds = [[1, 1], [1, 1], [1, 1], [1, 2], [1, 0], [0, 0]]
    members = panel("normal", [[[100, sd] for sd in task] for task in sds])
    assert ruled_out(releases(outcomes), members).tolist() == [0, 1, 1, 0, 1, 0]
    assert not ruled_out(releases(outcomes, outcomes), members).any()


def test_a_heavy_tail_rules_nothing_out_at_five_deviations():
    members = panel("laplace", [[[100, 1]]] * 4)  # 1 in 100,000 lies beyond 10.82
    assert ruled_out(releases([110.7, 110.9, 89.3, 89.1]), members).tolist() == [0, 1, 0, 1]


def test_a_sighting_counts_each_outcome_once_and_shows_the_worst():
    spreads = np.array([1, 1, 0.5, 0.5, 4])
    heard = releases([500, 140, 70, 70, 200], sd=sd_for(spreads), time=[0, 1, 2, 2, 3])
    at, example = outside_all_ranges(heard, np.arange(5) > 0)
    assert (at, example.count, example.value, example.expected) == (51, 3, 70, 100)
    _, example = outside_all_ranges(releases([140, 130], sd=[0, sd_for(1)]), np.ones(2, bool))
    assert example.value == 140  # with no spread, the distance counts as it is


def test_an_outcome_strays_beyond_the_central_98_percent():
    heard = releases([97.6, 97.7, 102.3, 102.4])
    assert heard.stray(heard.first, heard.first).tolist() == [[1, 0], [0, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize(
    ("spread", "usual", "least", "most"),
    [
        (2, [0, 0], 92, 104),
        (2, [0.01, 0.1], 92, 128),
        (2, [0.1, 0.01], 68, 104),
        (0, [0, 0], 0, 196),
    ],
)
def test_a_large_revision_passes_three_spreads_and_three_usual_ones(spread, usual, least, most):
    revised = [least + 0.1, most - 0.1, least - 0.1, most + 0.2]
    worst = max(revised, key=lambda value: abs(value - 98))
    at, example = large_revisions(releases([98] * 4, revised, sd=sd_for(spread)), np.array(usual))
    assert (at, example.count, example.value, example.expected) == (72, 2, worst, 98)


def test_a_small_rise_is_held_against_the_usual_rises():
    heard = releases([0.1], [0.3], sd=sd_for(0.01))
    assert large_revisions(heard, np.array([1, 0]))
    assert not large_revisions(heard, np.array([0, 1]))


@pytest.mark.parametrize(("spread", "scale"), [(4, [4, 5, 20]), (0.5, [1, 1.5, 16.5])])
def test_revisions_are_measured_against_the_value_and_the_spread(spread, scale):
    first, scale = np.array([0, 1, -16]), np.array(scale)
    heard = releases(first, sd=sd_for(spread))
    assert_allclose(heard.moved(first + 2), 2 / scale)
    assert_allclose(heard.within(np.array([0.1, 0.5])), [first - scale / 10, first + scale / 2])
    assert_allclose(replace(heard, numeric=False).moved(first + 1), 1)


def test_revisions_teach_an_allowance_and_doubt_in_first_releases_that_stray():
    heard = releases([10, 10, 100], [100, 100, 100], sd=sd_for(1))
    watch, _ = Watch().learn([Inspection(NO_REVISIONS, heard, np.zeros(3, bool))], 0, 0.05)
    usual, strays = watch.doubts()
    assert_allclose(usual, [0, 2**3.25])  # 90 / 11, rounded up
    assert strays.tolist() == [True, False]


def test_an_incident_clears_after_four_steps_with_no_other():
    watch, changes = Watch(), []
    for step in range(9):
        heard = releases([100], [200 if step in (0, 3) else 100])
        watch, events = watch.learn(
            [Inspection(NO_REVISIONS, heard, np.zeros(1, bool))], step, 0.05
        )
        changes += [(event.change, event.step) for event in events]
    assert changes == [("seen", 0), ("seen", 3), ("cleared", 7)]


def misses(*errors):
    zeros = np.zeros(len(errors), np.int64)
    return Misses(zeros, zeros, zeros, np.array(errors, float))


def record(*rounds, suspect=False, start=None):
    errors = start or PointErrors()
    for each in rounds:
        errors = errors.covering([each]).learn([each], np.array([suspect]))
    return errors


def test_a_points_squared_error_is_bet_against_its_record():
    sizes = np.array([[0], [4], [25]])  # the last is capped
    expected = 1 + np.array([0.25, 0.6, 0.9]) * (sizes / 1.4 - 1)
    known = record(misses(*[3] * 15))
    assert_allclose(known.payoffs(misses(0, -6, 300)), expected)
    assert_allclose(
        record(misses(9), suspect=True, start=known).payoffs(misses(0, -6, 300)), expected
    )
    assert_allclose(record(misses(*[3] * 14)).payoffs(misses(300)), known.payoffs(misses(3)))
    assert_allclose(record(misses(*[0] * 15)).payoffs(misses(0, 1)), expected[[0, 2]])


def test_a_points_record_holds_two_hundred_errors():
    errors = record(misses(*[1] * 1000), misses(*[3] * 200))
    assert_allclose([errors.counts.item(), errors.squares.item()], [200, 200 * 5])


@pytest.mark.parametrize("side", [1, -1])
def test_points_lean_once_their_errors_add_up_to_three_standard_errors(side):
    # With fading, nine like errors fall just short of three. So do many in one round.
    assert record(*[misses(2 * side)] * 9).leaning(2).tolist() == [0, 0]
    assert record(*[misses(2 * side)] * 10).leaning(2).tolist() == [side, 0]
    assert record(misses(*[2 * side] * 100)).leaning(1).tolist() == [0]


def test_points_of_many_series_lean_sooner_than_those_of_one():
    # Each round's mean is 0.4 of the usual error: noise for one series, and clear for fifty.
    many = misses(*[1] * 35, *[-1] * 15)
    assert record(*[many] * 10).leaning(1).tolist() == [1]


def test_an_outcome_is_ruled_out_beside_an_ordinary_one():
    members = panel("normal", [[[100, 1]]] * 2)
    assert ruled_out(releases([100, 110]), members).tolist() == [0, 1]


def test_a_category_is_ruled_out_if_no_member_gave_it_a_chance():
    heard = replace(releases([1, 1]), numeric=False, quantiles=np.full((2, 5), np.nan))
    assert ruled_out(heard, panel("event", [[[0], [0]], [[0], [0.1]]])).tolist() == [1, 0]


def test_a_small_series_revision_is_large_against_a_smaller_spread():
    assert large_revisions(releases([0.1], [0.5], sd=sd_for(0.1)), NO_REVISIONS)[1].value == 0.5
    assert not large_revisions(releases([0.1], [0.35], sd=sd_for(0.1)), NO_REVISIONS)


def inspection(watch, form, numbers, outcomes, fresh=True):
    """One member's forecasts, under a composite that is too wide to be surprised."""
    count, outcomes = len(outcomes), np.array(outcomes, float)
    members = panel(form, [[numbers]] * count)
    heard = news(members, outcomes, composite=stack("normal", [[0, 100]] * count))
    rows = np.arange(count)
    return inspected(
        heard, Dates(rows, rows, outcomes, rows, np.full(count, fresh)), watch.doubts()
    )


def first_alarms(form, numbers, outcomes, steps=16):
    """The step at which each kind of alarm was first raised on that member."""
    watch, raised = Watch(), {}
    for step in range(steps):
        watch, events = watch.learn([inspection(watch, form, numbers, outcomes)], step, 0.05)
        raised = {event.kind: step for event in events if event.model == 0} | raised
    return raised


def test_only_fresh_outcomes_are_bet_on():
    found = inspection(Watch(), "normal", [0, 1], [0, 1, 2], fresh=[True, False, True])
    assert found.returns.count.tolist() == [2, 2]


def test_the_plainest_error_is_announced_at_the_eighth_step_with_outcomes():
    assert first_alarms("normal", [0, 1], [4] * 5)["too_low"] == 7


@pytest.mark.parametrize(("side", "kind"), [(1, "too_low"), (-1, "too_high")])
def test_points_are_biased_only_if_their_mean_error_is(side, kind):
    assert first_alarms("point", [0], [side] * 10).keys() == {kind}
    assert first_alarms("point", [0], [side] * 9 + [-9 * side]) == {}


def test_evidence_is_dropped_when_doubt_in_first_releases_begins_and_not_again():
    def after(watch, heard):
        piece = Inspection(watch.doubts().usual, heard, np.zeros(1, bool))
        return watch.learn([piece], 0, 0.05)[0]

    def betting(watch):
        return watch.learn([inspection(watch, "normal", [0, 1], [2])], 0, 0.05)[0]

    watch = betting(Watch())
    assert watch.detector.capital.any()
    watch = after(watch, releases([10], [100]))
    assert not watch.detector.capital.any()
    assert betting(watch).detector.capital.any()
