import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from prequent.engine.methods import METHODS
from prequent.errors import PrequentError, UsageError
from prequent.reporting.backtest import compared
from prequent_cli.application import app
from worlds import normal_world, replayed, score

WORLD = normal_world(0, rounds=20, series=5, bias=[0, 2, 2.5], error=0.2)


def test_each_method_scores_as_it_would_have_if_chosen(play):
    table = play(WORLD).backtest(
        methods=["adaptive", "bma:forgetting=0.5"], contributions=False, start=3
    )
    chosen = [{}, {"method": "bma", "forgetting": 0.5}, {"method": "equal"}]
    expected = np.array([score(play(WORLD, **settings), start=3) for settings in chosen])
    assert table.method.tolist() == ["adaptive", "bma:forgetting=0.5", "equal"]
    np.testing.assert_allclose(table.score, expected)
    np.testing.assert_allclose(table.difference, expected - expected[-1], atol=1e-12)
    assert table.lower[0] < table.difference[0] < table.upper[0] < 0


def test_a_members_contribution_is_the_score_without_it(play):
    monitor = play(WORLD)
    before = monitor.forecast(origin="all"), monitor.runs(), monitor.models()
    without = monitor.backtest(methods="adaptive").dropna(subset="without").set_index("without")
    after = monitor.forecast(origin="all"), monitor.runs(), monitor.models()
    for ours, theirs in zip(before, after, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert without.difference.idxmax() == "m00"
    monitor.set_models("m00", role="benchmark")
    monitor.recalibrate()
    assert without.score["m00"] == pytest.approx(score(monitor))


def test_the_baseline_may_be_a_model(play):
    monitor = play(WORLD)
    table = monitor.backtest(methods="equal", baseline="m01", by="series", contributions=False)
    own = monitor.scores(model="m01", by="series").sort_values("series").crps
    np.testing.assert_allclose(table[table.method == "m01"].score, own)
    with pytest.raises(PrequentError, match="no method or model 'm9'"):
        monitor.backtest(baseline="m9")


@pytest.mark.parametrize("method", ["best", "bma:forget=1", "bma:forgetting=2", "bma:forgetting"])
def test_a_method_that_cannot_be_read_is_refused(play, method):
    with pytest.raises(UsageError):
        play(normal_world(0, rounds=1, bias=[0])).backtest(methods=method)


def test_the_interval_holds_its_level_when_series_and_rounds_move_together():
    runs, rounds, series, lag = 300, 60, 5, 4
    shocks = np.random.default_rng(0).normal(size=(runs, rounds + lag - 1))
    gaps = np.lib.stride_tricks.sliding_window_view(shocks, lag, axis=1).sum(axis=2)
    run, number, _ = np.indices((runs, rounds, series)).reshape(3, -1)
    unused = ("crps", "wis", "brier", "ae_median", "coverage_50", "coverage_90", "coverage_95")
    rows = pl.DataFrame({"run": run, "round": number, "loss": 20 + gaps[run, number]})
    rows = rows.with_row_index("task").with_columns(
        **dict.fromkeys(unused, 0.0), target=pl.lit("t"), lag=pl.lit(lag, pl.Int64)
    )
    table = compared(rows, rows.with_columns(loss=20.0), ["run"], "a", None, "b")
    assert 0.89 < ((table["lower"] < 0) & (table["upper"] > 0)).mean() < 0.99


def test_the_command_gives_a_table_and_a_chart(play, tmp_path):
    play(WORLD)
    options = ["--db", str(tmp_path / "0.db"), "--chart", str(tmp_path / "chart.json")]
    result = CliRunner().invoke(app, ["backtest", "--model", "m00", "--format", "json", *options])
    rows = json.loads(result.stdout)
    assert [row["without"] for row in rows] == [None] * len(METHODS) + ["m00"]
    assert len(json.loads((tmp_path / "chart.json").read_text())["datasets"]["rows"]) == len(rows)


def test_the_interval_stays_in_a_narrow_terminal(tmp_path):
    replayed(tmp_path / "p.db", WORLD).close()
    words = ["backtest", "--method", "retrospective", "--db", str(tmp_path / "p.db")]
    shown = CliRunner().invoke(app, words, env={"COLUMNS": "80"}).stdout
    assert {"difference", "lower", "upper"} <= {*shown.split()}
