"""Every release opens the stores that earlier releases made, and finds all that they hold."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

import frozen
from ordeals.later_release import LATER, later_release
from prequent import Monitor, StoreError
from prequent.engine.results import ALGORITHM
from prequent.engine.settings import Target
from prequent.monitor.access import token_for
from prequent.store import integrity, lasting, schema, views

both = pytest.mark.both_databases


@pytest.fixture(params=frozen.FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture
def old(folder, store, tmp_path):
    with frozen.opened(folder, store, tmp_path) as monitor:
        yield monitor


def test_no_table_of_a_frozen_store_is_empty(folder, tmp_path):
    with closing(sqlite3.connect(frozen.unpacked(folder, tmp_path))) as file:
        names = [name for (name,) in file.execute("SELECT name FROM sqlite_master WHERE rootpage")]
        tables = [name for name in names if file.execute(f"PRAGMA table_info({name})").fetchone()]
        assert "blocks" in tables
        assert [
            name for name in tables if not file.execute(f"SELECT 1 FROM {name}").fetchone()
        ] == []


@both
def test_a_frozen_store_opens_whole(old, folder):
    expected = frozen.load(folder / frozen.KEPT)
    assert old.check() == []
    found = frozen.kept(old)
    # A restored store also lists the file that it came from.
    found["copies"] = [row for row in found["copies"] if not row["path"].endswith("frozen.db")]
    for name, rows in expected["tables"].items():
        frozen.assert_same(found[name], rows, name)
    frozen.assert_same(frozen.published(old), expected["published"], "published", rounding=True)
    if not old.database.sqlite:
        return  # A restored store's tokens are suspended.
    reader, revoked, team = (expected["secrets"][name] for name in ("reader", "writer", "team"))
    assert token_for(old, revoked) is None
    assert token_for(old, reader).access == "read"
    assert token_for(old, team).model == "Team-one"


def test_a_frozen_store_gives_its_results_after_a_later_upgrade(old, folder, tmp_path):
    expected = frozen.load(folder / frozen.RESULTS)
    with later_release(tmp_path), Monitor(old.database.path, now=frozen.now) as monitor:
        assert monitor.upgrade() is not None
        # Touching every target makes each resume from its stored checkpoints, if they still serve.
        monitor.set_models("nobody", prior=1)
        monitor.recalibrate()
        found = frozen.results(monitor)
        assert len(frozen.view(monitor, "v_scores")) >= len(found["scores"])
    if expected["algorithm"] == ALGORITHM:
        for name, rows in expected["tables"].items():
            frozen.assert_same(found[name], rows, name, rounding=True)
    counts = [
        {key: row[key] for key in ("target", "model", "n")} for row in expected["tables"]["scores"]
    ]
    frozen.assert_same(found["scores"], counts, "what was scored")


def test_work_goes_on_in_a_frozen_store(old):
    """An undo reads the stored repeats, and an ingest finds the stored rows by their times."""
    old.undo(int(old.batches().query("source.str.endswith('growing.csv')").id.iloc[1]))
    years = {"origin": [-1, 0, 1], "time": [0, 1, 2]}
    table = pd.DataFrame(years).assign(mean=0.5, sd=1, target="yield", model="mid")
    old.ingest_forecasts(table)
    stored = [row["origin"] for row in frozen.view(old, "v_forecasts") if row["model"] == "mid"]
    assert sorted(map(int, stored)) == [-2, -1, 0, 1]
    old.recalibrate(target="yield")
    resumed = old.weights(target="yield", origin="all")
    old.recalibrate(target="yield", full=True)
    assert resumed.equals(old.weights(target="yield", origin="all"))


def test_a_store_from_a_later_release_is_refused(old, tmp_path):
    path = old.database.path
    with later_release(tmp_path), Monitor(path) as later:
        later.upgrade()
        before = later.database.generation()
    refusal = f"format {LATER}, and this release reads format {schema.REVISION}.*upgrade this one"
    with Monitor(path) as monitor:
        for use in (monitor.scores, monitor.recalibrate, monitor.upgrade, monitor.check):
            with pytest.raises(StoreError, match=refusal):
                use()
    with Monitor(tmp_path / "new.db") as monitor, pytest.raises(StoreError, match="newer prequent"):
        monitor.restore(path)
    with later_release(tmp_path), Monitor(path) as later:
        assert later.database.generation() == before


@both
def test_the_migrations_bring_a_frozen_store_to_the_tables_as_they_are_defined(old):
    with old.database.read() as connection:
        assert list(integrity.schema_differences(connection)) == []
        inspector = sa.inspect(connection)
        assert set(inspector.get_table_names()) == {*schema.metadata.tables, "prequent_version"}
        for name, table in schema.metadata.tables.items():
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
        assert set(inspector.get_view_names()) == set(views.NAMES)
        for name, query in views.queries("sqlite").items() if old.database.sqlite else ():
            current = inspector.get_view_definition(name).endswith(query)
            assert current, f"{name} has changed. Add a migration, so that old stores get it."


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("UPDATE batch_targets SET description = '{}' WHERE batch_id = 3", "target of batch 3"),
        ("UPDATE publications SET data = substr(data, 1, 99)", "publication of run 1"),
    ],
)
def test_check_finds_damage_to_what_is_kept_for_good(old, damage, expected):
    with old.database.write() as connection:
        connection.exec_driver_sql(damage)
    assert f"{expected} cannot be read" in old.check()[0]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE results SET survey = x'00'",
        "INSERT INTO scores SELECT target_id, number, 9, origin, '', x'00' FROM scores",
    ],
)
def test_check_finds_damage_to_the_cache(old, damage):
    old.recalibrate(target="winner", full=True)
    with old.database.write() as connection:
        mine = "WHERE target_id = (SELECT id FROM targets WHERE name = 'winner')"
        connection.exec_driver_sql(f"{damage} {mine}")
    assert "recalibrate --full" in old.check()[0]


def test_the_store_keeps_every_field_of_a_target():
    assert set(lasting._Target.__struct_fields__) >= set(Target.__struct_fields__)
