"""Charts of one model's record: whether its uncertainty was true, and where it is weak."""

from itertools import cycle

import polars as pl

from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.marks import (
    PAINT,
    guide,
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
from prequent.reporting.charts.palette import ACCENT, HUES, INK, MUTED, WARM, Colours

_BAND = {"color": MUTED, "opacity": 0.18}
_GUIDE = {"color": INK, "strokeDash": [4, 3], "strokeWidth": 1}
_UNIT = {"domain": [0, 1], "nice": False}
_FARTHEST_ERROR = 6
_LABELLED_HORIZONS = 6


def _of_models(title: str, reading: str, layers: list[Spec], rows: pl.DataFrame) -> Chart:
    return Chart(title, reading, {"layer": layers, "height": 220}, {"rows": rows}, follows="model")


def pit(rows: pl.DataFrame, colours: Colours) -> Chart:
    x, x2 = share("lower", "Outcome's percentile in the forecast", **_UNIT), {"field": "upper"}
    bars = layer(
        "rect",
        {"xOffset": 1, "x2Offset": -1, "opacity": 0.75},
        x=x,
        x2=x2,
        y=share("share", "Share of outcomes"),
        y2={"datum": 0},
        color=PAINT,
        tooltip=tips(shares=["lower", "upper", "share"]),
    )
    band = layer("rect", _BAND, x=x, x2=x2, y=share("band_low"), y2={"field": "band_high"})
    level = layer("rule", _GUIDE, x=x, x2=x2, y=share("_level"))
    return _of_models(
        "Where outcomes fell (PIT)",
        "Flat, within the grey band, is honest. A U is overconfident, a hump too cautious, and a "
        "slope biased.",
        [band, bars, level],
        painted(rows.with_columns(_level=pl.col("upper") - pl.col("lower")), colours),
    )


def coverage(rows: pl.DataFrame, colours: Colours) -> Chart:
    x, y = (
        share("nominal", "Interval claimed", **_UNIT),
        share("observed", "Outcomes held", **_UNIT),
    )
    layers = [
        layer("area", _BAND, x=x, y=share("band_low"), y2={"field": "band_high"}),
        layer("line", _GUIDE, x=x, y=share("nominal")),
        layer(
            "line",
            {"point": {"size": 36}},
            x=x,
            y=y,
            color=PAINT,
            tooltip=tips(shares=["nominal", "observed"]),
        ),
    ]
    reading = "Below the dashed line, intervals held fewer outcomes than they claimed to."
    return _of_models("Coverage", reading, layers, painted(rows, colours))


def errors(rows: pl.DataFrame, colours: Colours) -> Chart:
    """`rows` has each round's median standardised error, and its 10th and 90th percentiles."""
    limit = _FARTHEST_ERROR
    x = moments(rows.schema["origin"])
    y = number("median", "Error, in standard deviations", domain=[-limit, limit], clamp=True)
    # A label at the limit would run into the first date, and a clamped error may lie beyond it.
    y["axis"] = {"values": list(range(2 - limit, limit, 2))}
    layers = [
        guide(_GUIDE, y={"datum": 2}),
        guide(_GUIDE, y={"datum": -2}),
        layer(
            "rule",
            {"opacity": 0.45},
            x=x,
            y=y | {"field": "low"},
            y2={"field": "high"},
            color=PAINT,
        ),
        layer(
            "circle",
            {"size": 26 if rows["origin"].n_unique() < 150 else 10, "opacity": 1},
            x=x,
            y=y,
            color=PAINT,
            tooltip=tips("origin", numbers=["median", "low", "high"]),
        ),
    ]
    return _of_models(
        "Errors over time",
        "Each round's typical error, with the middle 80%. Most belong between the dashed lines; "
        "above zero, the forecast was too low.",
        layers,
        painted(placed(rows, "origin"), colours),
    )


def reliability(rows: pl.DataFrame, colours: Colours) -> Chart:
    """`rows` has the steps of each model's reliability curve, for an event or each category."""
    names = ["category"] if "category" in rows.columns else []
    ends = [rows.with_columns(forecast=f"forecast_{end}") for end in ("from", "to")]
    steps = pl.concat(ends).select("model", *names, "forecast", "n", happened="recalibrated")
    middles = steps.group_by("model", *names, "n", "happened", maintain_order=True).mean()
    colour = PAINT
    if names:
        hues = zip(rows["category"].unique(maintain_order=True), cycle((ACCENT, *HUES)))
        colour = keyed("category", dict(hues))
    x, y = share("forecast", "Probability given", **_UNIT), share("happened", "Happened", **_UNIT)
    size = {"field": "n", "type": "quantitative", "legend": None, "scale": {"range": [12, 260]}}
    corners = {"x": {"datum": 0}, "y": {"datum": 0}, "x2": {"datum": 1}, "y2": {"datum": 1}}
    tooltip = tips(*names, "n", shares=["forecast", "happened"])
    layers = [
        layer("line", table="rows", x=x, y=y, color=colour),
        layer("circle", table="_middles", x=x, y=y, color=colour, size=size, tooltip=tooltip),
        guide(_GUIDE, **corners),
    ]
    tables = {"rows": steps.sort("forecast", "happened"), "_middles": middles}
    return Chart(
        "Reliability",
        "On the dashed line, things happened as often as it said they would. Larger dots stand "
        "for more forecasts.",
        {"layer": layers, "height": 220},
        {name: painted(table, colours) for name, table in tables.items()},
        follows="model",
    )


def weakness(rows: pl.DataFrame, measure: str) -> Chart:
    """`ratio` is above 1 where a model does badly by `measure`."""
    x = label("horizon", "Horizon") | {"type": "ordinal", "sort": "ascending"}
    y, tooltip = label("series"), tips("series", "horizon", "n", numbers=["ratio"])
    depth = {"field": "_depth", "type": "quantitative", "scale": None}
    layers = [layer("rect", x=x, y=y, color=PAINT, opacity=depth, tooltip=tooltip)]
    if rows["horizon"].n_unique() <= _LABELLED_HORIZONS:
        text = {"field": "ratio", "format": ".2f"}
        layers.append(layer("text", {"color": INK, "fontSize": 12}, x=x, y=y, text=text))
    ratio = pl.col("ratio").clip(1 / 3, 3)
    shaded = rows.with_columns(
        _colour=pl.when(ratio > 1).then(pl.lit(WARM)).otherwise(pl.lit(ACCENT)),
        _depth=0.04 + 0.7 * ratio.log(3).abs(),
    )
    return Chart(
        "Where it is weak",
        f"{measure}. Orange, above 1, is worse. The weakest series come first.",
        {"layer": layers, "height": min(220, 73 * rows["series"].n_unique())},
        {"rows": shaded},
        follows="model",
    )
