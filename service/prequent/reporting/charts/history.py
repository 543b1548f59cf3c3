"""Charts of figures that change from round to round."""

import polars as pl

from prequent.reporting.charts.chart import Chart
from prequent.reporting.charts.marks import (
    PAINT,
    keyed,
    label,
    layer,
    painted,
    placed,
    share,
    tips,
)
from prequent.reporting.charts.palette import HUES, INK, OTHER, SHADES, Colours

_MOST_COLUMNS = 150
_OTHERS = "all others"


def weights(rows: pl.DataFrame, colours: Colours) -> Chart:
    reading = "Each member's share of the composite, round by round. A wider band is more trust."
    return _shares(rows, "model", "weight", colours, "Weights", reading)


def scenarios(rows: pl.DataFrame) -> Chart:
    names = _by_total(rows, "scenario", "probability")[: len(SHADES)].sort()
    colours = dict(zip(names, SHADES, strict=False))
    reading = "How likely each scenario was held to be, as outcomes arrived."
    return _shares(rows, "scenario", "probability", colours, "Scenario probabilities", reading)


def _by_total(rows: pl.DataFrame, by: str, value: str) -> pl.Series:
    return rows.group_by(by).agg(pl.sum(value).round(9)).sort(-pl.col(value), by)[by]


def _shares(
    rows: pl.DataFrame, by: str, value: str, colours: Colours, title: str, reading: str
) -> Chart:
    """Parts of a whole, a column to a round. Those with no colour of their own are pooled."""
    origins = rows["origin"].unique().sort()
    if len(origins) == 1:
        return _bars(rows.select(by, value), colours, f"{title} at {str(origins[0])[:16]}")
    present = _by_total(rows, by, value)
    leaders = [name for name in present if name in colours][: len(HUES)]
    shown = {name: colours[name] for name in sorted(leaders)}
    name = pl.when(pl.col(by).is_in(list(shown))).then(by).otherwise(pl.lit(_OTHERS))
    shown |= {_OTHERS: OTHER} if len(shown) < len(present) else {}
    # Where there are too many rounds to draw, a column is the mean of several.
    column = (pl.col("origin").rank("dense") - 1) // -(-len(origins) // _MOST_COLUMNS)
    pooled = rows.with_columns(name, pl.max("origin").over(column)).group_by("origin", by)
    order = pl.col(by).replace_strict(list(shown), range(len(shown)))
    shares = pl.col(value) / pl.sum(value).over("origin")
    drawn = pooled.agg(pl.sum(value)).with_columns(shares, _order=order)
    drawn = placed(drawn.sort("origin", "_order"), "origin")
    # Rounds stand side by side, so that a pause between seasons leaves no hole.
    spec = layer(
        "bar",
        {"opacity": 0.9},
        table="_drawn",
        x={
            **{"field": "origin", "type": "ordinal", "title": None, "sort": None},
            "axis": {"labelSeparation": 28, "labelOverlap": "greedy", "labelBound": True},
            "scale": {"paddingInner": 0.08 if len(origins) < 80 else 0},
        },
        y=share(value, domain=[0, 1], nice=False),
        color=keyed(by, shown),
        order={"field": "_order", "type": "quantitative"},
        tooltip=tips(by, "origin", shares=[value]),
    )
    tables = {"numbers": rows.select("origin", by, value), "_drawn": drawn}
    return Chart(f"{title} over time", reading, {"layer": [spec], "height": 240}, tables)


def _bars(rows: pl.DataFrame, colours: Colours, title: str) -> Chart:
    by, value = rows.columns
    rows = rows.sort(value, by, descending=[True, False])
    x, y = share(value) | {"axis": None}, label(by)
    text = {"field": value, "format": ".1~%"}
    layers = [
        layer("bar", {"opacity": 0.9}, x=x, y=y, color=PAINT),
        layer(
            "text", {"align": "left", "dx": 6, "color": INK, "fontSize": 12}, x=x, y=y, text=text
        ),
    ]
    shown = (
        painted(rows, colours) if by == "model" else rows.with_columns(_colour=pl.lit(SHADES[1]))
    )
    spec = {"layer": layers, "height": {"step": 22}}
    return Chart(title, f"Each {by}'s share of the composite.", spec, {"rows": shown})
