from datetime import date

import polars as pl
import pytest

from prequent.engine.clock import Clock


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
