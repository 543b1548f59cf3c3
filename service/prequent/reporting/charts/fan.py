"""The fan chart: the newest composite, with the forecasts and outcomes that led up to it."""

from collections.abc import Mapping

import polars as pl

from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.marks import (
    PAINT,
    keyed,
    layer,
    moments,
    number,
    painted,
    placed,
    tips,
)
from prequent.reporting.charts.palette import ACCENT, INK, MUTED, WARM, Colours

RANGES = ("low_95", "low_50", "median", "high_50", "high_95")
_SLACK = 0.4


def _filled(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {name: rows for name, rows in tables.items() if len(rows)}


def _drawn(layers: list[Spec], tables: Mapping[str, pl.DataFrame]) -> list[Spec]:
    return [each for each in layers if each["data"]["name"] in tables]


def fan(given: Mapping[str, pl.DataFrame], colours: Colours, model: str | None = None) -> Chart:
    """`given` has the composite, and any of track, members, envelope, published and outcomes.

    For a `model`, its own forecast has the composite's place, and the composite is the one member.
    """
    tables = {name: placed(rows, "time") for name, rows in _filled(given).items()}
    x, lone = moments(given["composite"].schema["time"]), given["composite"]["time"].n_unique() == 1
    tables["composite"] = tables["composite"].join(_limits(tables), "series", maintain_order="left")
    if "track" in tables:
        tables["_track"] = _in_spells(tables["track"], tables["composite"])
    if "members" in tables:
        members = tables["members"].drop(set(RANGES) - {"median"})
        tables["members"] = painted(members, colours)
    layers = [
        *_past(x),
        *_members(x, lone=lone, scenarios="scenario" in given["members"].columns),
        *_newest(x, lone=lone),
        *_outcomes(x),
    ]
    legend = {"outcome": INK, "newest forecast": ACCENT}
    legend |= {"earlier forecasts": "#9dbbdd"} if "track" in tables else {}
    legend |= {"envelope": MUTED} if "envelope" in tables else {}
    legend |= {"as published": WARM} if "published" in tables else {}
    subject = "combined forecast" if model is None else f"forecast of {model}"
    marks = "models' own medians" if model is None else "composite's median"
    return Chart(
        f"The {subject}, and outcomes",
        "Half of the outcomes should fall in the darker band, and 95% in the lighter one. Thin "
        f"marks are the {marks}."
        + " The dashed envelope holds every model's 95% interval."
        * ("envelope" in tables),
        {"layer": [*_drawn(layers, tables), _legend(legend)], "height": 340},
        tables,
        follows="series",
    )


def _in_spells(track: pl.DataFrame, composite: pl.DataFrame) -> pl.DataFrame:
    """The past, broken at its long pauses. The newest round's first time joins it to the fan."""
    joint = composite.filter(pl.col("_at") == pl.min("_at").over("series"))
    joined = pl.concat([track, joint], how="diagonal_relaxed").sort("series", "_at")
    gap = pl.col("_at").diff()
    spell = (gap > 3.5 * gap.median()).fill_null(False).cum_sum().over("series")
    return joined.select("series", "_at", *RANGES, _spell=spell)


def _limits(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """Each series' range of values. A wild member may leave the chart, but not flatten it."""

    def ends(*names: str) -> pl.DataFrame:
        values = pl.col("^(low_95|high_95|median|outcome|bound)$")
        sides = {"_low": pl.min_horizontal(values), "_high": pl.max_horizontal(values)}
        rows = pl.concat(tables[name].select("series", **sides) for name in names if name in tables)
        return rows.group_by("series").agg(pl.min("_low"), pl.max("_high"))

    core = ("composite", "track", "outcomes", "published")
    low, high = pl.col("_low"), pl.col("_high")
    floor = pl.max_horizontal("_low_right", low - _SLACK * (high - low))
    ceiling = pl.min_horizontal("_high_right", high + _SLACK * (high - low))
    margin = 0.03 * (ceiling - floor)
    both = ends(*core).join(ends(*core, "members", "envelope"), "series")
    return both.select("series", _floor=floor - margin, _ceiling=ceiling + margin)


def _y(field: str) -> Spec:
    limits = "[data('composite')[0]._floor, data('composite')[0]._ceiling]"
    return number(field, zero=False, nice=False, domainRaw={"expr": limits})


def _bands(table: str, x: Spec, opacity: float, **rest: Spec) -> list[Spec]:
    return [
        layer(
            "area",
            {"color": ACCENT, "opacity": opacity * depth},
            table=table,
            x=x,
            y=_y(f"low_{level}"),
            y2={"field": f"high_{level}"},
            **rest,
        )
        for level, depth in ((95, 1.0), (50, 1.4))
    ]


def _past(x: Spec) -> list[Spec]:
    return _bands("_track", x, 0.13, detail={"field": "_spell"})


def _members(x: Spec, *, lone: bool, scenarios: bool) -> list[Spec]:
    names = ["model", "scenario"] if scenarios else ["model"]
    mark, style = ("circle", {"size": 22}) if lone else ("line", {"strokeWidth": 1})
    edge = {"color": MUTED, "strokeDash": [4, 3], "strokeWidth": 1.2, "clip": True}
    orient = {"orient": "horizontal"} if lone else {}
    return [
        layer(
            mark,
            style | {"opacity": 0.6, "clip": True},
            table="members",
            x=x,
            y=_y("median"),
            color=PAINT,
            detail=[{"field": name} for name in names],
            tooltip=tips(*names, "time", numbers=["median"]),
        ),
        layer(
            "tick" if lone else "line",
            edge | orient,
            table="envelope",
            x=x,
            y=_y("bound"),
            detail={"field": "side"},
        ),
    ]


def _newest(x: Spec, *, lone: bool) -> list[Spec]:
    """A round that answers one time has no width for a band, so it gets bars."""
    bars = [
        layer(
            "rule",
            {"color": ACCENT, "strokeWidth": 10, "opacity": opacity},
            table="composite",
            x=x,
            y=_y(f"low_{level}"),
            y2={"field": f"high_{level}"},
        )
        for level, opacity in ((95, 0.3), (50, 0.5))
    ]
    lines = [
        layer(
            "line",
            {"color": colour, "point": {"color": colour, "size": 30}, "strokeWidth": 2},
            table=table,
            x=x,
            y=_y("median"),
            tooltip=tips("time", numbers=RANGES),
        )
        for table, colour in (("published", WARM), ("composite", ACCENT))
    ]
    return [*(bars if lone else _bands("composite", x, 0.27)), *lines]


def _outcomes(x: Spec) -> list[Spec]:
    dots = {"point": {"color": INK, "size": 16}, "color": INK, "strokeWidth": 1}
    tooltip = tips("time", numbers=["outcome"])
    return [layer("line", dots, table="outcomes", x=x, y=_y("outcome"), tooltip=tooltip)]


def _legend(colours: Mapping[str, str]) -> Spec:
    """A layer that draws nothing but a legend, for layers whose colours are fixed."""
    key = keyed("key", colours, symbolType="square", symbolOpacity=1)
    return {"data": {"values": []}, **layer("point", {"filled": True}, fill=key)}
