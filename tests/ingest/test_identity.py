"""Keys, origins, horizons and repeats; and the outcomes that go with them."""

import math

import polars as pl
import pytest

from prequent.engine.clock import Clock
from prequent.engine.settings import Target
from prequent.ingest.delivery import Context

NAMED = {"model": "m", "target": "t"}


def knowing(keys=(), clock="date", **fields):
    return Context({"t": Target("t", Clock(clock), keys, **fields)})


def test_keys_stay_text_and_other_columns_are_ignored(one_task):
    result = one_task("Region,sku,note,point\n01,NA ,x,1\n1,,y,2", keys=["Region", "sku"])
    assert result.target.keys == ("region", "sku")
    assert result.pick("series") == ["01\x1fNA", "1\x1f"]
    assert one_task("unique_id,point\nx,1").target.keys == ()


def test_lookalike_names_are_pointed_out(one_task):
    assert "'North', 'north'" in one_task("series,point\nnorth,1\nNorth,2").notes


def test_a_known_target_says_which_columns_are_keys(outcomes):
    context = knowing(("a", "b"))
    assert outcomes("b,a,time,value\n2,1,2024-01-06,5", context=context).pick("series") == [
        "1\x1f2"
    ]
    assert "no 'b' column" in outcomes("a,time,value\n1,2024-01-06,5", context=context).problem.rule
    table = "series,time,value\nx,2024-01-06,5"
    assert outcomes(table, context=knowing(("store",))).pick("series") == ["x"]
    assert "not a key" in outcomes(table, context=knowing()).problem.rule


def test_a_known_clock_is_fixed(outcomes):
    assert (
        "counts dates" in outcomes("time,value\n2024-01-06 10:00,1", context=knowing()).problem.rule
    )
    assert (
        "already"
        in outcomes("time,value\n2024-01,1", context=knowing(), clock="month").problem.rule
    )


def test_targets_in_one_table_have_their_own_clocks(outcomes):
    result = outcomes("target,time,value\na,2024Q1,1\nb,7,2\na,2024Q2,3", target=None)
    assert result.pick("target", "time") == [("a", "2024Q1"), ("b", "7"), ("a", "2024Q2")]


def test_two_values_for_a_key_give_both_lines(one_task):
    problem = one_task("store,quantile,value\na,.5,1\na,.9,3\nb,0.50,2").problem
    assert problem.line == 4
    assert "line 2 gives another value" in problem.rule
    assert "--key (store)" in problem.remedy


def test_a_hundred_repeats_give_a_count_and_a_few_examples(one_task):
    problems = one_task("point\n" + "\n".join(map(str, range(101)))).problems
    assert [problem.line for problem in problems] == [3, 4, 5]
    assert "100 in all" in problems[-1].rule


def test_a_row_that_is_only_repeated_counts_once(one_task):
    result = one_task("sample,value\n1,5\n1,5")
    assert result.forecast["numbers"] == [5, 1]
    assert "Read once 1 " in result.notes


def test_repeats_can_be_separate_series(one_task):
    result = one_task("quantile,value\n.1,1\n.9,2\n.1,3\n.9,4", number_repeats=True)
    assert result.pick("series", "numbers") == [("1", [1, 2]), ("2", [3, 4])]


def test_versions_of_a_forecast_are_kept_apart(one_task):
    result = one_task("issued_at,point\n,1\n2024-01-07,2")
    assert result.pick("issued_at", "numbers") == [(None, [1]), ("2024-01-07", [2])]


def test_every_kind_of_problem_is_listed_at_once(forecasts):
    result = forecasts("""
        model,target,origin,time,mean,sd
        composite,t,1,2,0,1
        a,t,one,2,0,1
        b,t,1,2,x,1
        c,t,1,2,0,-1
        d,t,1,2,0,1
        d,t,1,2,0,2
        ,t,1,2,0,1
        e,t,,2,0,1
        f,t,1,,0,1
    """)
    assert sorted(problem.line for problem in result.problems) == [2, 3, 4, 5, 7, 8, 9, 10]


def test_an_origin_is_never_guessed(forecasts):
    assert "--lead" in forecasts("time,point\n2024-01-06,1", **NAMED).problem.remedy


@pytest.mark.parametrize(
    ("time", "lead", "origin"),
    [
        ("2024-01-06", "48h", "2024-01-04"),
        ("2024-01-06 06:00", "48h", "2024-01-04 06:00:00+00:00"),
        ("2024-01-06 23:00", "day-ahead", "2024-01-05 23:59:59.999999+00:00"),
        ("2024-03", "1mo", "2024-02"),
        ("1990", "2", "1988"),
    ],
)
def test_a_lead_gives_the_origin(forecasts, time, lead, origin):
    assert forecasts(f"time,point\n{time},1", lead=lead, **NAMED).pick("origin") == [origin]


def test_a_horizon_stands_in_for_a_date_given_the_step(forecasts):
    table = "origin,time,horizon,point\n2024-01-06,,2,1\n,2024-01-13,1,2"
    assert "--step" in forecasts(table, **NAMED).problems[0].remedy
    assert forecasts(table, step="1w", **NAMED).pick("origin", "time") == [
        ("2024-01-06", "2024-01-20"),
        ("2024-01-06", "2024-01-13"),
    ]


@pytest.mark.parametrize("step", [None, "1w"])
def test_a_horizon_that_clashes_with_the_other_rows_is_refused(forecasts, step):
    table = """
        origin,time,horizon,point
        2024-01-13,2024-01-20,1,1
        2024-01-13,2024-01-27,2,1
        2024-01-06,2024-01-13,2,1
    """
    problem = forecasts(table, step=step, **NAMED).problem
    assert (problem.line, problem.column) == (4, "horizon")
    assert len(forecasts(table, rename={"horizon": ""}, **NAMED).forecasts) == 3


def test_horizons_may_all_count_from_another_start(forecasts):
    result = forecasts("origin,time,horizon,point\n5,6,0,1\n5,7,1,1", **NAMED)
    assert result.pick("time") == ["6", "7"]
    assert "counts differently" in result.notes


def test_each_target_counts_horizons_in_its_own_step(forecasts):
    table = """
        target,origin,time,horizon,point
        daily,2024-01-06,2024-01-07,1,1
        weekly,2024-01-06,2024-01-13,1,1
    """
    result = forecasts(table, model="m")
    assert [each.horizon_steps for each in result.delivery.targets.values()] == [("1d",), ("1w",)]
    assert not result.notes


def test_a_one_off_quantity_needs_no_time(forecasts):
    result = forecasts("origin,probability\n1986,0.01", **NAMED)
    assert result.pick("time") == [None]
    assert "one-off" in result.notes


def test_where_and_map_work_together(forecasts):
    table = "who,kind,when,point\na,x,2,1\nb,x,2,2\nb,y,2,oops"
    options = {"target": "t", "origin": "1", "rename": {"model": "who", "time": "When"}}
    result = forecasts(table, where={"kind": ["x"], "model": ["b"]}, **options)
    assert result.pick("model", "time", "numbers") == [("b", "2", [2])]
    assert "nearest is kind" in forecasts(table, where={"knd": ["x"]}, **options).problem.remedy


def test_outcomes_beside_forecasts_are_read_once(forecasts):
    table = "origin,time,point,observed\n1,3,5,7\n2,3,6,{}\n2,4,6,"
    result = forecasts(table.format(7), **NAMED)
    assert len(result.forecasts) == 3
    assert [(o["time"], o["origin"], o["value"]) for o in result.outcomes] == [("3", None, 7)]
    assert forecasts(table.format(8), **NAMED).problem.column == "observed"


def test_an_empty_outcome_is_not_zero(outcomes):
    result = outcomes("time,value\n1,\n2,NA\n3,NaN\n4,0\n5,-3\n6,-999", missing=["-999"])
    assert result.pick("time", "value") == [("4", 0), ("5", -3)]
    assert "Left out 4 empty outcomes" in result.notes


def test_versions_of_an_outcome(outcomes):
    table = "time,as_of,value,withdrawn\n1,,4,\n1,2,5,false\n1,{},,true"
    undated, first, withdrawn = outcomes(table.format(3)).pick("as_of", "value")
    assert (undated, first, withdrawn[0]) == ((None, 4), ("2", 5), "3")
    assert math.isnan(withdrawn[1])
    assert "line 3 gives another value" in outcomes(table.format(2)).problem.rule


def test_large_32_bit_outcomes_keep_their_values(outcomes):
    values = pl.Series([2_000_000_000, -2_000_000_000], dtype=pl.Int32)
    frame = pl.DataFrame({"time": [1, 1], "as_of": [2, 3], "value": values})
    assert outcomes(frame).pick("value") == [2e9, -2e9]


def test_text_outcomes(outcomes):
    assert outcomes("time,value\n1,Yes\n2,false").pick("value") == [1, 0]
    worded = outcomes("time,horizon,value\n1,0,up\n1,1,none")
    assert worded.pick("horizon", "value", "category") == [(0, None, "up"), (1, None, "none")]
    assert worded.target.categorical
    assert outcomes("time,value\n1,up\n2,3").problem.value == "up"
    assert outcomes("time,value\n1,$5").problem.value == "$5"
    context = knowing(clock="integer", categorical=True, chosen={"categories": ["1", "yes"]})
    assert outcomes("time,value\n1,1\n2,yes", context=context).pick("category") == ["1", "yes"]
    assert "categories" in outcomes("time,value\n1,2", context=context).problem.rule
