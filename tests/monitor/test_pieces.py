"""Rounds that are answered, kept and learnt from in pieces."""

import pickle

import pandas as pd
import polars as pl
import pytest
import sqlalchemy as sa

from histories import all_results, assert_identical, day, history, ingest_in_forms, normals
from prequent import Monitor
from prequent.core.pieces import mapper
from prequent.store.schema import issued, publications


def in_small_pieces(monkeypatch):
    monkeypatch.setattr("prequent.engine.feed._PIECE_NUMBERS", 400)
    for module in ("feed", "memory", "replay"):
        monkeypatch.setattr(f"prequent.engine.{module}.PIECE_ROWS", 4)


def filled(forecasts, versions, **settings):
    monitor = Monitor(":memory:")
    monitor.set_target("t", **settings)
    ingest_in_forms(monitor, forecasts)
    monitor.ingest_outcomes(versions)
    monitor.recalibrate()
    return monitor


def rows_of(monitor, *columns):
    with monitor.database.read() as connection:
        return connection.execute(sa.select(*columns).order_by(*columns)).all()


def through_pickle(work, pieces):
    def copied(value):
        return pickle.loads(pickle.dumps(value))

    return (copied(copied(work)(copied(piece))) for piece in pieces)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["adaptive", "retrospective", "bma"])
def test_cutting_rounds_changes_nothing_beyond_rounding(monkeypatch, method):
    forecasts, versions = history(3, rounds=6, series=3)
    # Outcomes suggest counts, and one median in one piece says otherwise for its whole round.
    forecasts = pl.concat([forecasts, normals(("a", 35, 42, -1.0, 1.0), series="s9")])
    versions = versions.with_columns(pl.col("value").round())
    whole = all_results(filled(forecasts, versions, method=method))
    in_small_pieces(monkeypatch)
    monitor = filled(forecasts, versions, method=method)
    assert max(rows_of(monitor, issued.c.piece)) == (2,)
    for name, table in all_results(monitor).items():
        pd.testing.assert_frame_equal(table, whole[name], rtol=1e-8, atol=1e-9, obj=name)


def test_pieces_give_the_same_bits_in_other_processes_and_in_a_later_run(monkeypatch):
    in_small_pieces(monkeypatch)
    forecasts, versions = history(5, rounds=5, series=3)
    newest = pl.col("origin") == day(28)
    monitor = filled(forecasts.filter(~newest), versions)
    ingest_in_forms(monitor, forecasts.filter(newest))
    assert monitor.recalibrate().targets["t"].replayed == 1
    token = mapper.set(through_pickle)
    try:
        at_once = filled(forecasts, versions)
    finally:
        mapper.reset(token)
    assert_identical(all_results(monitor), all_results(at_once))


def test_a_publication_is_stored_in_pieces_and_only_when_it_changes(monkeypatch):
    in_small_pieces(monkeypatch)
    forecasts, versions = history(5, rounds=3, series=3)
    later = pl.col("as_of") > day(14)
    monitor = filled(forecasts, versions.filter(~later))
    first = monitor.forecast()
    monitor.ingest_outcomes(versions.filter(later))
    monitor.recalibrate()
    monitor.recalibrate(full=True)
    monitor.set_target("t", method="median")
    monitor.recalibrate()

    stored = rows_of(monitor, publications.c.run_id, publications.c.piece)
    assert stored == [(run, piece) for run in (1, 4) for piece in range(3)]
    for run in (1, 2, 3):
        pd.testing.assert_frame_equal(monitor.forecast(run=run), first, check_exact=True)
    pd.testing.assert_frame_equal(monitor.forecast(run=4), monitor.forecast(), check_exact=True)
    assert not first.equals(monitor.forecast())
