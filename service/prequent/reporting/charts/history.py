"""Charts of figures that change from round to round."""

import polars as pl

from prequent.reporting.charts.chart import Chart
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
from prequent.reporting.charts.palette import ACCENT, HUES, INK, OTHER, SHADES, Colours

_MOST_COLUMNS = 200
_OTHERS = "all others"


def lines(rows: pl.DataFrame, *, x: str, y: str, by: str, title: str, reading: str) -> Chart:
    """A line for each value of `by`, along the moments in `x`."""
    names = rows[by].unique(maintain_order=True).to_list()
    hues = (ACCENT, *HUES, *[OTHER] * len(names))
    spec = layer(
        "line",
        {"strokeWidth": 2, "point": rows[x].n_unique() == 1},
        x=moments(rows.schema[x]),
        y=number(y, y.replace("_", " "), zero=False),
        color=keyed(by, dict(zip(names, hues, strict=False)), symbolType="stroke"),
        tooltip=tips(by, x, numbers=[y]),
    )
    return Chart(title, reading, spec | {"height": 260}, {"rows": placed(rows, x)})


def weights(rows: pl.DataFrame, colours: Colours) -> Chart:
    reading = "Each member's share of the composite, round by round. A wider band is more trust."
    return _shares(rows, "model", "weight", colours, "Weights", reading)


def scenarios(rows: pl.DataFrame) -> Chart:
    likeliest = rows.group_by("scenario").agg(pl.max("probability"))
    names = likeliest.sort(-pl.col("probability"), "scenario")["scenario"][: len(SHADES)].sort()
    colours = dict(zip(names, SHADES, strict=False))
    reading = "How likely each scenario was held to be, as outcomes arrived."
    return _shares(rows, "scenario", "probability", colours, "Scenario probabilities", reading)


def _shares(
    rows: pl.DataFrame, by: str, value: str, colours: Colours, title: str, reading: str
) -> Chart:
    """Parts of a whole, a column to a round. Those with no colour of their own are pooled."""
    origins = rows["origin"].unique().sort()
    if len(origins) == 1:
        return _bars(rows.select(by, value), colours, f"{title} at {str(origins[0])[:16]}")
    kept = origins.reverse().gather_every(-(-len(origins) // _MOST_COLUMNS))
    present = set(rows[by])
    shown = {name: colours[name] for name in sorted(present) if name in colours}
    name = pl.when(pl.col(by).is_in(list(shown))).then(by).otherwise(pl.lit(_OTHERS))
    shown |= {_OTHERS: OTHER} if len(shown) < len(present) else {}
    pooled = (
        rows.filter(pl.col("origin").is_in(kept.implode()))
        .group_by("origin", name)
        .agg(pl.sum(value))
    )
    drawn = placed(
        pooled.with_columns(_order=pl.col(by).replace_strict(list(shown), range(len(shown)))).sort(
            "origin", "_order"
        ),
        "origin",
    )
    # Rounds stand side by side, so that a pause between seasons leaves no hole.
    spec = layer(
        "bar",
        {"opacity": 0.9},
        table="_drawn",
        x={
            **{"field": "origin", "type": "ordinal", "title": None, "sort": None},
            "axis": {"labelSeparation": 28, "labelOverlap": "greedy", "labelBound": True},
            "scale": {"paddingInner": 0.08 if len(kept) < 80 else 0},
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
