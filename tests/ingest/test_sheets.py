import pytest

from prequent import Monitor
from prequent.engine.clock import Clock
from prequent.engine.settings import Target
from prequent.ingest.delivery import Context, read_outcomes

SOLD = [
    ("oats", "2024-01", 1),
    ("tea", "2024-01", 2),
    ("oats", "2024-02", 3),
    ("tea", "2024-02", 4),
]
BY_SERIES = "Month,oats,tea,Total\n2024-01,1,2,3\n2024-02,3,4,7\nTotal,4,6,10\n\nSource: ERP,,,\n"
BY_DATE = "Product,Jan 2024,Feb 2024,Total\noats,1,3,4\ntea,2,4,6\nTotal,3,7,10\nSource: ERP,,,\n"
LONG = "Month,series,value\n" + "".join(f"{t},{s},{v}\n" for s, t, v in SOLD) + "Grand Total,,10\n"


def holding(name, *series):
    return Context({name: Target(name, Clock("month"), ("series",))}, series_of=lambda _: series)


@pytest.mark.parametrize("sheet", [BY_SERIES, BY_DATE, LONG])
def test_a_sheet_is_read_without_its_totals(outcomes, sheet):
    result = outcomes(sheet, context=holding("t", "oats"))
    assert sorted(result.pick("series", "time", "value"), key=lambda row: row[2]) == SOLD
    assert "totals" in result.notes


@pytest.mark.parametrize("sheet", [BY_SERIES, BY_DATE])
def test_a_total_that_is_forecast_is_kept(outcomes, sheet):
    assert outcomes(sheet, context=holding("t", "Total")).pick("series").count("Total") == 2


def test_columns_are_not_taken_for_series_without_a_sign(outcomes):
    assert "no 'value' column" in outcomes(BY_SERIES).problem.rule
    assert len(outcomes(BY_SERIES, layout="wide").outcomes) == 4


@pytest.mark.parametrize(("name", "joins"), [("y", True), ("sales", False)])
def test_outcomes_with_no_target_join_only_forecasts_that_named_none(write, name, joins):
    delivery = read_outcomes([write(LONG)], {}, holding(name))
    assert list(delivery.targets) == [name] * joins
    assert joins or "the store has sales" in delivery.sources[0].problems[0].remedy


def test_all_missing_columns_are_named_at_once(forecasts):
    rule = forecasts("time,point\n1,1", target="t").problem.rule
    assert rule == "there is no 'model' column and no 'origin' column among time, point"


def test_a_fault_in_an_option_is_said_once(forecasts):
    problem = forecasts("model,time,point\na,1,1\nb,1,1", target="t", origin="2024-01-06").problem
    assert (problem.line, problem.rule[:24]) == (None, "with --origin 2024-01-06")


@pytest.mark.parametrize(
    "sheet",
    [
        "Name,SKU,Jan 2024,Feb 2024,YTD\nOat flakes,oats,1,3,4\nGreen tea,tea,2,4,6\n",
        "SKU,Jan-24,Feb-24,Q1 2024,Total 2024\noats,1,3,4,4\ntea,2,4,6,6\n",
        "Month,oats,tea\nJan-24,1,2\nQ1 subtotal,1,2\nFeb-24,3,4\n2024 Total,4,6\n",
        "Month,oats,tea,Notes\n2024-01,1,2,2 for 1 offer\n2024-02,3,4,\n",
        "series,time,value\n" + "".join(f"{s},{t},{v}\n" for s, t, v in SOLD) + "Total,,10\n",
    ],
)
def test_descriptions_and_subtotals_are_passed_over(outcomes, sheet):
    result = outcomes(sheet, context=holding("t", "oats"))
    assert sorted(result.pick("series", "time", "value"), key=lambda row: row[2]) == SOLD


def test_a_fault_in_a_sheet_is_placed_under_its_own_header(outcomes):
    sheet = "Month,oats,tea\n2024-01,1,2\n2024-02,3,#REF!\n"
    problem = outcomes(sheet, context=holding("t", "oats")).problem
    assert (problem.line, problem.column, problem.value) == (3, "tea", "#REF!")


@pytest.mark.parametrize(
    ("known", "read"),
    [
        (["00417", "Tea"], ["00417", "Tea"]),
        (["00417", "0417", "TEA", "Tea"], ["417", "TEA"]),
    ],
)
@pytest.mark.parametrize(
    "sheet", ["Month,417,TEA\n2024-01,1,2", "SKU,2024-01,2024-02\n417,1,\nTEA,2,"]
)
def test_a_sheet_may_lose_zeros_and_letter_case_where_that_is_plain(outcomes, sheet, known, read):
    assert sorted(outcomes(sheet, context=holding("t", *known)).pick("series")) == read


def test_a_row_with_no_name_is_refused(outcomes):
    problem = outcomes("SKU,2024-01,2024-02\noats,1,3\ntea,2,4\n,3,7\n").problem
    assert (problem.line, problem.rule) == (4, "the row has no name")


def test_a_space_that_does_not_break_is_a_space(outcomes):
    assert outcomes("series,time,value\noat\xa0milk,1,1").pick("series") == ["oat milk"]


def test_a_new_target_must_be_told_which_column_names_the_series(outcomes):
    sheet = "Name,SKU,Jan 2024,Feb 2024\nOat flakes,oats,1,3\n"
    assert "--map series=COLUMN" in outcomes(sheet).problem.remedy
    assert outcomes(sheet, rename={"series": "SKU"}).pick("series") == ["oats", "oats"]


@pytest.mark.parametrize("times", [["Jan-05"], ["Jan-05", "Jan-12", "Jan-19"]])
def test_days_with_no_year_are_not_taken_for_months(outcomes, times):
    result = outcomes("time,value\n" + "".join(f"{time},1\n" for time in times))
    assert "a month and a day" in result.problems[0].rule


FIRSTS, LASTS = ["2024-01-01", "2024-02-01"], ["2024-01-31", "2024-02-29"]


@pytest.mark.parametrize(
    ("origin", "forecast", "written", "stored"),
    [
        ("2023-12-01", FIRSTS, ["Jan 2024"], FIRSTS[:1]),
        ("2023-12", FIRSTS, LASTS, FIRSTS),
        ("2023-12-15", LASTS, FIRSTS, LASTS),
        ("2023-12-15", FIRSTS, LASTS, LASTS),
        ("2023-12-01", FIRSTS, LASTS[:1], LASTS[:1]),
        ("2023-12-01", ["2024-01-01", "2024-04-01"], LASTS, LASTS),
        ("2023-12-01", [*FIRSTS, "2024-02-02"], LASTS, LASTS),
    ],
)
def test_a_month_is_dated_as_its_forecasts_date_it(write, origin, forecast, written, stored):
    def table(column, times):
        return write(f"time,{column}\n" + "".join(f"{time},1\n" for time in times))

    with Monitor(":memory:") as monitor:
        monitor.ingest_forecasts(table("point", forecast), target="t", model="m", origin=origin)
        monitor.ingest_outcomes(table("value", written), target="t")
        assert monitor.outcomes()["time"].astype(str).tolist() == stored


def test_a_month_that_moved_to_its_first_day_is_unknown_until_it_has_ended(write, monitor):
    points, sales = (
        write(f"time,{column}\n" + "".join(f"{time},1\n" for time in times))
        for column, times in (("point", FIRSTS), ("value", LASTS))
    )
    monitor.ingest_forecasts(points, target="t", model="m", origin="2023-12-01")
    monitor.ingest_outcomes(sales, target="t")
    known = [len(monitor.outcomes(as_of=day)) for day in ("2024-02-10", "2024-02-29", "2024-03-01")]
    assert known == [1, 1, 2]


def test_a_cutoff_names_its_month(forecasts):
    table = "unique_id,ds,cutoff,ETS\noats,2024-02-01,2024-01-01,1\n"
    (records,) = forecasts(table, clock="month").delivery.forecasts
    assert Clock("date").text(records.keys["origin"].item()) == "2024-01-31"


def test_headers_may_be_a_spreadsheets_numbers_for_dates(outcomes):
    sheet = "Product,45322,45351\noats,1,3\n"
    assert outcomes(sheet, context=holding("t", "oats")).pick("time") == ["2024-01", "2024-02"]
    assert "--clock date" in outcomes(sheet).problem.remedy


def test_such_numbers_beside_a_column_of_dates_are_series(outcomes):
    result = outcomes("When,45322,45351\n2024-01,1,3\n", layout="wide")
    assert result.pick("series") == ["45322", "45351"]


def test_two_names_are_not_both_read_as_one_series(outcomes):
    sheet = "Month,tea,417,0417\n2024-01,1,2,\n2024-02,1,,3\n"
    result = outcomes(sheet, context=holding("t", "tea", "00417"))
    assert set(result.pick("series")) == {"tea", "417", "0417"}
