import json
import re
import signal
import socket
import subprocess
import sys
import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx2
import pytest

from ordeals import world
from prequent.errors import PrequentError
from prequent.monitor import intake, listings, status, upkeep
from prequent.scheduler.agenda import Agenda
from prequent.scheduler.config import Backups, Channel, Config, Reports, load
from prequent.scheduler.cron import Schedule
from prequent.store import inputs

QUIET = {"report": Reports("off"), "backup": Backups("off")}


def times(text, start, count, zone="UTC"):
    schedule, moments = Schedule(text, ZoneInfo(zone)), [datetime.fromisoformat(start)]
    for _ in range(count):
        moments.append(schedule.after(moments[-1]))
    return [moment.astimezone(schedule.zone) for moment in moments[1:]]


@pytest.mark.parametrize(
    ("weekdays", "expected"),
    [
        ("0", "Sun"),
        ("7", "Sun"),
        ("1", "Mon"),
        ("1-5", "Mon Tue Wed Thu Fri"),
        ("sun-thu", "Sun Mon Tue Wed Thu"),
        ("*/2", "Sun Tue Thu Sat"),
        ("mon-fri/2", "Mon Wed Fri"),
    ],
)
def test_weekdays_are_those_of_cron(weekdays, expected):
    fired = times(f"0 6 * * {weekdays}", "2025-01-01T00:00Z", 7)
    assert {f"{time:%a}" for time in fired} == set(expected.split())


def test_either_day_field_is_enough_and_shorthands_work():
    assert [t.day for t in times("0 6 1 * mon", "2025-01-25T00:00Z", 3)] == [27, 1, 3]
    assert times("@daily", "2025-01-25T09:00Z", 1) == [datetime(2025, 1, 26, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("30 1 * * *", "2025-11-02T00:00-04:00", ["02 01:30 EDT", "03 01:30 EST"]),
        ("30 1 * * *", "2025-11-02T01:10-05:00", ["03 01:30 EST", "04 01:30 EST"]),
        ("30 2 * * *", "2025-03-09T00:00-05:00", ["09 03:00 EDT", "10 02:30 EDT"]),
        ("0 6 * * *", "2025-03-08T00:00-05:00", ["08 06:00 EST", "09 06:00 EDT"]),
    ],
)
def test_a_daily_job_fires_once_a_day_when_the_clocks_change(text, start, expected):
    assert [f"{t:%d %H:%M %Z}" for t in times(text, start, 2, "America/New_York")] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[report]\nschedul = '@daily'", "there is no key report.schedul. Did you mean schedule?"),
        ("[http]\nport = 'high'", "http.port is 'high'. Expected int."),
        ("[backup]\nkeep = 0", "backup.keep is 0. Expected int >= 1."),
        ("[backup]\nschedule = '0 6 30 2 *'", "backup.schedule: '0 6 30 2 *' is not a time that"),
        ("[report]\nschedule = '0 0 6 * * *'", "does not have five fields"),
        ("timezone = 'Mars'", "timezone is 'Mars'"),
        ("[[watch]]\nfolder = 'in'", "watch[0].kind is missing"),
        ("[[watch]]\nfolder = 'in'\nkind = 'x'", "Choose from: forecasts, hub, outcomes"),
        ("[[watch]]\nfolder = 'in'\nkind = 'hub'\noptions = {modle = 'a'}", "no option 'modle'"),
        ("[[notify]]\nurl_env = 'http://localhost/s3cret'", "name of an environment variable"),
        ("port 80", "this is not TOML"),
    ],
)
def test_a_wrong_key_is_named(tmp_path, text, expected):
    (file := tmp_path / "prequent.toml").write_text(text)
    with pytest.raises(PrequentError, match=re.escape(expected)) as caught:
        load(file)
    assert "s3cret" not in str(caught.value)


def test_init_writes_the_defaults_with_examples_that_work(prequent, tmp_path):
    file = tmp_path / "prequent.toml"
    prequent("init", file)
    assert load(file) == Config()
    assert "exists already" in prequent("init", file, status=1).output
    file.write_text(re.sub(r"(?m)^# (\[\[|\w+ = )", r"\1", file.read_text()))
    assert tomllib.loads(file.read_text()).keys() >= {"watch", "notify"}
    assert load(file).watch[0].options["rename"] == {"time": "week"}


@pytest.mark.both_databases
def test_a_failed_job_shows_is_told_once_and_is_retried(filled, clock, hook, tmp_path):
    config = Config(report=Reports("off"), notify=(Channel("HOOK", ("failure",)),))
    agenda = Agenda(filled, config, tmp_path)
    agenda.begin()
    (tmp_path / "backups").write_text("in the way")
    clock.pass_(days=1)
    assert status.health(filled) == "overdue"
    assert agenda.run_due() == ["backup"]
    assert agenda.run_due() == []
    clock.pass_(minutes=1)
    assert agenda.run_due() == ["backup"]
    first = status.status(filled).frame.row(0, named=True)
    assert (first["name"], first["state"], status.health(filled)) == (
        "backup",
        "failing",
        "failing",
    )
    assert "in 2 tries" in first["detail"]

    (tmp_path / "backups").unlink()
    clock.pass_(minutes=2)
    assert (agenda.run_due(), agenda.notify(), status.health(filled)) == ([], True, "ok")
    assert [each["title"] for each in hook.received] == ["Failed: backup"]
    assert len(list(tmp_path.glob("backups/*"))) == 1


def test_a_second_service_does_not_repeat_a_job_and_a_restart_does_not_skip_one(
    filled, clock, tmp_path
):
    config = Config(report=Reports("off"))
    Agenda(filled, config, tmp_path).begin()
    clock.pass_(days=9)
    for _ in range(2):
        agenda = Agenda(filled, config, tmp_path)
        agenda.begin()
        assert agenda.run_due() == []
        clock.pass_(minutes=10)
    assert len(list(tmp_path.glob("backups/*"))) == 1


def test_reports_are_dated_and_only_the_services_own_are_pruned(filled, clock, tmp_path):
    config = Config(timezone="Pacific/Auckland", report=Reports(keep=1), backup=Backups("off"))
    (folder := tmp_path / "reports").mkdir()
    (folder / "report-2020-01-01.html").write_text("someone's own")
    agenda = Agenda(filled, config, tmp_path)
    agenda.begin()
    for _ in range(2):
        assert agenda.run_due() == []
        clock.pass_(days=1)
    names = sorted(path.name for path in folder.iterdir())
    assert names == ["latest.html", "report-2020-01-01.html", "report-2025-01-14.html"]
    assert "brash" in (folder / "latest.html").read_text()


def test_a_backup_that_was_made_by_hand_is_never_pruned(filled, clock, tmp_path):
    own = upkeep.backup(filled, tmp_path / "backups")
    agenda = Agenda(filled, Config(report=Reports("off"), backup=Backups(keep=1)), tmp_path)
    agenda.begin()
    for _ in range(2):
        clock.pass_(days=1)
        assert agenda.run_due() == []
    names = sorted(path.name for path in own.parent.iterdir())
    assert names == [own.name, "prequent-2025-01-14T120000Z-scheduled.db"]


def test_a_job_is_overdue_only_if_a_service_has_undertaken_it(filled, clock, prequent, tmp_path):
    (file := tmp_path / "prequent.toml").write_text("report.schedule = 'off'")
    Agenda(filled, load(file), tmp_path).begin()
    clock.time = datetime.now(UTC) + timedelta(days=2)
    assert status.health(filled) == "overdue"
    prequent("run", "--config", file)
    assert status.health(filled) == "ok"


def test_a_stop_abandons_a_run_which_is_still_due_and_not_failed(filled, tmp_path):
    world.take(filled, tmp_path, [12])
    agenda = Agenda(filled, Config(**QUIET), tmp_path)
    (duty,) = agenda.duties
    agenda.duties = [replace(duty, work=lambda: agenda.stop.set() or duty.work())]
    agenda.begin()
    assert agenda.run_due() == []
    assert (len(listings.runs(filled).frame), status.health(filled)) == (1, "ok")
    Agenda(filled, Config(**QUIET), tmp_path).run_due()
    assert len(listings.runs(filled).frame) == 2


def test_run_fails_for_a_missing_store_or_a_failed_job(prequent, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "There is no store" in prequent("run", status=1).output
    Path("prequent.toml").write_text("[[watch]]\nfolder = 'in'\nkind = 'forecasts'")
    assert "There is no folder" in prequent("run", status=1).output
    assert "failing" in prequent("status").stdout
    Path("in").mkdir()
    prequent("run")
    assert "All is well" in prequent("status").stderr


def test_run_takes_the_files_of_a_fresh_checkout(prequent, workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    watch = "[[watch]]\nfolder = 'forecasts'\nkind = 'forecasts'\nsettle_seconds = 1"
    Path("prequent.toml").write_text(f"report.schedule = 'off'\n{watch}")
    workspace.database.create()
    world.land(tmp_path, 0)
    prequent("run")
    assert world.stored_rounds(workspace) == {0}


def test_a_port_in_use_is_refused_before_a_store_is_made(prequent, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert (
            "Cannot listen" in prequent("serve", "--port", taken.getsockname()[1], status=1).output
        )
    assert not Path(store).exists()


def test_serve_works_at_start_logs_json_and_stops_on_sigterm(filled, store, tmp_path):
    world.take(filled, tmp_path, [12])
    words = ["serve", "--db", store, "--port", "0", "--log-format", "json"]
    command = [sys.executable, "-c", "from prequent_cli.main import main; main()", *words]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not ("Serving" in said and "report: Wrote" in said):
                entry = json.loads(process.stderr.readline())
                assert entry["level"] == "info", entry
                said += entry["message"] + "\n"
            assert httpx2.get(re.search(r"http://\S+", said)[0] + "/healthz").status_code == 200
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
        assert json.loads(process.stderr.readlines()[-1])["message"] == "Stopped."
    assert re.search(r"backup \(0 3 \* \* \* in UTC\): \w+ [\d-]+ 03:00 UTC, then", said)
    assert "replayed 1 of 13" in said
    assert (tmp_path / "reports" / "latest.html").exists()


def test_a_fault_in_one_target_does_not_hold_up_the_next(workspace, tmp_path, monkeypatch):
    for target in ("a", "b"):
        (file := tmp_path / f"{target}.csv").write_text(world.forecast_table(0, target=target))
        intake.ingest_forecasts(workspace, file)
    usual = inputs.stock
    monkeypatch.setattr(
        inputs, "stock", lambda *given: 1 / 0 if given[2].name == "a" else usual(*given)
    )
    agenda = Agenda(workspace, Config(**QUIET), tmp_path)
    assert agenda.run_due() == ["recalibrate"]
    states = dict(status.status(workspace).frame.select("name", "state").rows())
    assert [states[name] for name in ("recalibrate", "a", "b")] == ["failing", "stale", "ok"]
