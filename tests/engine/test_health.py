"""Where each doubt about a target's data begins."""

import pytest

from by_hand import inputs
from prequent.engine import health, knowledge
from prequent.engine.clock import DAY


def asked(doubt, outcomes, forecasts=({},), **options):
    given = inputs(forecasts, outcomes, **options)
    return doubt(given, knowledge.releases(given))


@pytest.mark.parametrize(
    ("count", "factor", "rebased"), [(12, 1.03, True), (11, 1.03, False), (12, 1.01, False)]
)
def test_a_rebasing_moves_a_dozen_values_by_over_two_percent(count, factor, rebased):
    rows = [
        {"time": 2 * n, "as_of": as_of, "value": (5 + n) * scale}
        for n in range(count)
        for as_of, scale in ((50, 1), (60, factor))
    ]
    assert bool(asked(health.rebasing, rows)) == rebased


@pytest.mark.parametrize(
    ("values", "last", "share"),
    [
        ([1, 2] * 5, 16, "38%"),
        ([1, 2] * 5, 12, None),
        ([1, 2, 3] * 3, 16, None),
        ([2, 3] * 5, 16, None),
        ([1, 2.5] * 5, 16, None),
        ([1, 19] * 5, 16, "38%"),
        ([1, 20] * 5, 16, None),
    ],
)
def test_gaps_are_doubted_among_ten_small_counts_that_reach_down_to_one(values, last, share):
    times = [*range(1, len(values)), last]
    rows = [{"time": 2 * time, "value": value} for time, value in zip(times, values, strict=True)]
    doubt = asked(health.unexplained_gaps, rows)
    assert f" {share} of the times" in doubt if share else doubt is None


def test_an_event_is_zero_or_one():
    rows, event = [{"time": 2 * n, "value": n} for n in range(3)], [{"form": "event"}]
    assert asked(health.not_an_event, rows[:2], event) is None
    assert asked(health.not_an_event, rows, event).endswith("the outcome for 2 is 2")


def test_the_hint_on_times_names_the_nearest_pair_within_a_step():
    def hints(*known):
        made, told = ([{"time": n * DAY} for n in days] for days in ((7, 14), known))
        return asked(health.mismatch_hints, told, made, clock="date")

    assert "1970-01-15, and the nearest outcome is for 1970-01-16" in hints(3, 15)[0]
    assert hints(21) == hints(3, 14) == []


@pytest.mark.parametrize(
    ("forecasts", "outcomes"),
    [
        ([{}], []),
        ([], [{}]),
        ([{}], [{"time": None}]),
        ([{"series": "1"}], [{"series": "1"}, {"series": "01"}]),
    ],
)
def test_no_hint_is_given_without_a_near_miss(forecasts, outcomes):
    assert asked(health.mismatch_hints, outcomes, forecasts) == []


@pytest.mark.parametrize(("scatter", "rebased"), [(0.24, True), (0.26, False)])
def test_a_rebasing_scatters_by_under_a_quarter_of_its_size(scatter, rebased):
    rows = [
        {"time": 2 * n, "as_of": as_of, "value": value}
        for n in range(12)
        for as_of, value in ((50, 1), (60, 2 ** (1 + scatter * (n % 3 - 1))))
    ]
    assert bool(asked(health.rebasing, rows)) == rebased
