"""Charts of one round, a series at a time."""

from collections.abc import Mapping

import polars as pl

from prequent.engine.results import AUDIT_PARTS
from prequent.engine.settings import COMPOSITE
from prequent.reporting.charts.chart import Chart, Spec
from prequent.reporting.charts.fan import RANGES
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
from prequent.reporting.charts.palette import ACCENT, INK, OTHER, SHADES, WARM, Colours

# The parts of the variance, as the audit names them and as every chart colours them.
PARTS = dict(
    zip((*AUDIT_PARTS, "adjustment"), (SHADES[0], SHADES[2], SHADES[1], OTHER), strict=True)
)


def spread(given: Mapping[str, pl.DataFrame], colours: Colours) -> Chart:
    """Each model's intervals for the furthest task of each series, with its outcome if known."""
    name = pl.concat_str(
        pl.col("^(model|scenario)$").replace("", None), separator=", ", ignore_nulls=True
    )
    composite = given["composite"].with_columns(model=pl.lit(COMPOSITE))
    rows = pl.concat([composite, given["members"].sort("median")], how="diagonal_relaxed")
    rows = rows.with_columns(_name=name)
    rows = rows.filter(pl.col("time").eq_missing(pl.col("time").max().over("series")))
    known = given["outcomes"].join(rows, ["series", "time"], "semi", nulls_equal=True)
    tooltip = tips(*rows.select("^(model|scenario)$").columns, "time", numbers=RANGES)
    x, y = number("median", zero=False), label("_name")
    x["axis"]["grid"] = True
    layers = [
        layer(
            "rule",
            {"strokeWidth": width, "opacity": opacity},
            y=y,
            x=x | {"field": f"low_{level}"},
            x2={"field": f"high_{level}"},
            color=PAINT,
        )
        for level, width, opacity in ((95, 2, 0.8), (50, 8, 0.6))
    ]
    dashes = {"color": INK, "strokeDash": [4, 3], "strokeWidth": 1.5}
    layers += [
        layer("circle", {"color": INK, "size": 30, "opacity": 1}, y=y, x=x, tooltip=tooltip),
        layer("rule", dashes, table="outcomes", x=x | {"field": "outcome"}),
    ]
    times = rows["time"].drop_nulls().unique()
    return Chart(
        "What each model says" + (f" for {str(times[0])[:16]}" if len(times) == 1 else ""),
        "The dot is the median, the thick bar the 50% interval and the thin one the 95% interval."
        + " The dashed line is the outcome." * bool(len(known)),
        {"layer": layers, "height": {"step": _step(rows["_name"].n_unique())}},
        {"rows": painted(rows, colours), "outcomes": known},
        follows="series",
    )


def _step(rows: int) -> int:
    return min(max(200 // rows, 17), 40)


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
    parts = [name for name in PARTS if (rows[name].abs() > 1e-4 * rows["variance"]).any()]
    long = (
        rows.filter(pl.col("variance") > 0)
        .unpivot(parts, index=["series", "time", "horizon", "variance"], variable_name="part")
        .with_columns(
            pl.col("part").str.replace("_", " "),
            share=pl.col("value") / pl.col("variance"),
            _horizon=pl.format("horizon {}", "horizon").fill_null(""),
            _order=pl.col("part").replace_strict(parts, range(len(parts))),
        )
        .sort("horizon", maintain_order=True)
    )
    count = rows["horizon"].n_unique()
    size = share("share", "Share of the variance")
    place: Spec = {"y": label("_horizon"), "x": size}
    if count > 8:
        place = {"x": label("horizon", "Horizon"), "y": size}
    bars = layer(
        "bar",
        color=keyed("part", {name.replace("_", " "): PARTS[name] for name in parts}),
        order={"field": "_order", "type": "quantitative"},
        tooltip=tips("part", "time", numbers=["value"], shares=["share"]),
        **place,
    )
    return Chart(
        "Where the uncertainty comes from",
        "Between is disagreement, and within is the doubt that each model admits."
        + " Adjustment is what pooling and recalibration add or remove." * ("adjustment" in parts),
        {"layer": [bars], "height": 200 if count > 8 else {"step": min(_step(count), 34)}},
        {"rows": long},
        follows="series",
    )


def density(composite: pl.DataFrame) -> Chart:
    """The composite's density. A page's sliders fill `_mixture`, and its part past a threshold."""
    x = number("value", zero=False, nice=False)
    y = number("probability") | {"axis": None, "stack": None}
    smooth = {"interpolate": "monotone"}
    layers = [
        layer("area", smooth | {"color": WARM, "opacity": 0.12}, table="_mixture", x=x, y=y),
        layer("area", smooth | {"color": WARM, "opacity": 0.4}, table="_tail", x=x, y=y),
        layer("line", smooth | {"color": ACCENT}, table="composite", x=x, y=y),
        layer("line", smooth | {"color": WARM}, table="_mixture", x=x, y=y),
    ]
    # One point draws nothing, and spares Vega its warning about an empty table.
    blank = composite.unique("series", keep="first")
    return Chart(
        "The whole distribution",
        "The higher the curve, the likelier the value.",
        {"layer": layers, "height": 220},
        {"composite": composite, "_mixture": blank, "_tail": blank},
        follows="series",
    )
