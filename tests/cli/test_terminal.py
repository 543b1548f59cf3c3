import sys

import polars as pl
import pytest

from prequent_cli.terminal import print_table


def test_a_wide_table_fits_a_narrow_terminal_and_keeps_its_numbers_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    figures = {f"share_of_part_{n}": [1234.0, -0.0001234] for n in range(9)}
    print_table(pl.DataFrame({"time": ["2024-01-06", "2024-01-13"], **figures}))
    shown = capsys.readouterr()
    lines = shown.out.splitlines()
    assert max(len(line) for line in lines if "\x1b" not in line) <= 80
    rows = [line.split() for line in lines if line.startswith("2024-01-13")]
    assert rows == [["2024-01-13", *["-0.0001234"] * count] for count in (5, 4)]
    assert not shown.err


def test_a_column_that_cannot_fit_beside_its_names_is_named(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "15")
    print_table(pl.DataFrame({"time": ["2024-01-06", "2024-01-13"], "mean": [1.0, -0.0001234]}))
    assert "No room for mean" in capsys.readouterr().err


@pytest.mark.parametrize(("columns", "shown"), [(None, 5), ("80", 5), ("200", 9)])
def test_a_piped_table_has_80_columns_unless_told_otherwise(capfd, monkeypatch, columns, shown):
    monkeypatch.delenv("COLUMNS", raising=False)
    if columns:
        monkeypatch.setenv("COLUMNS", columns)
    figures = {f"share_of_part_{n}": [-0.0001234] for n in range(9)}
    print_table(pl.DataFrame({"time": ["2024-01-06"], **figures}))
    out = capfd.readouterr().out
    assert max(map(len, out.splitlines())) <= int(columns or 80)
    assert max(line.count("-0.0001234") for line in out.splitlines()) == shown
    assert out.count("-0.0001234") == 9
