"""The SQL views show what the Python tables do, to a client that knows nothing of prequent."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import frozen
from ordeals.later_release import later_release
from prequent.store import views

pytestmark = pytest.mark.both_databases

SCORED = ["sales", "load", "frost", "growth"]
MEASURES = ["crps", "wis", "log_score", "brier", "ae_median", "bias", "coverage_90"]


@pytest.fixture
def filled(store, tmp_path):
    with frozen.opened(frozen.FOLDERS[-1], store, tmp_path) as monitor:
        monitor.recalibrate(target=SCORED)
        yield monitor


def query(monitor, text):
    if monitor.database.sqlite:
        with closing(sqlite3.connect(monitor.database.path)) as plain:
            return pd.read_sql(text, plain)
    with monitor.database.read() as connection:
        return pd.read_sql(text, connection)


def as_viewed(table, keys=()):
    """Timestamps in UTC, other moments as text, and the keys as one series."""
    for name in {"origin", "time", "as_of"} & set(table):
        if isinstance(table[name].dtype, pd.DatetimeTZDtype):
            table[name] = table[name].dt.tz_convert("UTC").dt.tz_localize(None)
        table[name] = table[name].astype("string")
    if keys:
        table["series"] = table[list(keys)].agg(" / ".join, axis=1)
    return frozen.records(table.drop(columns=list(keys)))


def assert_shows(monitor, text, expected, **options):
    frozen.assert_same(frozen.records(query(monitor, text)), expected, text, **options)


def test_the_views_agree_with_the_tables(filled):
    for target in SCORED:
        mine = f"target = '{target}'"
        table = pd.concat([filled.weights(target=target, origin=each) for each in (None, "all")])
        expected = as_viewed(table[["target", "scenario", "model", "weight"]])
        assert_shows(filled, f"SELECT * FROM v_weights WHERE {mine}", expected)
        table = filled.scores(target=target, by=["origin", "time"])
        means = ", ".join(f"avg({name}) AS {name}" for name in MEASURES)
        grouped = f"WHERE {mine} AND NOT known GROUP BY model, origin, time"
        assert_shows(
            filled,
            f"SELECT model, origin, time, count(*) AS n, {means} FROM v_scores {grouped}",
            as_viewed(table[["model", "origin", "time", "n", *MEASURES]].copy()),
            rounding=True,
        )
    table = filled.forecast(target="sales", model="steady", origin="all", quantiles=[0.1, 0.5, 0.9])
    assert_shows(
        filled,
        "SELECT *, CAST(label AS DOUBLE PRECISION) AS quantile FROM v_forecast_values "
        "WHERE model = 'steady'",
        as_viewed(table.drop(columns="horizon"), ["shop", "item"]),
    )
    table = filled.outcomes(target="cases", versions=True)
    assert_shows(
        filled, "SELECT * FROM v_outcomes WHERE target = 'cases'", as_viewed(table, ["location"])
    )
    table = filled.targets(target=["frost"])[["target", "clock", "timezone"]]
    text = "SELECT * FROM v_targets WHERE up_to_date AND target = 'frost'"
    assert_shows(filled, text, frozen.records(table))
    table = filled.batches()[["id", "source", "forecasts", "outcomes", "undo_reason"]]
    assert_shows(filled, "SELECT *, batch AS id FROM v_batches", frozen.records(table))
    table = filled.runs()[["run", "target", "rounds", "replayed", "newest_origin"]]
    assert_shows(filled, "SELECT * FROM v_runs", frozen.records(table))


def test_every_number_comes_back_exactly_and_beside_its_own_keys(monitor):
    extremes = [0.0, 5e-324, -2.2250738585072014e-308, 1.7976931348623157e308, -1 / 3]
    values = [*extremes, *np.random.default_rng(0).lognormal(0, 40, 200)]
    table = pl.DataFrame({"time": range(-100, 105), "value": values})
    monitor.ingest_outcomes(table, target="t")
    found = query(monitor, "SELECT CAST(time AS INTEGER) AS n, value FROM v_outcomes ORDER BY n")
    assert list(found.itertuples(index=False, name=None)) == table.rows()


def test_a_view_of_ones_own_survives_upkeep_and_shows_no_purged_name(filled, tmp_path):
    with filled.database.write() as connection:
        connection.exec_driver_sql(
            "CREATE VIEW mine AS SELECT model FROM v_scores UNION SELECT model FROM v_forecasts "
            "UNION SELECT name FROM rosters UNION SELECT source FROM v_batches"
        )
    assert "cocksure" in set(query(filled, "SELECT * FROM mine").model)
    filled.purge(model="cocksure", confirm=True)
    assert filled.check() == []
    backup = filled.backup(tmp_path / "copy.db")
    with later_release(tmp_path):
        assert filled.upgrade(tmp_path / "before.db")
        left = set(query(filled, "SELECT * FROM mine").model)
    assert "steady" in left
    assert "cocksure" not in left
    with closing(sqlite3.connect(backup)) as copy:
        assert copy.execute(
            "SELECT count(*) FROM v_forecasts WHERE model = 'steady'"
        ).fetchone() == (28,)


def test_the_manual_lists_the_columns_of_every_view(monitor):
    monitor.database.create()
    page = (Path(__file__).parents[2] / "docs" / "sql.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `(v_\w+)` \|.*\|(.*)\|$", page, re.MULTILINE))
    assert listed.keys() == set(views.NAMES)
    for name, text in listed.items():
        columns = re.findall(r"`(\w+)`", text.replace("`v_forecasts`", listed["v_forecasts"]))
        assert list(query(monitor, f"SELECT * FROM {name}")) == columns
