"""Colours and type. Pages swap the inks for a dark theme; the hues serve both."""

from collections.abc import Mapping, Sequence
from typing import Any

from prequent.engine.settings import COMPOSITE

type Colours = Mapping[str, str]

INK, MUTED, RULE = "#1c2530", "#5d6875", "#e3e6ea"
ACCENT, OTHER = "#2f6fb5", "#a9b1ba"
WARM = "#d55e00"
# From Okabe and Ito's and Paul Tol's schemes, which readers with colour blindness can tell apart.
HUES = ("#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c6bc8", "#999933", "#a8385f")
# For the leaders of a further target, once the models beside them have taken all of those.
_SPARES = ("#ddcc77", "#117733", "#aa4499", "#44aa99", "#cc6677", "#94704a")
# Scenarios have hues of their own, so that none is taken for a model.
SHADES = ("#3d4f7c", "#7fa3c9", "#c9a26b", "#7a5c3e", "#5b8c85", "#b9cfc5", "#8e7c9c", "#d9c7d6")

_TEXT = {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 12, "titleFontSize": 12}
THEME: dict[str, Any] = {
    "font": "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        **{"titleFontWeight": 400, "titlePadding": 8, "labelPadding": 6, "labelSeparation": 8},
        **{"gridColor": RULE, "domain": False, "ticks": False, "labelLimit": 280},
    },
    "axisX": {"grid": False, "labelAngle": 0, "labelOverlap": True, "labelFlush": True},
    "legend": {
        **_TEXT,
        **{"orient": "bottom", "direction": "horizontal", "titleFontWeight": 400, "columns": 4},
        **{"labelLimit": 170, "columnPadding": 16, "rowPadding": 4, "offset": 14},
    },
    "title": {"anchor": "start", "color": INK, "subtitleColor": MUTED, "offset": 14},
}


def colours(rankings: Sequence[Sequence[str]]) -> dict[str, str]:
    """A colour for the leading models of each ranking, which no model beside it has in any.

    Hues go by name among the leaders, so that a change of rank does not recolour a chart.
    """
    given, groups = {COMPOSITE: ACCENT}, [set(ranking) for ranking in rankings]
    for ranking in rankings:
        for model in sorted(set(ranking[: len(HUES)]) - given.keys()):
            taken = {given.get(other) for group in groups if model in group for other in group}
            given |= zip(
                [model], (hue for hue in (*HUES, *_SPARES) if hue not in taken), strict=False
            )
    return given
