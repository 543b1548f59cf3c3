"""Formulas, bad tables, and what a one-off expansion leaves in the store."""

import numpy as np
import pandas as pd
import pytest

from prequent import InputError, PrequentError, UsageError


@pytest.fixture
def data():
    rng = np.random.default_rng(8)
    a, b = rng.uniform(1, 5, (2, 20)).round(2)
    y = (a + rng.normal(0, 1, 20)).round(2)
    return pd.DataFrame({"y": y, "a": a, "b": b, "on": [0, 1] * 10, "Shop name": ["p", "q"] * 10})


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("y ~ a", {}, ["", "a", "a^2"]),
        ("y ~ a + a**3", {}, ["", "a", "a^2", "a^3"]),
        ("y ~ on", {}, ["", "on"]),
        ("y ~ log(a)", {}, ["", "log(a)"]),
        ("y ~ a * b", {"order": 1}, ["", "a", "b", "a + b", "a + b + a:b"]),
        ("y ~ a + b", {"order": 1, "keep": ["b"]}, ["b", "a + b"]),
        ("Y ~ `Shop name`", {}, ["", "shop_name"]),
        ("y", {"structures": ["a + b", "b + a", "no effect", "1"]}, ["", "b + a"]),
    ],
)
def test_the_structures_of_a_formula(fitted, data, formula, options, expected):
    blank = data[:1].assign(y=np.nan)
    models = fitted(pd.concat([data, blank]), formula, **options).index[1:]
    assert sorted(models) == sorted(
        f"linear: {terms}" if terms else "no effect" for terms in expected
    )


@pytest.mark.parametrize(
    "terms",
    ["open('{}', 'w')", "log(open('{}', 'w'))", "{{open('{}', 'w')}}", "I(a + 1)", "a - 1", "a b"],
)
def test_a_formula_is_never_run(fitted, data, tmp_path, terms):
    with pytest.raises(UsageError, match="Join terms with"):
        fitted(data, "y ~ " + terms.format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("~ a", {}, "must start with the outcome"),
        ("y ~ a +", {}, "do not fit together"),
        ("y ~ (a", {}, "do not fit together"),
        ("y ~ aa", {}, "the nearest is a"),
        ("y ~ y", {}, "is the outcome"),
        ("y ~ a^9", {}, "from 1 to 6"),
        ("y ~ lag(y)", {}, "--time"),
        ("y ~ a", {}, "--at a="),
        ("y ~ a", {"at": {"a": "1,000"}}, "is not numbers"),
        ("y ~ a", {"at": {"a": 1, "b": 1}}, "not in the formula"),
        ("y ~ a", {"at": {"a": range(1001)}}, "1 to 1,000"),
        ("y ~ log(a)", {"at": {"a": 0}}, "above 0"),
        ("y ~ shop_name", {"at": {"shop_name": "r"}}, "only p, q"),
        ("y ~ log(shop_name)", {}, "holds text"),
        ("y ~ log(on)", {}, "line 1, column 'on', value '0'"),
        ("y ~ a^6 + b^6 + on^6 + log(a)^6", {}, "more than 500"),
        ("y", {"family": "poisson"}, "needs a count"),
        ("y", {"links": ["logit"]}, "has no link"),
        ("y", {"ahead": 2}, "--time"),
        ("y", {"se": "on"}, "must be above 0"),
    ],
)
def test_refusals(fitted, data, formula, options, message):
    with pytest.raises(PrequentError, match=message):
        fitted(data, formula, **options)


def test_a_slip_in_a_number_is_not_a_category(fitted, data, tmp_path):
    data.astype({"a": str}).assign(a=lambda d: ["2..5", *d.a[1:]]).to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"line 2, column 'a', value '2\.\.5'"):
        fitted(tmp_path / "t.csv", "y ~ a", at={"a": 1})


def test_the_favoured_structure_is_never_quietly_left_out(fitted, data):
    with pytest.raises(PrequentError, match=r"the data favour.*separate the outcomes"):
        fitted(data.assign(y=data.a > 3), "y ~ a", at={"a": 1})
    with pytest.raises(PrequentError, match="fits every row exactly"):
        fitted(data.assign(y=2 * data.a), "y ~ a", at={"a": 1})


def test_doubts_are_said(fitted, data):
    counts = data.assign(y=np.random.default_rng(0).integers(1, 99, 20), b=2 * data.a)
    counts.loc[0, "a"] = np.nan
    rows = fitted(counts, "y ~ a + b", family="poisson", at={"a": [3, 9], "b": 6})
    notes = " ".join(rows.attrs["notes"])
    for words in ("combination of the others", "widened", "Left out 1 row", "a=9 (data: "):
        assert words in notes
    assert rows.outside.notna().tolist() == rows.series.str.startswith("a=9").tolist()


def test_any_kind_of_file_gives_the_same_fit(fitted, data, tmp_path):
    data.to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    data.to_excel(tmp_path / "t.xlsx", index=False)
    expected = fitted(data, "y ~ a", at={"a": 2})["mean"]
    for name in ("t.csv", "t.xlsx"):
        pd.testing.assert_series_equal(
            fitted(tmp_path / name, "y ~ a", at={"a": 2})["mean"], expected
        )
    assert not (tmp_path / "prequent.db").exists()


def test_fitted_weights_never_reach_an_earlier_round(monitor, data):
    first = monitor.expand(data[:10], "y ~ a", at={"a": 2}, origin="2024-01-01")
    np.testing.assert_allclose(monitor.weights().weight, first.weight[1:])
    with pytest.raises(PrequentError, match="--replace"):
        monitor.expand(data, "y ~ a", at={"a": 2}, origin="2025-01-01")
    second = monitor.expand(data, "y ~ a", at={"a": 2}, origin="2025-01-01", replace=True)
    np.testing.assert_allclose(monitor.weights(origin="all").weight, second.weight[1:])

    series = data.assign(year=range(2000, 2020))
    with pytest.raises(PrequentError, match="--replace"):
        monitor.expand(series, "y ~ a", time="year", known_ahead=["a"])
    monitor.expand(series, "y ~ a", time="year", known_ahead=["a"], replace=True)
    np.testing.assert_allclose(monitor.weights(origin=2009).weight, 1 / 3)


def test_a_one_off_keeps_out_of_other_data(monitor, data):
    monitor.ingest_outcomes(pd.DataFrame({"time": [1, 2], "value": [3, 4]}), target="y")
    with pytest.raises(PrequentError, match="holds other data"):
        monitor.expand(data, "y", replace=True)
