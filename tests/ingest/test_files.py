"""Files as people save them give the same records as the clean file."""

import gzip
import io
import sys
from datetime import date
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter

from prequent.errors import UsageError
from prequent.ingest import chunks, limits, session
from prequent.ingest.delivery import Context, read_forecasts

CLEAN = """\
model,target,series,origin,time,mean,sd
a,sales,01,2024-01-06,2024-01-13,1234.5,0.25
a,sales,Zürich,2024-01-06,2024-01-20,-7,1.125
"""
FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
FIELDS = ("model", "target", "series", "origin", "time", "numbers")
EXPECTED = [
    ("a", "sales", "01", "2024-01-06", "2024-01-13", [1234.5, 0.25]),
    ("a", "sales", "Zürich", "2024-01-06", "2024-01-20", [-7, 1.125]),
]


def saved(method):
    buffer = io.BytesIO()
    getattr(FRAME, method)(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


HEADER, BODY = CLEAN.split("\n", 1)
SHEET = [FRAME.columns, *FRAME.rows()]
VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "accounts": CLEAN.replace("-7", "(7)"),
    "header case": f"{HEADER.upper().replace(',', ' , ')}\n{BODY}",
    "padding": CLEAN.replace(",", ", "),
    "title": f"Weekly sales, by region\n\nExported today\n{CLEAN}",
    "padded title": f"Weekly sales,,,,,,\n,,,,,,\n{CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "trailing separator": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "no last newline": CLEAN.rstrip(),
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "decomposed": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": saved("write_parquet"),
    "arrow": saved("write_ipc"),
    "arrow stream": saved("write_ipc_stream"),
    "json lines": saved("write_ndjson"),
    "json": saved("write_json"),
    "excel": workbook(sales=SHEET),
    "excel with a title": workbook(notes=[["Read me"]], sales=[[], ["Sales"], [], *SHEET]),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_reads_like_the_clean_file(forecasts, name):
    assert forecasts(VARIANTS[name]).pick(*FIELDS) == EXPECTED


@pytest.mark.parametrize(
    ("last", "numbers"), [('"point":0.5', [[0.5]]), ('"point":1,"mean":2,"sd":3', [[2, 3], [1]])]
)
def test_a_late_json_line_may_differ_from_the_first(one_task, last, numbers):
    lines = [f'{{"series":{n},"point":1}}' for n in range(300)] + [f'{{"series":"z",{last}}}']
    assert one_task("\n".join(lines)).pick("numbers")[300:] == numbers


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    (part,) = read_forecasts(["-"], {}, Context()).forecasts
    assert part.numbers.tolist() == [row[-1] for row in EXPECTED]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_has_to_be_named(forecasts, encoding):
    assert "--encoding" in forecasts(CLEAN.encode(encoding)).problem.remedy
    assert forecasts(CLEAN.encode(encoding), encoding=encoding).pick(*FIELDS) == EXPECTED


def test_one_of_several_sheets_has_to_be_named(forecasts):
    book = workbook(old=[["a", "b"], [1, 2]], new=SHEET)
    assert "--sheet" in forecasts(book).problem.remedy
    assert forecasts(book, sheet="new").pick(*FIELDS) == EXPECTED


def test_a_spreadsheet_keeps_whole_keys_and_every_digit(outcomes):
    book = workbook(s=[["series", "time", "value"], [7, date(2024, 1, 6), 1.23456789012e-7]])
    assert outcomes(book).pick("series", "value") == [("7", 1.23456789012e-7)]


@pytest.mark.parametrize(
    ("cell", "point", "comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]
)
def test_an_unsettled_mark_asks_for_the_option(outcomes, cell, point, comma):
    table = f"time;value\n1;{cell}\n"
    assert "--decimal" in outcomes(table).problem.remedy
    assert outcomes(table, decimal=".").pick("value") == [point]
    assert outcomes(table, decimal=",").pick("value") == [comma]
    assert outcomes(table + "2;0.5", table + "2;0,5").pick("value") == [point, 0.5, comma, 0.5]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("Title\n\nseries,point\na,1\n\nb,x\n", 6),
        ('series,point\n"two\nlines",1\nb,x\n', 4),
        ('{"series":"a","point":1}\n\n{"series":"b","point":"x"}\n', 3),
        (workbook(s=[[], ["Title"], ["series", "point"], [], ["a", 1], ["b", "x"]]), 6),
        (workbook(s=[["series", "point"], *([n, n] for n in range(2000)), ["b", "x"]]), 2002),
    ],
    ids=["title", "line break", "json", "excel", "long excel"],
)
def test_lines_are_those_of_the_file(one_task, content, line):
    problem = one_task(content).problem
    assert (problem.line, problem.value) == (line, "x")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\n \n", "empty"),
        (b"series,point\n", "no rows"),
        (b"series,point\na,1\nb,1,5\nc,2\n", "more cells"),
        (b'series,point\na,1\n"b,2\nc,3\n', "quotation mark"),
        (b"point,Point\n1,2\n", "two columns"),
        (b"series,point\n\x1b[0m,1\n", "control characters"),
        (b'{"point": 1}\n{"point"', "cannot be read"),
        (b'{"point": {"a": 1}}\n', "not a finite number"),
        (VARIANTS["gzip"][:-12], "cannot be read"),
        (VARIANTS["parquet"][:-12], "cannot be read"),
        (VARIANTS["arrow"][:-12], "cannot be read"),
        (VARIANTS["excel"][:200], "cannot be read"),
        (Path("no such file.csv"), "does not exist"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_a_problem(one_task, content, words):
    assert words in one_task(content).problem.rule


@pytest.mark.parametrize(
    ("limit", "size", "variant", "words"),
    [
        ("FILE_BYTES", 10, "clean", "over the limit"),
        ("LINE_BYTES", 42, "clean", "line is over"),
        ("COLUMNS", 3, "clean", "7 columns"),
        ("CELLS", 3, "parquet", "cells"),
        ("unpacked_bytes", lambda _: 10, "gzip", "unpacks to more"),
        ("unpacked_bytes", lambda _: 10, "excel", "unpacks to more"),
    ],
)
def test_limits(forecasts, monkeypatch, limit, size, variant, words):
    monkeypatch.setattr(limits, limit, size)
    assert words in forecasts(VARIANTS[variant]).problem.rule


@pytest.mark.parametrize("chunk", [100, chunks.CHUNK_BYTES])
def test_bad_files_do_not_stop_the_others(one_task, write, tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(session, "CHUNK_BYTES", chunk)
    bad = {7: "x,oops", 20: 'x,"1', 31: ""}
    for number in range(40):
        write(f"series,point\n{bad.get(number, f's{number},{number}')}\n", f"in/{number:02}.csv")
    write("not a table", "in/README.md")
    steps = []
    result = one_task(tmp_path / "in", context=Context(progress=lambda *step: steps.append(step)))
    assert [Path(problem.source).name for problem in result.problems] == [
        "07.csv",
        "20.csv",
        "31.csv",
    ]
    assert [(row["source"], row["line"], *row["numbers"]) for row in result.forecasts] == [
        (number, 2, number) for number in range(40) if number not in bad
    ]
    assert steps[-1] == (40, 40)


def test_a_refused_file_does_not_shape_a_new_target(outcomes):
    result = outcomes("time,value\n2024-01-06 10:30,x", "time,value\n2024-01-06,1")
    assert len(result.problems) == 1
    assert result.target.clock.kind == "date"


def test_the_digest_follows_content_and_options_but_not_the_name(forecasts):
    def digest(content, **options):
        return forecasts(content, **options).delivery.sources[0].digest

    known = digest(CLEAN)
    assert known == digest(CLEAN, model=None) != digest(CLEAN, model="b")
    assert known != digest(CLEAN + "\n")
    assert digest(FRAME) == digest(FRAME.clone()) != digest(FRAME.head(1))
    again = forecasts(CLEAN, context=Context(is_stored=lambda _, digest: digest == known))
    assert again.delivery.sources[0].already_stored
    assert not again.forecasts


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "nixtla"},
        {"timezone": "Mars/Olympus"},
        {"encoding": "klingon"},
        {"lead": "soon"},
        {"lead": "1d", "origin": "2024-01-06"},
        {"interval_width": 80},
        {"keys": "series"},
        {"modle": "a"},
    ],
    ids=lambda options: "+".join(options),
)
def test_a_wrong_option_raises(forecasts, options):
    with pytest.raises(UsageError):
        forecasts(CLEAN, **options)
