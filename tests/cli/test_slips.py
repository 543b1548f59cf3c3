"""A slip at the command line loses nothing, and users' text stays text."""

import sys

import polars as pl
import pytest

from histories import normals
from prequent import Monitor
from prequent.reporting.files import publish
from prequent.reporting.table import Table
from prequent_cli.options import Output


@pytest.mark.both_databases
def test_a_value_that_no_store_can_hold_is_refused(monitor, prequent):
    monitor.set_target("t", method="equal")
    assert "not valid text" in prequent("tokens", "create", "caf\udce9", status=1).output
    assert "Error: " in prequent("ingest", "undo", 10**30, status=1).output


def test_a_table_is_not_written_over_a_store(monitor, prequent, store):
    monitor.ingest_forecasts(normals(("a", 0, 1, 0.0, 1.0)))
    prequent("models", "list", "--format", "csv", "--output", store, status=1)
    assert monitor.check() == []


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert Monitor("~/mine.db").database.path == tmp_path.resolve() / "mine.db"


def test_a_url_may_name_any_driver(tmp_path):
    with Monitor(f"sqlite+aiosqlite:///{tmp_path}/mine.db") as monitor:
        assert monitor.set_target("t", method="equal") is False


def test_a_private_report_stays_private_when_it_is_replaced(tmp_path):
    (path := tmp_path / "report.html").touch(0o600)
    publish(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


@pytest.mark.parametrize("format", ["csv", "json"])
def test_data_cannot_steer_a_terminal(capsys, monkeypatch, format):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    Output(format).show(Table(pl.DataFrame({"reason": ["\x1b[2J\x9b2J"]})))
    shown = capsys.readouterr().out
    assert "2J" in shown
    assert not {"\x1b", "\x9b"} & set(shown)


def test_a_key_cannot_put_a_formula_in_a_header():
    assert Table(pl.DataFrame({"=k()": ["@x"]})).text("csv") == "'=k()\n'@x\n"
