"""What libraries write, wide tables, the older hubs, and Python objects."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

from prequent.core.forms import FORMS

FIXTURES = Path(__file__).parent / "fixtures"


def fixture(name):
    path = FIXTURES / f"{name}.csv"
    return path, pl.read_csv(path).row(0, named=True)


def test_statsforecast_forecast(forecasts):
    path, row = fixture("statsforecast_forecast")
    assert "--origin" in forecasts(path).problem.remedy
    result = forecasts(path, origin="2024-02-09")
    assert set(result.pick("model", "series")) == {
        (m, s) for m in ("Naive", "my-ETS") for s in ("01", "NA")
    }
    point, quantiles = result.forecasts[2:4]
    assert point["numbers"] == [row["my-ETS"]]
    assert quantiles["labels"] == ("0.0025", "0.1", "0.9", "0.9975")
    ends = ("lo-99.5", "lo-80", "hi-80", "hi-99.5")
    assert quantiles["numbers"] == [row[f"my-ETS-{end}"] for end in ends]


def test_statsforecast_cross_validation(forecasts):
    path, row = fixture("statsforecast_cross_validation")
    result = forecasts(path, target="sales")
    assert len(result.forecasts) == 12 * 2 * 2
    assert result.pick("origin", "time")[0] == (row["cutoff"], row["ds"])
    assert [len(result.outcomes), result.outcomes[0]["value"]] == [8, row["y"]]
    assert result.target.settings.delay == "0"
    assert set(forecasts(path, models=["my-*"]).pick("model")) == {"my-ETS"}


def test_statsforecast_simulate(forecasts):
    path, row = fixture("statsforecast_simulate")
    first = forecasts(path, origin="2024-02-09").forecasts[0]
    assert (first["form"], first["numbers"][0], first["numbers"][3:]) == (
        "samples",
        row["Naive"],
        [0, 1, 2],
    )


def test_prophet_predict_loses_its_fitted_history(forecasts):
    result = forecasts(FIXTURES / "prophet_predict.csv", origin="2024-02-09", interval_width=0.95)
    assert result.pick("time", "labels") == [
        (day, labels) for day in ("2024-02-10", "2024-02-11") for labels in ((), ("0.025", "0.975"))
    ]
    assert "3 fitted values" in result.notes


def test_prophet_cross_validation(forecasts):
    path, row = fixture("prophet_cross_validation")
    result = forecasts(path)
    assert result.pick("model", "origin", "labels", "numbers")[:2] == [
        ("prophet", row["cutoff"], (), [row["yhat"]]),
        ("prophet", row["cutoff"], ("0.1", "0.9"), [row["yhat_lower"], row["yhat_upper"]]),
    ]
    assert len(result.outcomes) == 6
    assert "--interval-width" in result.notes


@pytest.mark.parametrize(
    ("table", "model", "target"),
    [
        ("item_id,timestamp,mean,0.1,0.9\na,2,5,1,9", "autogluon", "target"),
        ("id,timestamp,target_name,predictions,0.1,0.9\na,2,load,5,1,9", "chronos", "load"),
    ],
)
def test_levels_as_columns(forecasts, table, model, target):
    assert forecasts(table, origin="1").pick("model", "target", "series", "labels", "numbers") == [
        (model, target, "a", (), [5]),
        (model, target, "a", ("0.1", "0.9"), [1, 9]),
    ]


def test_darts_components(forecasts):
    table = "Month,Air_s0,Air_s1,sea_q0.050,sea_q0.950\n2024-02,1,2,3,4"
    assert forecasts(table, origin="2024-01").pick("target", "time", "labels", "numbers") == [
        ("sea", "2024-02", ("0.05", "0.95"), [3, 4]),
        ("Air", "2024-02", (), [1, 2, 0, 1]),
    ]
    assert forecasts(table, origin="2024-01", target="t").pick("series") == ["sea", "Air"]


def test_a_column_per_model(forecasts):
    table = "date,LEAR 1,b,height,actual\n2024-01-06,.1,NA,30,1"
    options = {"target": "t", "lead": "1d"}
    assert "--models" in forecasts(table, **options).problem.remedy
    assert forecasts(table, layout="wide", **options).pick("model") == ["LEAR 1", "height"]
    result = forecasts(table, models=["lear *", "b"], form="event", **options)
    assert result.pick("model", "form", "numbers") == [("LEAR 1", "event", [0.1])]
    assert result.outcomes[0]["value"] == 1
    members = forecasts(table, layout="wide", form="samples", model="ens", **options).forecast
    assert (members["model"], sorted(members["numbers"][:2])) == ("ens", [0.1, 30])


def test_a_column_per_model_with_levels(one_task):
    result = one_task("quantile,a,b\n.1,1,2\n.9,3,4", layout="wide", model=None)
    assert result.pick("model", "numbers") == [("a", [1, 3]), ("b", [2, 4])]
    assert "reserved" in one_task("a,composite\n1,2", layout="wide").problem.rule


OLDER = "forecast_date,target,target_end_date,location,type,quantile,value\n"


def test_older_hub_forecasts_meet_on_monday(forecasts, write):
    def sent(model, day, end="2020-05-09"):
        row = f"{day},1 wk ahead inc death,{end},01,quantile,0.500,7"
        return write(OLDER + row, f"{day}-{model}.csv")

    result = forecasts(
        sent("A-x", "2020-05-03"),
        sent("B-y", "2020-05-04"),
        sent("C-z", "2020-05-05", "2020-05-16"),
    )
    assert result.pick("model", "target", "origin", "issued_at") == [
        ("A-x", "inc death", "2020-05-04", "2020-05-03"),
        ("B-y", "inc death", "2020-05-04", "2020-05-04"),
        ("C-z", "inc death", "2020-05-11", "2020-05-05"),
    ]
    assert result.target.declared == {"step": "1w", "grace": "0"}


def test_older_hub_retractions(forecasts):
    rows = [
        "1 wk ahead inc death,2020-05-09,01,quantile,0.5,NULL",
        "1 wk ahead inc death,2020-05-09,01,point,NA,NULL",
        "1 day ahead inc death,2020-05-05,01,point,NA,NULL",
        "1 day ahead inc death,2020-05-05,01,quantile,0.5,3",
    ]
    result = forecasts(OLDER + "".join(f"2020-05-04,{row}\n" for row in rows), model="m")
    assert result.pick("target", "form") == [
        ("inc death", "retracted"),
        ("daily inc death", "quantiles"),
    ]


def test_scenario_hub(forecasts):
    table = """
        model_projection_date,scenario_id,scenario_name,target,target_end_date,location,age_group,type,quantile,value
        2022-12-04,A,high,peak size hosp,NA,US,0-130,point,,5
    """
    assert forecasts(table, model="m").pick("scenario", "series", "origin", "time") == [
        ("A", "US\x1f0-130", "2022-12-04", None)
    ]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def test_tables_of_any_library(one_task, convert):
    table = convert({"series": [7, 7], "quantile": np.float32([0.1, 0.35]), "value": [1, 2]})
    assert one_task(table).pick("series", "labels", "numbers") == [("7", ("0.1", "0.35"), [1, 2])]


def test_pandas_indexes_periods_and_mixed_columns(outcomes):
    index = pd.MultiIndex.from_product(
        [pd.Categorical(["a"]), pd.period_range("2024Q1", periods=2, freq="Q")],
        names=["series", "time"],
    )
    result = outcomes(pd.DataFrame({"value": [1.0, np.nan]}, index))
    assert result.pick("series", "time") == [("a", "2024Q1")]
    assert outcomes(pd.DataFrame({"value": [1, "x"]}, index)).problem.line == 2
    daily = pd.Series([5.0], pd.date_range("2024-01-06", periods=1))
    assert outcomes(daily).pick("time", "value") == [("2024-01-06", 5)]


def test_scipy_distributions_keep_their_quantiles(one_task):
    frozen = [
        *(stats.norm(1, 2), stats.t(4, loc=1, scale=2), stats.laplace(1, 2), stats.logistic(1, 2)),
        *(
            stats.uniform(1, 2),
            stats.triang(0.25, 1, 4),
            stats.gamma(2, 0, 3),
            stats.expon(scale=2),
        ),
        *(stats.lognorm(0.5, scale=3), stats.beta(2, 3), stats.poisson(4), stats.nbinom(3, 0.25)),
    ]
    table = pd.DataFrame({"series": range(len(frozen)), "distribution": frozen})
    levels = np.array([0.1, 0.8])
    for (form, numbers), original in zip(
        one_task(table).pick("form", "numbers"), frozen, strict=True
    ):
        assert FORMS[form](np.array([numbers])).quantile(levels)[0] == pytest.approx(
            original.ppf(levels)
        )
    assert one_task(stats.norm()).forecast["numbers"] == [0, 1]


@pytest.mark.parametrize(
    "value", [stats.gamma(2, loc=1), stats.cauchy(), stats.norm([1, 2]), 5, None]
)
def test_an_object_that_is_no_forecast_is_a_problem(one_task, value):
    assert one_task(value).problem.source == "<table>"


def test_gluonts_forecasts(forecasts):
    start, array = pd.Period("2024-02", "M"), np.array([[1.0, 2.0], [3.0, 4.0]])
    draws = [SimpleNamespace(item_id=name, start_date=start, samples=array) for name in "ab"]
    assert forecasts(*draws, model="m", target="t").pick("series", "origin", "time", "numbers") == [
        (name, "2024-01", time, numbers)
        for name in "ab"
        for time, numbers in (("2024-02", [1, 3, 0, 1]), ("2024-03", [2, 4, 0, 1]))
    ]
    levels = SimpleNamespace(
        item_id=None, start_date=start, forecast_array=array, forecast_keys=["p10", "mean"]
    )
    result = forecasts(iter([levels]), model="m", target="t")
    assert result.pick("labels", "numbers")[:2] == [((), [3]), (("0.1",), [1])]
