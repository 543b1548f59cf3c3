"""Each form of the native layout, and the rules that its numbers must keep."""

import math

import polars as pl
import pytest

from prequent.core.forms import FAMILIES
from prequent.ingest import limits

INF = math.inf


@pytest.mark.parametrize(
    ("table", "form", "labels", "numbers"),
    [
        ("mean,sd\n1,2", "normal", (), [1, 2]),
        ("family,df,location,scale\nT,3,1,2", "t", (), [1, 2, 3]),
        ("family,min,mode,max\ntriangular,1,2,4", "triangular", (), [1, 2, 4]),
        (
            "family,means,sds,weights\nmixnorm,1 5,2 3,25 75",
            "mixnorm",
            (),
            [1, 5, 2, 3, 0.25, 0.75],
        ),
        ("quantile,value\n0.9,8\n0.1,2", "quantiles", ("0.1", "0.9"), [2, 8]),
        ("quantile,value\n0,2\n1,2", "quantiles", ("0.0", "1.0"), [2, 2]),
        ("quantile,value\n2.5,1\n97.5,2", "quantiles", ("0.025", "0.975"), [1, 2]),
        ("quantile,value\n5%,1\n50 %,2", "quantiles", ("0.05", "0.5"), [1, 2]),
        ("q0.9,Q0.1,q0.5\n8,2,", "quantiles", ("0.1", "0.9"), [2, 8]),
        ("q05,q50,q95\n1,2,3", "quantiles", ("0.05", "0.5", "0.95"), [1, 2, 3]),
        ("sample,value\n10,1\n9,3", "samples", (), [3, 1, 9, 10]),
        ("s0,s1\n4,3", "samples", (), [4, 3, 0, 1]),
        (
            "lower,upper,probability\n0,inf,.75\n0,0,.25",
            "histogram",
            (),
            [0, 0, 0, INF, 0.25, 0.75],
        ),
        (
            "threshold,probability\n2,.75\n-1,.25",
            "histogram",
            (),
            [-INF, -1, 2, -1, 2, INF, 0.25, 0.5, 0.25],
        ),
        ("category,probability\nup,.75\nNA,.25", "categories", ("NA", "up"), [0.25, 0.75]),
        ("probability\n0.3", "event", (), [0.3]),
        ("point,comment\n 989.98,x", "point", (), [989.98]),
        ("point,retracted\n,true", "retracted", (), []),
    ],
)
def test_columns_give_the_form(one_task, table, form, labels, numbers):
    forecast = one_task(table).forecast
    assert (forecast["form"], forecast["labels"], forecast["numbers"]) == (form, labels, numbers)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"triangular", "event"}))
def test_every_reference_case_is_read_as_it_is(one_task, shared, family):
    cases = pl.read_csv(shared / "reference" / "families" / f"{family}.csv", infer_schema=False)
    result = one_task(cases.with_columns(family=pl.lit(family)), keys=["case"])
    rows = cases.select(FAMILIES[family].parameters).rows()
    for numbers, row in zip(result.pick("numbers"), rows, strict=True):
        assert numbers == pytest.approx([float(number) for number in " ".join(row).split()])


def test_forms_share_a_table(one_task):
    result = one_task("""
        series,family,mean,sd,lambda,quantile,sample,value
        a,,1,2,,,,
        b,poisson,,,3,,,
        a,,,,,0.5,,4
        a,,,,,,1,5
    """)
    assert result.pick("series", "form", "numbers") == [
        ("a", "normal", [1, 2]),
        ("b", "poisson", [3]),
        ("a", "quantiles", [4]),
        ("a", "samples", [5, 1]),
    ]


def test_levels_lose_their_noise(one_task):
    result = one_task("""
        series,quantile,value
        a,0.35000000000000003,1
        b,0.10000000149,1
        c,0.10,1
    """)
    assert result.pick("labels") == [("0.35",), ("0.1",), ("0.1",)]


def test_forecasts_keep_their_own_levels_in_any_row_order(one_task):
    result = one_task("series,quantile,value\na,.6,3\nb,.9,5\na,.1,1\nb,.1,4\nc,.5,7\nc,.1,6")
    assert result.pick("series", "labels", "numbers") == [
        ("a", ("0.1", "0.6"), [1, 3]),
        ("b", ("0.1", "0.9"), [4, 5]),
        ("c", ("0.1", "0.5"), [6, 7]),
    ]


def test_crossed_quantiles_are_refused_or_sorted_on_request(one_task):
    table = "quantile,value\n.2,4\n.4,8\n.6,7"
    problem = one_task(table).problem
    assert (problem.line, problem.column, problem.value) == (4, "value", "7")
    assert "from 8 at level 0.4 down to 7 at level 0.6 (m, t, origin 2024-01-06" in problem.rule
    result = one_task(table, sort_quantiles=True)
    assert result.forecast["numbers"] == [4, 7, 8]
    assert "Sorted the crossed quantiles of 1" in result.notes


def test_a_text_draw_id_joins_the_same_draw_across_series(one_task):
    a, b = one_task("series,sample,value\na,x,1\na,y,2\nb,y,20\nb,x,10").pick("numbers")
    assert a[2:] == b[2:]
    assert [10 * value for value in a[:2]] == b[:2]


@pytest.mark.parametrize("shares", [("0.2", "0.7999"), ("20", "80"), ("20%", "80%")])
def test_probabilities_are_rescaled(one_task, shares):
    numbers = one_task("category,probability\na,{}\nb,{}".format(*shares)).forecast["numbers"]
    assert numbers == pytest.approx([0.2, 0.8], abs=1e-4)
    assert sum(numbers) == pytest.approx(1, abs=1e-14)


def test_a_column_of_event_percentages_is_told_from_one_slip(one_task):
    assert one_task("series,probability\na,30\nb,0\nc,85").pick("numbers") == [[0.3], [0], [0.85]]
    assert one_task("series,probability\na,.3\nb,.2\nc,85").problem.value == "85"


@pytest.mark.parametrize(
    ("table", "line", "column", "value", "words"),
    [
        ("mean,sd\nabc,1", 2, "mean", "abc", "not a finite number"),
        ("mean,sd\nNaN,1", 2, "mean", "NaN", "not a finite number"),
        ("mean,sd\n1,inf", 2, "sd", "inf", "not a finite number"),
        ("mean,sd\n1,", 2, "sd", None, "missing"),
        ("Mean,SD\n1,-2", 2, "SD", "-2", "negative"),
        ("q0.1,q0.9\n1,NaN", 2, "q0.9", "NaN", "not a finite number"),
        ("q0.1,q0.9\n2,1", 2, "q0.9", "1", "cross"),
        ("q0.1,q0.9\n,NA", 2, None, None, "no forecast"),
        ("quantile,value\n.5,1\n1.5,2", 3, "quantile", "1.5", "between 0 and 1"),
        ("quantile,value\nmedian,1", 2, "quantile", "median", "from 0 to 1"),
        ("category,probability\na,.5\nb,.3", 2, "probability", ".5", "sum to 0.8"),
        ("category,probability\nb,.7\na,-.2\nc,.5", 3, "probability", "-.2", "negative"),
        ("category,probability\na,.5\nb,x", 3, "probability", "x", "not a finite number"),
        ("probability\n1.2", 2, "probability", "1.2", "between 0 and 1"),
        ("threshold,probability\n1,.6\n2,.5", 3, "probability", ".5", "below that of a lower"),
        ("family,mean\ngauss,1", 2, "family", "gauss", "no such family"),
        ("family,shape\ngamma,1", 2, "family", "gamma", "shape, rate"),
        ("family,means,sds,weights\nmixnorm,1 2,1,1", 2, "means", "1 2", "as many"),
        ("mean,note\n1,2", None, None, None, "no 'sd' column"),
        ("lower,upper\n2,1", 2, "lower", "2", "cannot be below its lower end"),
        ("a,b\n1,2", None, None, None, "give no forecast"),
    ],
)
def test_a_fault_is_refused_at_its_cell(one_task, table, line, column, value, words):
    problem = one_task(table).problem
    assert (problem.line, problem.column, problem.value) == (line, column, value)
    assert words in problem.rule


def test_a_missing_code_leaves_the_forecast_out(one_task):
    result = one_task("series,point\na,-999.0\nb,?\nc,1", missing=["-999", "?"])
    assert result.pick("series") == ["c"]
    assert "Left out 2 " in result.notes


def test_a_target_is_of_numbers_or_of_categories(one_task):
    assert one_task("category,probability\na,1").target.categorical
    (problem,) = one_task("point\n1", "category,probability\na,1").problems
    assert "target of numbers" in problem.rule


@pytest.mark.parametrize(("limit", "label"), [("LEVELS", "quantile"), ("SAMPLES", "sample")])
def test_too_many_values_are_refused(one_task, monkeypatch, limit, label):
    monkeypatch.setattr(limits, limit, 1)
    assert "limit for its form is 1" in one_task(f"{label},value\n0,1\n1,2").problem.rule


@pytest.mark.parametrize("header", ["P2.5,P50,P99.5", "2.5%,50 %,99.5%"])
def test_percentiles_are_quantiles(one_task, header):
    forecast = one_task(f"{header}\n1,2,3").forecast
    assert forecast["numbers"] == one_task("q0.025,q0.5,q0.995\n1,2,3").forecast["numbers"]
    assert forecast["form"] == "quantiles"


def test_numbered_columns_are_not_percentiles(one_task):
    assert "give no forecast" in one_task("p1,p2,p3\n0.2,0.3,0.5").problem.rule
