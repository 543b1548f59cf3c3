import pytest

from prequent.engine.clock import Clock
from prequent.errors import UsageError
from prequent.ingest.moments import parse_moment


@pytest.mark.parametrize(
    ("written", "clock", "shown"),
    [
        *(
            (written, "date", "2024-01-13")
            for written in [
                *("2024-01-13", "2024/1/13", "20240113", "2024011300", "2024-01-13 00:00:00"),
                *("13/01/2024", "1/13/24", "13.1.2024", "13-Jan-24", "13JAN2024"),
                *("January 13, 2024", "Sat, 13th Jan 2024"),
            ]
        ),
        *(
            (written, "timestamp", "2024-01-13 14:30:00+00:00")
            for written in [
                *("2024-01-13T14:30", "2024-01-13 14:30:00.000", "2024-01-13T14:30:00Z"),
                *("2024-01-13 15:30:00+01:00", "2024-01-13 09:30-0500", "1/13/2024 2:30 PM"),
                *("202401131430", "20240113T143000Z"),
            ]
        ),
        *(
            (written, "month", "2024-02")
            for written in ["2024-02", "Feb 2024", "2024M02", "2/2024"]
        ),
        *((written, "quarter", "2024Q3") for written in ["2024Q3", "2024-q3", "Q3 2024"]),
        *((written, "integer", "1986") for written in ["1986", "1986.0"]),
    ],
)
def test_spellings(outcomes, written, clock, shown):
    result = outcomes(f'time,value\n"{written}",1')
    assert (result.target.clock.kind, result.pick("time")) == (clock, [shown])


@pytest.mark.parametrize(
    "written",
    ["2024-02-30", "13/13/2024", "2024-01-13 25:00", "2024Q5", "9999-12-31", "١٢", "soon"],
)
def test_an_impossible_moment_is_refused(outcomes, written):
    problem = outcomes(f"time,value\n2024-01-06,1\n{written},1").problem
    assert (problem.line, problem.column, problem.value) == (3, "time", written)


def test_the_order_of_day_and_month_is_settled_within_each_file(outcomes):
    table = "time,as_of,value\n03/04/2025,{},1"
    assert "--date-order" in outcomes(table.format("")).problem.remedy
    assert outcomes(table.format(""), date_order="mdy").pick("time") == ["2025-03-04"]
    both = outcomes(table.format("20/04/2025"), table.format("04/20/2025"))
    assert both.pick("time") == ["2025-04-03", "2025-03-04"]
    assert outcomes(table.format("20/04/2025"), date_order="mdy").problem.column == "as_of"


@pytest.mark.parametrize(
    ("clock", "shown"), [("quarter", "2024Q1"), ("month", "2024-01"), ("integer", "20240101")]
)
def test_the_clock_can_be_chosen(outcomes, clock, shown):
    result = outcomes("time,value\n20240101,1", clock=clock)
    assert result.delivery.outcomes[0].rows["time"][0] == parse_moment(shown, Clock(clock))


def test_local_times(outcomes):
    def read(time):
        return outcomes(f"time,value\n{time},1", timezone="Europe/Paris")

    assert read("2025-07-01 12:00").pick("time") == ["2025-07-01 12:00:00+02:00"]
    assert read("2025-10-26 02:30+01:00").pick("time") == ["2025-10-26 02:30:00+01:00"]
    assert "skipped or repeated" in read("2025-10-26 02:30").problem.rule


def test_a_bare_date_among_timestamps_is_midnight(outcomes):
    result = outcomes("time,value\n2024-01-06,1\n2024-01-06 01:00:00,2")
    assert result.pick("time") == ["2024-01-06 00:00:00+00:00", "2024-01-06 01:00:00+00:00"]


def test_spreadsheet_serials_are_never_guessed_at(outcomes):
    table = "time,value\n45304,1"
    assert "--clock date or --clock integer" in outcomes(table).problem.remedy
    assert outcomes(table, clock="date").pick("time") == ["2024-01-13"]
    assert outcomes(table, clock="integer").pick("time") == ["45304"]


def test_years_with_months_are_no_plain_counts(outcomes):
    assert "count evenly" in outcomes("time,value\n202412,1\n202501,2").problem.rule


def test_one_midnight_after_an_hour_settles_no_clock(forecasts):
    named = {"model": "m", "target": "t"}
    table = "origin,time,point\n2024-01-06 23:00,2024-01-07 00:00,1\n"
    assert "--clock timestamp" in forecasts(table, **named).problem.remedy
    daily = table + "2024-01-06 23:00,2024-01-08 00:00,1"
    assert forecasts(daily, **named).target.clock.kind == "date"


def test_midnight_among_hourly_origins_is_not_the_end_of_its_day(forecasts):
    table = "origin,time,point\n2024-01-06 00:00,2024-01-07,1\n2024-01-06 06:00,2024-01-07,1"
    first, second = forecasts(table, model="m", target="t").delivery.forecasts[0].keys["origin"]
    assert second - first == 6 * 3_600_000_000


def test_an_option_names_the_end_of_its_period():
    clock = Clock("date")
    assert parse_moment("2024-03", clock) == parse_moment("2024Q1", clock)
    assert parse_moment("2024-03", clock) == parse_moment("2024-04-01T00:00Z", clock) - 1
    assert parse_moment("-3", Clock("integer")) == -6


@pytest.mark.parametrize("written", ["03/04/2025", "2024", "", "all"])
def test_an_unreadable_option_raises(written):
    with pytest.raises(UsageError, match="like 2025-03-29"):
        parse_moment(written, Clock("date"))
