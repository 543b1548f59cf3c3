"""The pieces of Vega-Lite that charts share.

Users' names reach a chart only as data or as a scale's domain, never inside an expression.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from prequent.reporting.charts.chart import Spec
from prequent.reporting.charts.palette import OTHER, Colours

_PERIOD = r"^(\d{4})(?:-(\d\d)|Q(\d))$"


def layer(
    mark: str, style: Spec | None = None, *, table: str | None = None, **encoding: Any
) -> Spec:
    data = {"data": {"name": table}} if table else {}
    return {**data, "mark": {"type": mark, **(style or {})}, "encoding": encoding}


def guide(style: Spec, **encoding: Any) -> Spec:
    """One straight line, at fixed values."""
    return {"data": {"values": [{}]}, **layer("rule", style, **encoding)}


def number(field: str, title: str | None = None, **scale: Any) -> Spec:
    axis = {"tickCount": 5}
    return {"field": field, "type": "quantitative", "title": title, "axis": axis, "scale": scale}


def share(field: str, title: str | None = None, **scale: Any) -> Spec:
    return number(field, title, **scale) | {"axis": {"format": "~%", "tickCount": 5}}


def label(field: str, title: str | None = None, **axis: Any) -> Spec:
    """Names along an axis, in the order of the rows."""
    return {"field": field, "type": "nominal", "title": title, "sort": None, "axis": axis}


def keyed(field: str, colours: Mapping[str, str], **legend: Any) -> Spec:
    """Colour by a field, with a legend."""
    scale = {"domain": list(colours), "range": list(colours.values())}
    return {"field": field, "type": "nominal", "scale": scale, "title": None, "legend": legend}


def painted(rows: pl.DataFrame, colours: Colours) -> pl.DataFrame:
    """Adds each model's colour, for `PAINT`."""
    return rows.with_columns(_colour=pl.col("model").replace_strict(colours, default=OTHER))


PAINT: Spec = {"field": "_colour", "type": "nominal", "scale": None}


def tips(*names: str, numbers: Sequence[str] = (), shares: Sequence[str] = ()) -> list[Spec]:
    kinds = [(names, None), (numbers, ",.6~r"), (shares, ".1~%")]
    return [
        {"field": name, "title": name.replace("_", " ")}
        | ({"type": "quantitative", "format": format} if format else {"type": "nominal"})
        for fields, format in kinds
        for name in fields
    ]


def placed(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    """Adds `_at`, a moment's place on the axis, whatever the clock. It is wall time."""
    moment, kind = pl.col(column), rows.schema[column]
    if kind == pl.String:
        year, month, quarter = (moment.str.extract(_PERIOD, n).cast(pl.Int32) for n in (1, 2, 3))
        moment = pl.date(year, month.fill_null(3 * quarter - 2), 1)
    elif isinstance(kind, pl.Datetime):
        moment = moment.dt.replace_time_zone(None)
        rows = rows.with_columns(_at=moment.dt.epoch("ms"))
        return rows.with_columns(pl.col(column).dt.strftime("%Y-%m-%d %H:%M"))
    return rows.with_columns(_at=moment if kind.is_numeric() else moment.dt.epoch("ms"))


def moments(kind: pl.DataType, title: str | None = None) -> Spec:
    """The axis for `placed` moments of that type."""
    ticks = {"tickCount": {"expr": "max(3, ceil(width / 110))"}}
    if kind.is_numeric():
        # A short axis gets ticks at the halves even so, whose labels would round to repeats.
        whole = "datum.value % 1 ? '' : datum.label"
        axis = ticks | {"format": "d", "tickMinStep": 1, "labelExpr": whole}
        return number("_at", title, zero=False, nice=False, padding=8) | {"axis": axis}
    formats = {"year": "%Y", "quarter": "%b %Y", "month": "%b %Y", "week": "%-d %b"}
    formats |= {"date": "%-d %b", "hours": "%H:%M", "minutes": "%H:%M"}
    return {
        **{"field": "_at", "type": "temporal", "title": title},
        **{"scale": {"type": "utc", "padding": 8}, "axis": ticks | {"format": formats}},
    }
