"""Tables are the same whether a store is read whole, or a few rows and rounds at a time."""

import gc

import numpy as np
import pandas as pd
import polars as pl
import pytest

from prequent import Monitor
from prequent.engine.panel import Panel
from prequent.engine.timeline import Timeline

TABLES = {
    "scores": lambda m: m.scores(by="horizon", baseline="a"),
    "scores as of": lambda m: m.scores(as_of=8),
    "calibration": lambda m: m.calibration(),
    "alarms": lambda m: m.alarms(),
    "compare": lambda m: m.compare("a", "composite", target="x"),
    "forecast": lambda m: m.forecast(origin="all", model="*", quantiles=0.3, where={"series": "1"}),
    "weights": lambda m: m.weights(origin="all", horizon=2),
    "bounds": lambda m: m.bounds(origin="all", quantiles=0.1, target="y"),
    "ask": lambda m: m.ask(above=1, origin=5, priors={"a": (1, 3)}, target="x"),
    "suppose": lambda m: m.suppose([4], start=8, target="x"),
    "models": lambda m: m.models(),
    "report": lambda m: m.report(target="x").dossiers[0].record.board.to_pandas(),
}
LIMITS = {
    "monitor.scored._CHUNK_ROWS": 250,
    "monitor.composites._TASKS_AT_ONCE": 30,
    "monitor.envelopes._VALUES_AT_ONCE": 5000,
    "monitor.diagnostics._ROWS_AT_ONCE": 25,
    "engine.stock.Stock.at_once": 120,
}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """Two targets. Model c is far too sure, and joins late."""
    rng = np.random.default_rng(0)
    target, series, origin, ahead, model = np.indices((2, 4, 12, 2, 3)).reshape(5, -1)
    keys = {"target": np.array(["x", "y"])[target], "series": series.astype(str)}
    forecasts = pl.DataFrame(keys).with_columns(
        model=np.array(["a", "b", "c"])[model],
        origin=origin,
        time=origin + ahead + 1,
        mean=rng.normal(0, 0.3, len(model)),
        sd=np.array([1, 1.5, 0.1])[model],
    )
    outcomes = forecasts.select("target", "series", "time").unique(maintain_order=True)
    with Monitor(tmp_path_factory.mktemp("chunks") / "store.db") as monitor:
        monitor.ingest_forecasts(forecasts.filter((model < 2) | (origin > 3)))
        monitor.ingest_outcomes(outcomes.with_columns(value=rng.normal(size=len(outcomes))))
        monitor.recalibrate()
        yield monitor


@pytest.mark.parametrize("name", TABLES)
def test_small_chunks_change_no_table(filled, monkeypatch, name):
    whole = TABLES[name](filled)
    for limit, size in LIMITS.items():
        monkeypatch.setattr(f"prequent.{limit}", size)
    assert len(whole)
    pd.testing.assert_frame_equal(TABLES[name](filled), whole, rtol=1e-9)


def test_a_target_has_the_same_digits_alone_and_among_others(filled, monkeypatch):
    monkeypatch.setattr("prequent.monitor.scored._CHUNK_ROWS", 250)
    for table in (filled.scores, filled.calibration):
        among = table().query("target == 'y'").reset_index(drop=True)
        pd.testing.assert_frame_equal(table(target="y"), among, check_exact=True)


def test_a_run_frees_its_forecasts_without_the_collector_of_cycles(filled):
    def held():
        return sum(type(each) in (Panel, Timeline) for each in gc.get_objects())

    gc.disable()
    try:
        before = held()
        filled.recalibrate(full=True, target="x")
        assert held() <= before
    finally:
        gc.enable()
