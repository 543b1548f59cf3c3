import struct
from contextlib import contextmanager, nullcontext

import polars as pl
import pytest
import sqlalchemy as sa

from ordeals import world
from prequent import Monitor
from prequent.monitor import forecasts
from prequent.store import schema

SENT = pl.concat(pl.read_csv(world.forecast_table(number).encode()) for number in range(6))
SEEN = pl.concat(pl.read_csv(world.outcome_table(number).encode()) for number in range(6))


def everything(monitor):
    """All the bytes of a SQLite store, and all the values of any other."""
    if path := monitor.database.path:
        files = [
            file for file in path.parent.rglob("*") if path.name in str(file) and file.is_file()
        ]
        return b"".join(file.name.encode() + file.read_bytes() for file in files)
    with monitor.database.read() as connection:
        rows = [
            row for t in schema.metadata.sorted_tables for row in connection.execute(sa.select(t))
        ]
    return b"".join(v if isinstance(v, bytes) else str(v).encode() for row in rows for v in row)


def fill(monitor, sent, seen):
    """The second batch of each kind repeats rows of the first, which is then undone."""
    for ingest, table in ((monitor.ingest_forecasts, sent), (monitor.ingest_outcomes, seen)):
        (first,) = ingest(table).batches
        ingest(table.filter(pl.col("series") != "east").reverse())
        yield first


@pytest.mark.both_databases
@pytest.mark.parametrize("column", ["model", "series"])
def test_it_is_as_if_it_had_never_come(monitor, new_store, tmp_path, column):
    name = {"model": "timid", "series": "north"}[column]
    firsts = list(fill(monitor, SENT, SEEN))
    (file := tmp_path / f"from-{name}.csv").write_text(SENT.filter(**{column: name}).write_csv())
    monitor.ingest_forecasts(file, reason=f"asked for by {name}")
    monitor.set_models("timid", prior=1.0)
    monitor.recalibrate()
    if column == "model":
        monitor.create_token("timid's token", model="timid")
        monitor.exclude("timid", "2025-01-02", reason="timid was wrong")
        monitor.rename_model("timid", "shy-one")
    numbers = [struct.pack("<d", mean) for mean in SENT.filter(**{column: name})["mean"]]
    assert all(number in everything(monitor) for number in numbers[:3])

    subject = {"model": "shy-one"} if column == "model" else {"where": {"series": name}}
    assert monitor.purge(**subject, confirm=True).forecasts == len(numbers)
    left = everything(monitor)
    assert not [trace for trace in (name.encode(), b"shy-one", *numbers) if trace in left]
    assert monitor.check() == []

    with Monitor(new_store()) as clean:
        others = pl.col(column) != name
        own = list(
            fill(clean, SENT.filter(others), SEEN.filter(others) if column in SEEN else SEEN)
        )
        for each, undone in ((monitor, firsts), (clean, own)):
            each.undo(undone)
            each.recalibrate()
        world.assert_same(world.results(monitor), world.results(clean))


def test_what_was_published_for_other_series_stays(filled):
    before = forecasts.forecast(filled, run=1).frame
    Monitor.purge(filled, where={"series": "east"}, confirm=True)
    Monitor.recalibrate(filled)
    world.assert_same(
        [forecasts.forecast(filled, run=1).frame], [before.filter(pl.col("series") != "east")]
    )


def test_it_asks_first_and_lists_the_copies_that_still_hold_it(prequent, tmp_path):
    prequent("targets", "set", "load", "--method", "equal")
    prequent("db", "backup", tmp_path / "before.db")
    prequent("ingest", "forecasts", world.land(tmp_path, 0)[0])
    (config := tmp_path / "prequent.toml").write_text("")
    prequent("run", "--config", config)
    prequent("db", "backup", tmp_path / "after.db")
    assert "3 forecasts" in prequent("purge", "--model", "brash", status=1).output
    assert "brash" in prequent("models", "list").stdout
    prequent("purge", status=2)
    prequent("purge", "--where", "series=nowhere", "--yes", status=1)

    listed = prequent("purge", "--model", "brash", "--yes").stdout
    assert [name in listed for name in ("before.db", "after.db", "latest.html")] == [
        False,
        True,
        True,
    ]
    assert "brash" not in prequent("models", "list").stdout


def test_a_longer_name_is_left_alone_and_a_target_may_be_emptied(monitor, tmp_path):
    for model in ("arima", "arima-2"):
        (file := tmp_path / f"{model}.csv").write_text(world.forecast_table(0, {model: 1.0}))
        monitor.ingest_forecasts(file)
    monitor.purge(model="arima", confirm=True)
    assert [name.rpartition("/")[2] for name in monitor.batches()["source"]] == [
        "[purged].csv",
        "arima-2.csv",
    ]
    monitor.purge(model="arima-2", confirm=True)
    monitor.recalibrate()
    assert monitor.forecast().empty
    assert monitor.check() == []


@pytest.mark.parametrize("subject", [{"model": "timid"}, {"where": {"series": "north"}}])
def test_no_trace_stays_in_a_target_that_never_held_it(monitor, subject):
    other = [table.with_columns(target=pl.lit("other")) for table in (SENT, SEEN)]
    monitor.ingest_forecasts([SENT, other[0].filter(model="sound", series="east")])
    monitor.ingest_outcomes([SEEN, other[1].filter(series="east")])
    monitor.set_models("timid", prior=2.0)
    monitor.recalibrate()
    monitor.purge(**subject, confirm=True)
    assert (b"timid" if "model" in subject else b"north") not in everything(monitor)


@pytest.mark.both_databases
def test_a_run_that_began_before_a_purge_does_not_bring_it_back(monitor, store, monkeypatch):
    def purge_once(*_):
        if "timid" in set(monitor.models()["model"]):
            monitor.purge(model="timid", confirm=True)

    monitor.set_target("load", method="equal")
    monitor.ingest_forecasts(SENT.filter(origin=SENT["origin"][0]))
    # In one thread, the purge cannot wait for the run to let go.
    monkeypatch.setattr("prequent.monitor.purge.turn_at", lambda *_: nullcontext())
    monkeypatch.setattr("prequent.store.traces.compact", lambda _: None)
    with Monitor(store, progress=purge_once) as running:
        running.recalibrate()
    assert set(monitor.weights()["model"]) == {"sound", "brash"}


def test_it_holds_one_target_at_a_time(monitor, monkeypatch):
    """Each lock is an open file or a connection, and a store can have more targets than those."""
    held, most = [], []

    @contextmanager
    def counted(_, name):
        held.append(name)
        most.append(len(held))
        yield
        held.pop()

    monkeypatch.setattr("prequent.monitor.purge.turn_at", counted)
    monitor.ingest_forecasts([SENT.head(3).with_columns(target=pl.lit(name)) for name in "xyz"])
    monitor.purge(model=SENT["model"][0], confirm=True)
    assert most == [1, 1, 1]


def test_a_restored_store_is_as_private_as_its_backup_and_points_to_it(monitor, tmp_path):
    monitor.ingest_forecasts(SENT)
    backup = monitor.backup()
    with Monitor(tmp_path / "restored.db") as restored:
        restored.restore(backup)
        assert restored.database.path.stat().st_mode & 0o777 == 0o600
        assert restored.purge(model="timid", confirm=True).backups == [backup]


@pytest.mark.both_databases
def test_a_series_that_came_under_other_keys_can_be_purged(monitor):
    wrong = SENT.head(1).with_columns(patient=pl.lit("Nomen")).drop("series")
    monitor.undo(monitor.ingest_forecasts(wrong, keys="patient").batches)
    monitor.ingest_forecasts(SENT)
    assert monitor.purge(where={"patient": "Nomen"}, confirm=True).forecasts == 1
    assert b"Nomen" not in everything(monitor)
