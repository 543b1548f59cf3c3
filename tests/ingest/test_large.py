import polars as pl
import pytest

from prequent.ingest import large

LEVELS = [0.1, 0.5, 0.9]


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(large, "TEXT_BYTES", 1500)
    monkeypatch.setattr(large, "CELLS", 300)
    monkeypatch.setattr(large, "PARQUET_BYTES", 0)


def scattered():
    """Each forecast's rows are far apart, and each name takes two lines."""
    rows = [
        ("m", "t", f"s\n{series}", origin, origin + 1, level, series + level)
        for level in LEVELS
        for series in range(8)
        for origin in range(5)
    ]
    columns = ["model", "target", "series", "origin", "time", "quantile", "value"]
    return pl.DataFrame(rows, columns, orient="row")


@pytest.mark.parametrize("save", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet])
def test_a_large_file_reads_as_a_small_one_does(forecasts, tmp_path, save):
    save(scattered(), tmp_path / "large")
    whole, dealt = forecasts(scattered()), forecasts(tmp_path / "large")
    assert len(dealt.delivery.forecasts) > 1
    fields = ("series", "origin", "labels", "numbers")
    assert dealt.pick(*fields) == whole.pick(*fields)


def test_a_fault_near_the_end_refuses_all_of_a_large_file(forecasts):
    result = forecasts(scattered().write_csv() + "m,t,s,9,10,0.5,oops\n")
    assert (result.problem.line, result.problem.value) == (242, "oops")
    assert not result.delivery.targets


def test_the_parts_of_a_large_file_cannot_differ_in_the_order_of_dates(outcomes, monkeypatch):
    monkeypatch.setattr(large, "TEXT_BYTES", 4)
    result = outcomes("time,value\n25/01/2024,1\n01/26/2024,2\n")
    assert "whether the day or the month" in result.problem.rule


def test_the_parts_of_a_large_file_cannot_differ_in_their_decimal_mark(outcomes, monkeypatch):
    monkeypatch.setattr(large, "TEXT_BYTES", 4)
    result = outcomes("time;as_of;value\n1;1;1,5\n1;2;1.234\n2;2;1.5\n2;3;1.234\n")
    assert "decimal mark or a thousands" in result.problem.rule
