from datetime import UTC, date, datetime

import polars as pl
import pytest

from prequent import UsageError
from prequent.engine.clock import Clock, Span


@pytest.mark.parametrize(
    ("kind", "origin", "times", "step"),
    [
        ("date", "01-01", "01-07 01-14", "1w"),
        ("date", "01-01", "01-07", "6d"),
        ("date", "01-01", "01-01", "1d"),
        ("date", "01-01", "01-31 02-28 03-31", "1mo"),
        ("date", "01-01", "01-27 04-27", "1q"),
        ("date", "01-01", "01-28 02-28", "31d"),  # the second is a month's end, and the first not
        ("month", "01-31", "01-31", "1mo"),
        ("quarter", "03-31", "03-31", "1q"),
    ],
)
def test_the_step_that_dates_imply(kind, origin, times, step):
    def ticks(days):
        return clock.ticks(pl.Series([date.fromisoformat(f"2023-{day}") for day in days.split()]))

    clock = Clock(kind)
    assert str(clock.common_step(ticks(origin), ticks(times))) == step


def moments(*seconds):
    return pl.Series([round(second * 1_000_000) for second in seconds])


@pytest.mark.parametrize(
    ("seconds", "step"), [((0, 600.2, 1199.901, 1800), "10min"), ((0, 60, 60_060, 120_060), "1min")]
)
def test_jitter_is_ignored_but_long_gaps_are_not_taken_for_it(seconds, step):
    assert str(Clock("timestamp").common_step(moments(0), moments(*seconds))) == step


def test_the_hour_that_the_clocks_repeat_is_a_step_of_one_hour():
    first = datetime(2023, 11, 5, 5, 30, tzinfo=UTC).timestamp()
    twice = moments(first, first + 3600)
    assert str(Clock("timestamp", "America/New_York").common_step(twice, twice)) == "1h"


def test_hours_are_added_to_a_moment():
    assert Clock("timestamp").shift(moments(5), Span.parse("2h")).equals(moments(7205))


@pytest.mark.parametrize("text", ["soon", "2 fortnights", "1.5d"])
def test_a_length_of_time_is_a_whole_number_with_a_known_unit(text):
    with pytest.raises(UsageError, match="not a length of time"):
        Span.parse(text)


@pytest.mark.parametrize(
    ("horizons", "times", "step"), [([0, 1], [0, 6], Span(3, "")), ([0], [0], None)]
)
def test_the_step_is_read_from_the_first_horizon_that_is_not_zero(horizons, times, step):
    tasks = pl.DataFrame({"time": times, "horizon": horizons}).with_columns(origin=pl.lit(0, int))
    assert Clock("integer").step_of(tasks) == step
