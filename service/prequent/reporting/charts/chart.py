"""A chart, the tables behind it, and its forms as files and in notebooks."""

import json
import os
import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
lazy import vl_convert

from prequent.errors import UsageError
from prequent.reporting.charts.palette import THEME
from prequent.reporting.files import publish

type Spec = dict[str, Any]

_WIDTH, _PANEL_WIDTH, _PANEL_HEIGHT, _PANELS_ACROSS = 640, 220, 150, 3
_NOT_XML = re.compile(r"\\u00(?:0[0-8bcef]|1[0-9a-f])")


@dataclass(frozen=True, repr=False)
class Chart:
    """`spec` is Vega-Lite whose layers name their data in `tables`; the first is the default.

    Columns that start with an underscore only serve the drawing. A chart that `follows` a column
    is drawn for one value of it at a time: pages offer a choice, and files get a panel for each.
    """

    title: str
    reading: str
    spec: Spec
    tables: Mapping[str, pl.DataFrame]
    follows: str | None = None

    @property
    def numbers(self) -> pl.DataFrame:
        """The table behind the chart."""
        return next(iter(self.tables.values())).select(pl.exclude("^_.*$"))

    def only(self, *values: str) -> Chart:
        """The chart for those values of the column that it follows."""
        assert self.follows is not None
        chosen = pl.col(self.follows).is_in(values)
        return replace(self, tables={key: rows.filter(chosen) for key, rows in self.tables.items()})

    def vega_lite(self, *, width: int = _WIDTH) -> Spec:
        """The whole specification, with its data."""
        first = next(iter(self.tables))
        shown = list(dict.fromkeys(self.tables[first][self.follows])) if self.follows else []
        title = self.title + (f": {shown[0]}" if len(shown) == 1 and shown[0] else "")
        body = self.spec | {"width": width}
        if len(shown) > 1:
            panels = [self._panel(value) for value in shown]
            body = {"concat": panels, "columns": _PANELS_ACROSS, "spacing": 32}
        return body | {
            "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
            "title": {"text": title, "subtitle": textwrap.wrap(self.reading, width // 6)},
            "config": THEME,
            "padding": 16,
            "data": {"name": first},
            "datasets": {key: json.loads(rows.write_json()) for key, rows in self.tables.items()},
        }

    def _panel(self, value: str) -> Spec:
        own = [{"filter": {"field": self.follows, "equal": value}}]
        layers = [
            each if "values" in each.get("data", {}) else each | {"transform": own}
            for each in self.spec["layer"]
        ]
        title = {
            "text": value,
            "fontSize": 12,
            "limit": _PANEL_WIDTH,
            "offset": 8,
            "frame": "group",
        }
        return {"layer": layers, "title": title, "width": _PANEL_WIDTH, "height": _PANEL_HEIGHT}

    def svg(self, *, width: int = _WIDTH) -> str:
        # XML has no way to write a control character, and a name may hold one.
        spec = _NOT_XML.sub(r"\\ufffd", json.dumps(self.vega_lite(width=width)))
        return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])

    def png(self, *, width: int = _WIDTH) -> bytes:
        return vl_convert.svg_to_png(self.svg(width=width), scale=2)

    def save(self, path: str | os.PathLike[str], *, width: int = _WIDTH) -> None:
        """The ending decides: .svg, .png, or .json for Vega-Lite."""
        match Path(path).suffix.lower():
            case ".svg":
                publish(path, self.svg(width=width).encode())
            case ".png":
                publish(path, self.png(width=width))
            case ".json":
                publish(path, json.dumps(self.vega_lite(width=width)).encode())
            case _:
                raise UsageError(
                    f"A chart cannot be saved as {path}. End it in .svg, .png or .json."
                )

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Chart {self.title!r}: {len(self.numbers):,} rows>"
