"""Charts of one model's record: whether its uncertainty was true, and where it is weak."""

import polars as pl

from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.marks import (
    PAINT,
    label,
    layer,
    moments,
    number,
    painted,
    placed,
    share,
    tips,
)
from prequent.reporting.charts.palette import ACCENT, INK, MUTED, WARM, Colours

_BAND = {"color": MUTED, "opacity": 0.14}
_GUIDE = {"color": INK, "strokeDash": [4, 3], "strokeWidth": 1}
_UNIT = {"domain": [0, 1], "nice": False}
_FARTHEST_ERROR = 6


def _of_models(title: str, reading: str, layers: list[Spec], rows: pl.DataFrame) -> Chart:
    return Chart(title, reading, {"layer": layers, "height": 220}, {"rows": rows}, follows="model")


def pit(rows: pl.DataFrame, colours: Colours) -> Chart:
    x, x2 = share("lower", "Outcome's percentile in the forecast", **_UNIT), {"field": "upper"}
    bars = layer(
        "rect",
        {"xOffset": 1, "x2Offset": -1},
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
        [bars, band, level],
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
    layers = [
        layer("rule", _GUIDE, y={"datum": 2}),
        layer("rule", _GUIDE, y={"datum": -2}),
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


def weakness(rows: pl.DataFrame, measure: str) -> Chart:
    """`ratio` is above 1 where a model does badly by `measure`."""
    scale = {"type": "log", "domain": [1 / 3, 1, 3], "clamp": True, "interpolate": "lab"}
    legend = {"values": [1 / 3, 1, 3], "labelExpr": "format(datum.value, '.1~f') + '\u00d7'"}
    cells = layer(
        "rect",
        x=label("horizon", "Horizon") | {"type": "ordinal", "sort": "ascending"},
        y=label("series"),
        color={
            **{"field": "_ratio", "type": "quantitative", "title": None},
            "scale": scale | {"range": [ACCENT, "#eceae6", WARM]},
            "legend": legend | {"orient": "right", "direction": "vertical", "gradientLength": 90},
        },
        tooltip=tips("series", "horizon", "n", numbers=["ratio"]),
    )
    return Chart(
        "Where it is weak",
        f"{measure}. Orange is worse and blue is better; the weakest series come first.",
        {"layer": [cells], "height": min(220, 44 * rows["series"].n_unique())},
        {"rows": rows.with_columns(_ratio=pl.col("ratio").clip(0.01, 100))},
        follows="model",
    )
