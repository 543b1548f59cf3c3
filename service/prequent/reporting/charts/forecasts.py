"""Charts of a round's forecasts, a series at a time."""

from collections.abc import Mapping

import polars as pl

from prequent.engine.results import AUDIT_PARTS
from prequent.engine.settings import COMPOSITE
from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.marks import (
    PAINT,
    keyed,
    label,
    layer,
    moments,
    number,
    painted,
    placed,
    share,
    tips,
)
from prequent.reporting.charts.palette import ACCENT, HUES, INK, MUTED, OTHER, WARM, Colours

_RANGES = ("low_95", "low_50", "median", "high_50", "high_95")
_PARTS = dict(
    zip(
        (*AUDIT_PARTS, "adjustment"),
        ("between scenarios", "between models", "within models", "adjustment"),
        strict=True,
    )
)


def _filled(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    return {name: rows for name, rows in tables.items() if len(rows)}


def _drawn(layers: list[Spec], tables: Mapping[str, pl.DataFrame]) -> list[Spec]:
    return [each for each in layers if each["data"]["name"] in tables]


def fan(given: Mapping[str, pl.DataFrame], colours: Colours) -> Chart:
    """`given` has the composite, and any of track, members, envelope, published and outcomes."""
    tables = {name: placed(rows, "time") for name, rows in _filled(given).items()}
    x, lone = moments(given["composite"].schema["time"]), given["composite"]["time"].n_unique() == 1
    if "track" in tables:
        gap = pl.col("_at").diff()
        spell = (gap > 3.5 * gap.median()).fill_null(False).cum_sum().over("series")
        tables["track"] = tables["track"].with_columns(_spell=spell)
    if "members" in tables:
        members = tables["members"].drop(set(_RANGES) - {"median"})
        tables["members"] = painted(members, colours)
    layers = [
        *_past(x),
        *_members(x, lone=lone, scenarios="scenario" in given["members"].columns),
        *_newest(x, lone=lone),
        *_outcomes(x),
    ]
    legend = {"outcome": INK, "newest forecast": ACCENT}
    legend |= {"earlier forecasts": "#9dbbdd"} if "track" in tables else {}
    legend |= {"envelope of members": MUTED} if "envelope" in tables else {}
    legend |= {"as published": WARM} if "published" in tables else {}
    return Chart(
        "Forecast and outcomes",
        "Half of the outcomes should fall in the darker band, and 95% in the lighter one. Thin "
        "marks are the models' own medians.",
        {"layer": [*_drawn(layers, tables), _legend(legend)], "height": 340},
        tables,
        follows="series",
    )


def _y(field: str) -> Spec:
    return number(field, zero=False)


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
    return _bands("track", x, 0.13, detail={"field": "_spell"})


def _members(x: Spec, *, lone: bool, scenarios: bool) -> list[Spec]:
    names = ["model", "scenario"] if scenarios else ["model"]
    mark, style = ("circle", {"size": 22}) if lone else ("line", {"strokeWidth": 1})
    edge = {"color": MUTED, "strokeDash": [4, 3], "strokeWidth": 1.2}
    return [
        layer(
            mark,
            style | {"opacity": 0.6},
            table="members",
            x=x,
            y=_y("median"),
            color=PAINT,
            detail=[{"field": name} for name in names],
            tooltip=tips(*names, "time", numbers=["median"]),
        ),
        *(
            layer("tick" if lone else "line", edge, table="envelope", x=x, y=_y(side))
            for side in ("lower", "upper")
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
            tooltip=tips("time", numbers=_RANGES),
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


def spread(composite: pl.DataFrame, members: pl.DataFrame, colours: Colours) -> Chart:
    """Each model's intervals for the furthest task of each series."""
    name = pl.concat_str(pl.col("^(model|scenario)$"), separator=", ", ignore_nulls=True)
    both = [composite.with_columns(model=pl.lit(COMPOSITE)), members.sort("median")]
    rows = pl.concat(both, how="diagonal_relaxed").with_columns(_name=name)
    rows = rows.filter(pl.col("time").eq_missing(pl.col("time").max().over("series")))
    y, tooltip = label("_name", labelLimit=190), tips("model", numbers=_RANGES)
    layers = [
        layer(
            "rule",
            {"strokeWidth": width, "opacity": opacity},
            y=y,
            x=_y(f"low_{level}") | {"axis": _y("")["axis"] | {"grid": True}},
            x2={"field": f"high_{level}"},
            color=PAINT,
        )
        for level, width, opacity in ((95, 2, 0.8), (50, 8, 0.6))
    ]
    layers.append(
        layer(
            "circle", {"color": INK, "size": 30, "opacity": 1}, y=y, x=_y("median"), tooltip=tooltip
        )
    )
    when = (
        f" for {rows['time'].max()!s:.16}"
        if rows["time"].n_unique() == rows["time"].count() > 0
        else ""
    )
    return Chart(
        f"What each model says{when}",
        "The dot is the median, the thick bar the 50% interval and the thin one the 95% interval.",
        {"layer": layers, "height": {"step": 20}},
        {"rows": painted(rows, colours)},
        follows="series",
    )


def categories(composite: pl.DataFrame) -> Chart:
    rows = composite.with_columns(_time=pl.col("time").cast(pl.String).str.head(16).fill_null(""))
    y, tooltip = label("category"), tips("category", "time", shares=["probability"])
    layers = [layer("bar", {"color": ACCENT}, y=y, x=share("probability"), tooltip=tooltip)]
    reading = "The composite's probability for each category."
    if rows["time"].n_unique() > 1:
        depth = {"field": "probability", "type": "quantitative", "legend": None}
        depth |= {"scale": {"domain": [0, 1], "range": [0.04, 0.9]}}  # type: ignore[dict-item]
        x, text = label("_time"), {"field": "probability", "format": ".0%"}
        layers = [layer("rect", {"color": ACCENT}, x=x, y=y, opacity=depth, tooltip=tooltip)]
        if rows["time"].n_unique() <= 8:
            layers.append(layer("text", {"color": INK}, x=x, y=y, text=text))
        reading += " Darker is likelier, and each column adds up to 100%."
    height = {"step": 32 if rows["category"].n_unique() <= 10 else 18}
    return Chart("Forecast", reading, {"layer": layers, "height": height}, {"rows": rows}, "series")


def events(given: Mapping[str, pl.DataFrame]) -> Chart:
    """`given` has the composite, and any of track and outcomes."""
    both = [rows for rows in (given["track"], given["composite"]) if len(rows)]
    chances = pl.concat(both, how="diagonal").select("series", "time", "probability")
    rows = chances.join(given["outcomes"], ["series", "time"], "left", nulls_equal=True)
    happened = pl.col("outcome").replace_strict(
        {1: "happened", 0: "did not"}, default="not known yet"
    )
    rows = rows.with_columns(_result=happened)
    timed = bool(rows["time"].count())
    x = moments(rows.schema["time"]) if timed else label("series")
    y = share("probability", domain=[0, 1])
    colour = keyed("_result", {"happened": WARM, "did not": OTHER, "not known yet": ACCENT})
    tooltip = tips("time", "outcome", shares=["probability"])
    layers = [
        layer("rule", {"strokeWidth": 1.5}, x=x, y=y, y2={"datum": 0}, color=colour),
        layer("circle", {"size": 50, "opacity": 1}, x=x, y=y, color=colour, tooltip=tooltip),
    ]
    return Chart(
        "Forecast and outcomes",
        "The composite's probability each time. Events that happened should have the taller stems.",
        {"layer": layers, "height": 260},
        {"rows": placed(rows, "time") if timed else rows},
        follows="series",
    )


def audit(rows: pl.DataFrame) -> Chart:
    parts = [name for name in _PARTS if (rows[name].abs() > 1e-4 * rows["variance"]).any()]
    long = (
        rows.filter(pl.col("variance") > 0)
        .unpivot(parts, index=["series", "time", "horizon", "variance"], variable_name="part")
        .with_columns(pl.col("part").replace(_PARTS), share=pl.col("value") / pl.col("variance"))
        .with_columns(_horizon=pl.col("horizon").cast(pl.String).fill_null(""))
        .sort("horizon", maintain_order=True)
    )
    hues = dict(zip(_PARTS, (HUES[5], HUES[0], ACCENT, OTHER), strict=True))
    bars = layer(
        "bar",
        x=label("_horizon", "Horizon" if rows["horizon"].count() else None),
        y=share("share", "Share of the variance"),
        color=keyed("part", {_PARTS[name]: hues[name] for name in parts}),
        tooltip=tips("part", "time", numbers=["value"], shares=["share"]),
    )
    return Chart(
        "Where the uncertainty comes from",
        "Between is disagreement, and within is the doubt that each model admits."
        + " Adjustment is what pooling and recalibration add or remove." * ("adjustment" in parts),
        {"layer": [bars], "height": 220},
        {"rows": long},
        follows="series",
    )
