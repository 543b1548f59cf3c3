"""Any input gives a right result or a refusal. PREQUENT_FUZZ=2000 tries that many new examples."""

import csv
import io
import json
import os
import tempfile
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import reduce
from operator import getitem
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prequent.engine.clock import Clock, Span
from prequent.errors import PrequentError
from prequent.ingest.delivery import Context, read_forecasts, read_hub, read_outcomes
from prequent.ingest.inputs import Input
from prequent.ingest.moments import parse_period

EXAMPLES = int(os.environ.get("PREQUENT_FUZZ", "0"))
fuzz = settings(max_examples=EXAMPLES or 10, derandomize=not EXAMPLES)

ODD_CELLS = [
    *("", " ", "NA", "nan", "inf", "-inf", "1e999", "true", "NULL", "Total", "0", "1", "-1", "0.5"),
    *("50", "1,5", "1.000", "5%", "(3)", "[0,5)", "1 2", "0.5 0.5", "99999999999999999999", '"'),
    *(
        "2024-01-06",
        "2024-01-13",
        "2024-02-30",
        "01/02/24",
        "2024-01",
        "2024Q1",
        "45304",
        "0001-01-01",
    ),
    *("2024-01-06T00:00", "2024-01-06 23:59:59.999999+14:00", "9998-12-31", "a", "é", "\u0663"),
    *(
        "quantile",
        "sample",
        "pmf",
        "cdf",
        "mean",
        "point",
        "normal",
        "t",
        "mixnorm",
        "1 wk ahead x",
    ),
]
cells = st.sampled_from(ODD_CELLS) | st.text(max_size=4)

TABLES = [
    "model,target,origin,time,horizon,mean,sd,outcome\nm,t,2024-01-06,2024-01-13,1,1,2,3",
    "model,target,origin,time,quantile,value,issued_at\nm,t,1,2,0.5,1,1",
    "model,target,origin,time,lower,upper,probability\nm,t,2024-01,2024-02,0,1,1",
    "model,target,origin,category,probability,retracted\nm,t,2024Q1,a,1,false",
    "model,target,origin,family,means,sds,weights\nm,t,1,mixnorm,1 2,1 1,0.5 0.5",
    "model_id,target,origin_date,target_date,location,output_type,output_type_id,value\n"
    "m,t,2024-01-06,2024-01-13,x,cdf,3,0.5",
    "model,forecast_date,target,target_end_date,type,quantile,value\n"
    "m,2024-01-06,1 wk ahead x,2024-01-13,quantile,0.5,1",
    "unique_id,ds,cutoff,y,A,A-lo-80,A-hi-80\na,2024-01-13,2024-01-06,1,1,0,2",
    "ds,cutoff,yhat,yhat_lower,yhat_upper\n2024-01-13,2024-01-06,1,0,2",
    "item_id,timestamp,cutoff,mean,0.1,0.9\na,2024-01-13,2024-01-06,1,0,2",
    "time,origin,x_s0,x_s1\n2024-01-06T02:00,2024-01-06T01:00,1,2",
    "target,series,time,as_of,value,lower,upper,withdrawn\nt,a,2024-01-06,2024-01-07,1,,,",
    "target,location,date,output_type,output_type_id,oracle_value\nt,x,2024-01-06,pmf,a,1",
    "target,product,2024-01,2024-02\nt,a,1,2",
]
HEADERS = sorted({name for table in TABLES for name in table.split("\n")[0].split(",")})
OPTIONS = [
    *({}, {}, {}, {"step": "1w"}, {"lead": "1"}, {"lead": "day-ahead"}, {"form": "event"}),
    *({"clock": "month"}, {"timezone": "Asia/Tehran"}, {"number_repeats": True}, {"decimal": ","}),
    *({"layout": "wide"}, {"missing": ["NA", "1"]}, {"keys": ["target_end_date"]}, {"model": "m"}),
]


def read(data, reader=read_outcomes, **options):
    return reader([Input("fuzzed", data)], options, Context())


def written(rows, separator=",", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **dialect).writerows(rows)
    return text.getvalue().encode()


def assert_sound(delivery):
    """Each source is refused with a reason, or its forecasts obey the rules of their form."""
    from prequent.core.forms import FORMS

    assert all(each.rule and each.remedy for s in delivery.sources for each in s.problems)
    for part in delivery.forecasts:
        assert not part.keys["origin"].has_nulls()
        faults = FORMS[part.form](part.numbers, part.labels).faults() if part.form in FORMS else ()
        assert not any(fault.cells.any() for fault in faults)
    for target in delivery.targets.values():
        assert target.settings


@fuzz
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%y", "%a, %B %d, %Y"]
    ),
    st.sampled_from(["", " %H:%M:%S", "T%H:%M:%S.%f", " %I:%M:%S %p", "T%H:%M:%S%z"]),
    st.integers(-48, 56),
)
def test_a_written_moment_is_read_back(moment, day, time, quarter_hours):
    moment = moment if "%f" in time else moment.replace(microsecond=0)
    zone = timezone(timedelta(minutes=15 * quarter_hours)) if "%z" in time else UTC
    moment = moment.replace(tzinfo=zone)
    data = written([["time", "value"], [moment.strftime(day + time), 1]])
    order = "mdy" if day.startswith("%m") else "dmy"
    delivery = read(data, target="t", date_order=order, clock="timestamp" if time else "date")
    shown = delivery.targets["t"].clock.show(delivery.outcomes[0].rows["time"]).item()
    assert shown == (moment if time else moment.date())


@fuzz
@given(
    st.decimals(-(10**9), 10**9, places=4),
    st.integers(0, 4),
    st.sampled_from([(".", ""), (".", ","), (".", " "), (",", ""), (",", "."), (",", "\u00a0")]),
    st.sampled_from(["-{}", "({})", "{}-", "\u2212{}"]),
    st.booleans(),
)
def test_a_written_number_is_read_back_or_refused(number, places, marks, negative, told):
    number = number.quantize(Decimal(10) ** -places)
    text = f"{abs(number):,f}".translate({ord("."): marks[0], ord(","): marks[1]})
    text = negative.format(text) if number < 0 else text
    data = written([["time", "value"], [1, text]], ";" if marks[0] == "," else ",")
    delivery = read(data, target="t", decimal=marks[0] if told else None)
    if problems := delivery.sources[0].problems:
        assert not told
        assert "--decimal" in problems[0].remedy
    else:
        assert delivery.outcomes[0].rows["value"].item() == float(number)


@fuzz
@given(
    st.lists(st.text('ab ,;|"\n\té', min_size=1, max_size=5), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([b"", b"\xef\xbb\xbf", b"Sales report\r\n\r\n"]),
    st.permutations(range(3)),
)
def test_delimited_text_is_read_back_unless_its_separator_is_in_doubt(
    names, separator, quoting, above, order
):
    rows = [[" Series", "TIME", "value "], *([name, n, n] for n, name in enumerate(names))]
    data = above + written([[row[n] for n in order] for row in rows], separator, quoting=quoting)
    delivery = read(data, target="t")
    if delivery.sources[0].problems:
        assert set(",;\t|").intersection("".join(names)) - {separator}
        return
    (part,) = delivery.outcomes
    expected = [(name.strip(), n) for n, name in enumerate(names)]
    assert part.rows.sort("value").select("series", "value").rows() == expected


@fuzz
@given(st.from_regex(r"[-+ ]?\d{0,10} ?(s|min|h|d|w|mo|q|y|us|x|)", fullmatch=True) | cells)
def test_a_length_of_time_is_applied_or_refused(text):
    data = b"time,horizon,point\n2024-01-31T10:00,1,1"
    try:
        span = Span.parse(text)
        assert Span.parse(str(span)).size == span.size
        for option in ("lead", "step"):
            delivery = read(data, read_forecasts, model="m", target="t", **{option: text})
            assert_sound(delivery)
            for part in delivery.forecasts:
                assert Clock("timestamp").text(part.keys["origin"].item()) <= "2024-01-31 10:01"
    except PrequentError:
        return


@fuzz
@given(
    cells | st.text("0123456789-/: .tqz+", max_size=20),
    st.sampled_from(["date", "timestamp", "month", "integer"]),
)
def test_a_moment_in_an_option_is_a_period_or_refused(text, kind):
    try:
        first, last = parse_period(text, Clock(kind, "America/Havana"))
    except PrequentError:
        return
    assert first <= last


@pytest.mark.parametrize("table", [TABLES[:5], TABLES[5:11], TABLES[11:]])
@fuzz
@given(data=st.data())
def test_a_spoilt_table_is_read_or_refused(table, data):
    header, row = (line.split(",") for line in data.draw(st.sampled_from(table)).split("\n"))
    rows = [header, row, *([*row] for _ in range(data.draw(st.integers(0, 2))))]
    for _ in range(data.draw(st.integers(1, 3))):
        spoilt = data.draw(st.sampled_from(rows))
        choice = st.sampled_from(HEADERS) | cells if spoilt is header else cells
        spoilt[data.draw(st.integers(0, len(header) - 1))] = data.draw(choice)
    content = written(rows)
    if data.draw(st.booleans()) and len(set(header)) == len(header) and all(header):
        columns = pl.DataFrame(rows[1:], dict.fromkeys(header, pl.String), orient="row")
        numeric = (column.cast(pl.Float64, strict=False) for column in columns)
        content = columns.with_columns(each for each in numeric if not each.has_nulls())
    reader = read_outcomes if table[0] == TABLES[11] else read_forecasts
    try:
        assert_sound(read(content, reader, **data.draw(st.sampled_from(OPTIONS))))
    except PrequentError:
        return


@fuzz
@given(
    st.sampled_from(
        [b"", b"time,value\n", b"PAR1", b"ARROW1", b"\x1f\x8b", b"PK\x03\x04", b'{"', b"["]
    ),
    st.binary(max_size=30) | st.text('1,;"\r\n {}[]:a', max_size=30).map(str.encode),
)
def test_any_bytes_are_read_or_refused(start, rest):
    delivery = read(start + rest, target="t")
    assert delivery.sources[0].problems or delivery.outcomes or delivery.notes


def places_in(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places_in(value[key], (*path, key))


@fuzz
@given(st.data())
def test_a_spoilt_hub_configuration_is_read_or_refused(data):
    about = {"target_id": "t", "target_type": "ordinal", "time_unit": "week"}
    task = {
        "task_ids": {"location": {"required": None, "optional": ["x"]}},
        "output_type": {
            "quantile": {"value": {"minimum": 0, "maximum": 9}},
            "pmf": {"output_type_id": {"required": ["a"]}},
        },
        "target_metadata": [about | {"target_keys": {"target": "t"}}],
    }
    round_ = {"round_id_from_variable": data.draw(st.booleans()), "round_id": "origin_date"}
    round_ |= {"submissions_due": {"end": "2024-01-06"}, "model_tasks": [task]}
    files = {"tasks": {"rounds": [round_]}, "admin": {"model_output_dir": "model-output"}}
    files["target-data"] = {"date_col": "date"}
    *path, key = data.draw(st.sampled_from(list(places_in(files))[1:]))
    odd = st.sampled_from([None, True, 10, -1e999, "", "\0", "value", [], [1], [[]], {}, {"a": 1}])
    reduce(getitem, path, files)[key] = data.draw(odd | cells)
    contents = {f"hub-config/{name}.json": json.dumps(value) for name, value in files.items()}
    contents["model-output/a-b/origin_date-a-b.csv"] = (
        "origin_date,target,horizon,location,output_type,output_type_id,value\n"
        "2024-01-06,t,1,x,pmf,a,1\n"
    )
    contents["target-data/time-series.csv"] = "date,target,location,observation\n2024-01-13,t,x,a\n"
    with tempfile.TemporaryDirectory() as folder:
        for name, text in contents.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        assert_sound(read_hub(folder, {}, Context()))
