import errno
import logging
import sqlite3
import sys
import threading
import traceback
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
import sqlalchemy as sa

from ordeals import world
from ordeals.later_release import LATER, later_release
from prequent import Monitor, StoreError
from prequent.errors import MissingExtra
from prequent.monitor import access, listings, upkeep
from prequent.monitor.recalibration import recalibrate, turn_at
from prequent.monitor.workspace import Workspace
from prequent.store import integrity, schema
from prequent.store.backups import back_up

both = pytest.mark.both_databases


@both
def test_the_migration_makes_the_tables_as_they_are_defined(workspace):
    with workspace.database.write() as connection:
        assert list(integrity.schema_differences(connection)) == []
        inspector = sa.inspect(connection)
        assert set(inspector.get_table_names()) == {*schema.metadata.tables, "prequent_version"}
        for name, table in schema.metadata.tables.items():
            key = inspector.get_pk_constraint(name)["constrained_columns"]
            assert key == [column.name for column in table.primary_key]


@pytest.mark.parametrize("new_store", ["postgres"], indirect=True)
def test_postgres_gives_the_same_bits_as_sqlite(workspace, twelve_rounds, tmp_path):
    for numbers in (range(8), range(8, 12)):
        world.take(workspace, tmp_path, numbers)
        recalibrate(workspace)
    with Workspace(twelve_rounds) as sqlite:
        world.assert_same(world.results(workspace), world.results(sqlite))


@both
def test_writers_take_turns_and_a_reader_keeps_its_snapshot(workspace, store):
    workspace.database.create()
    count = sa.select(sa.func.count()).select_from(schema.models)

    def add():
        with Workspace(store) as own:
            for _ in range(5):
                with own.database.write() as connection:
                    name = str(connection.scalar(count))
                    connection.execute(schema.models.insert().values(submitted_as=name, name=name))

    with workspace.database.read() as early:
        assert early.scalar(count) == 0
        writers = [threading.Thread(target=add) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, writers))
        assert early.scalar(count) == 0
    with workspace.database.read() as connection:
        assert connection.scalar(count) == 20


@both
def test_a_run_waits_for_another_at_the_same_target(filled, store):
    def give_up(what, done, total):
        raise TimeoutError(what)

    with turn_at(filled, "load"), Workspace(store, progress=give_up) as other:
        with pytest.raises(TimeoutError, match="Waiting for another run of load"):
            recalibrate(other, full=True)
        with turn_at(other, "another target"), other.database.write():
            pass
    assert recalibrate(filled, full=True).run == 2


@both
def test_offsets_are_applied_and_foreign_keys_hold(store, tmp_path):
    noon = datetime.fromisoformat("2025-01-01T12:00-05:00")
    with Workspace(store, now=lambda: noon) as workspace:
        world.take(workspace, tmp_path, [0])
        assert listings.batches(workspace).frame["ingested_at"][0] == noon
        with pytest.raises(StoreError, match=r"(?i)foreign key"), workspace.database.write() as db:
            db.execute(schema.batches.delete())


def test_a_moment_without_a_zone_is_refused():
    with pytest.raises(ValueError, match="time zone"):
        schema.Instant().process_bind_param(datetime(2025, 1, 1), None)


@pytest.mark.parametrize(
    "rest", ["//u:p@s3cret@127.0.0.1/d", "//u:s3cret/d", "/u:s3cret@127.0.0.1"]
)
def test_a_mistyped_url_does_not_show_its_password(rest):
    with pytest.raises(StoreError, match="USER:PASSWORD@HOST") as caught:
        Monitor(f"postgresql:{rest}")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_driver_gives_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingExtra, match=r"pip install .*psycopg"):
        Monitor("postgresql://127.0.0.1/d")


def test_status_says_when_the_last_backup_has_gone(monitor):
    monitor.set_target("t", method="equal")
    monitor.backup().unlink()
    assert "is not at" in monitor.status()["detail"].iloc[-1]


def test_migrations_run_from_a_path_with_a_percent_and_leave_logging_alone(workspace, tmp_path):
    log = logging.getLogger("prequent.scheduler.agenda")
    with later_release(tmp_path / "100%"):
        workspace.database.create()
    assert not log.disabled


def test_a_path_is_taken_as_it_is_written(tmp_path):
    with Monitor(tmp_path / "a%20b?c.db") as monitor:
        monitor.set_target("t", method="equal")
        assert monitor.backup().name.startswith("a%20b?c-")
    assert (tmp_path / "a%20b?c.db").exists()


def test_faults_have_their_own_remedies(tmp_path):
    (tmp_path / "text.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="Check that it is a prequent store"):
        Monitor(tmp_path / "text.db").targets()
    with pytest.raises(StoreError, match="that you may read and write"):
        Monitor(tmp_path / "text.db" / "below.db").set_target("t")
    with pytest.raises(FileNotFoundError), Monitor(tmp_path / "new.db").database.write():
        (tmp_path / "absent").read_text()
    with pytest.raises(StoreError, match="Free some"), Monitor(tmp_path / "new.db").database.read():
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("new_store", ["postgres"], indirect=True)
def test_a_refused_login_does_not_show_the_password(store):
    url = sa.make_url(store).set(username="nobody", password="s3cret")
    with pytest.raises(StoreError, match="Check the URL") as caught:
        Monitor(url.render_as_string(hide_password=False)).targets()
    assert "s3cret" not in str(caught.value)


@both
def test_a_backup_made_during_a_write_restores_and_goes_on(filled, new_store, tmp_path, prequent):
    with filled.database.write() as connection:
        connection.execute(schema.scores.delete())
        back_up(filled.database, file := tmp_path / "copy.db", filled.now())
        connection.rollback()
    assert "never replaces" in prequent("db", "backup", file, status=1).output
    assert "already" in prequent("db", "restore", file, status=1).output
    prequent("db", "restore", file, "--db", other := new_store())
    with Workspace(other) as restored:
        world.assert_same(world.results(restored), world.results(filled))
        world.take(restored, tmp_path, [12])
        assert recalibrate(restored).targets["load"].replayed == 1
        assert world.stored_rounds(restored) == set(range(13))


@both
def test_an_upgrade_backs_up_first_and_a_newer_store_is_refused(filled, store, tmp_path, prequent):
    before = world.results(filled)
    assert "up to date" in prequent("db", "upgrade").output
    with later_release(tmp_path):
        assert "prequent db upgrade" in prequent("scores", status=1).output
        prequent("db", "upgrade", "--backup", tmp_path / "old.db")
        with Workspace(store) as upgraded:
            assert upgraded.database.revision() == LATER
            world.assert_same(world.results(upgraded), before)
    with Workspace(tmp_path / "old.db") as old:
        world.assert_same(world.results(old), before)
    for words in (["scores"], ["db", "upgrade"]):
        assert "written by a newer prequent" in prequent(*words, status=1).output
    with pytest.raises(StoreError, match="newer"):
        world.take(filled, tmp_path, [12])  # It had the store open all along.


@both
@pytest.mark.parametrize("last_step", ["1 / 0", "op.execute('DELETE FROM batches')"])
def test_an_upgrade_that_fails_is_rolled_back_whole(filled, tmp_path, last_step):
    with later_release(tmp_path, last_step), pytest.raises(StoreError, match="rolled back"):
        upkeep.upgrade(filled, tmp_path / "old.db")
    assert filled.database.revision() == schema.REVISION
    assert world.stored_rounds(filled) == set(range(12))
    with later_release(tmp_path):
        assert upkeep.upgrade(filled, tmp_path / "again.db")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("UPDATE blocks SET numbers = substr(numbers, 9) WHERE id = 1", "wrong length"),
        ("DELETE FROM blocks WHERE id = 1", "Batch 1 has 0 of its 9 rows"),
        ("DELETE FROM names WHERE text = 'north'", "series with no name"),
        ("DELETE FROM batches WHERE id = 1", "refers to a row that batches lacks"),
        ("ALTER TABLE jobs DROP COLUMN error", "jobs.error"),
        ("DELETE FROM rounds WHERE number = 3", "recalibrate --full"),
        ("UPDATE issued SET data = x'00'", "cannot be read"),
    ],
)
def test_check_finds_damage(filled, store, damage, expected):
    assert upkeep.check(filled) == []
    with closing(sqlite3.connect(store, isolation_level=None)) as connection:
        connection.execute(damage)
    assert expected in upkeep.check(filled)[0]
    if "rounds" in damage:
        recalibrate(filled, full=True)
        assert upkeep.check(filled) == []


def test_check_fails_on_a_damaged_file(filled, store, prequent):
    with Path(store).open("r+b") as file:
        file.seek(Path(store).stat().st_size // 2)
        file.write(b"\xff" * 40_000)
    assert "restore a backup" in prequent("db", "check", status=1).output.lower()


def test_tokens_from_the_command_line(prequent):
    secret = prequent("tokens", "create", "team", "--model", "arima").stdout.strip()
    assert "already" in prequent("tokens", "create", "team", status=1).output
    listed = prequent("tokens", "list", "--format", "csv").stdout
    assert "team,write,arima" in listed
    assert secret not in listed
    prequent("tokens", "revoke", "team")
    assert "no live token" in prequent("tokens", "revoke", "team", status=1).output


@both
def test_no_copy_of_a_store_revives_a_revoked_token(workspace, new_store, tmp_path, prequent):
    gone, kept = (access.create_token(workspace, name) for name in ("gone", "kept"))
    file = upkeep.backup(workspace, tmp_path / "copy.db")
    access.revoke_token(workspace, "gone")
    prequent("db", "restore", file, "--db", other := new_store())
    assert access.token_for(workspace, kept)
    with Workspace(file) as backup, Workspace(other) as restored:
        assert not any(access.token_for(w, s) for w in (backup, restored) for s in (gone, kept))
        assert "suspended" in prequent("status", "--db", other).stdout
        prequent("tokens", "revoke", "gone", "--db", other)
        assert (
            "no suspended" in prequent("tokens", "resume", "gone", "--db", other, status=1).output
        )
        prequent("tokens", "resume", "--db", other, status=2)
        assert "Resumed: kept." in prequent("tokens", "resume", "--all", "--db", other).output
        assert [bool(access.token_for(restored, s)) for s in (gone, kept)] == [False, True]


def test_a_copy_that_was_made_by_hand_is_restored_with_its_tokens_suspended(workspace, tmp_path):
    secret = access.create_token(workspace, "team")
    with Workspace(tmp_path / "moved.db") as moved:
        upkeep.restore(moved, workspace.database.path or upkeep.backup(workspace, tmp_path))
        assert access.token_for(moved, secret) is None
