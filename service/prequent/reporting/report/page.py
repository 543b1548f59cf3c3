"""The report as one page that needs no network."""

import base64
import gzip
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import msgspec
import polars as pl

from prequent.reporting.charts.chart import Chart
from prequent.reporting.charts.palette import OTHER, THEME
from prequent.reporting.charts.rounds import PARTS
from prequent.reporting.report import board, library
from prequent.reporting.report.dossier import Dossier
from prequent.reporting.report.figures import figures
from prequent.reporting.report.findings import (
    alarm_name,
    findings,
    kind_of,
    some,
    to_the_minute,
    tone_of,
)
from prequent.reporting.report.summary import QUESTIONS
from prequent.reporting.wording import counted
lazy from prequent.reporting.report.document import Report

_HERE = Path(__file__).parent
_SCRIPTS = ("tables.js", "charts.js", "mixture.js", "sliders.js", "page.js")
_DIGITS = 7


@dataclass(frozen=True)
class Live:
    """What the dashboard adds: its other pages. `origin` is None for the present."""

    targets: Sequence[str]
    target: str | None
    origins: Sequence[str]
    origin: str | None


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "some": some,
        "kind": kind_of,
        "tone": tone_of,
        "alarm": alarm_name,
        "minute": to_the_minute,
        "plain": _plain,
    }
    return environment


def page(report: Report, live: Live | None = None) -> str:
    """Words and tables are plain HTML, which shows at once. A script then draws the charts."""
    own = "\n".join(_asset(name) for name in _SCRIPTS)
    sections = [_section(dossier, report) for dossier in report.dossiers]
    scripts = [library.bundle().result(), own]
    return (
        _templates()
        .get_template("report.html")
        .render(
            report=report,
            sections=sections,
            questions=QUESTIONS,
            other=OTHER,
            parts=PARTS,
            style=_asset("page.css"),
            scripts=scripts,
            allowed=" ".join(
                f"'sha256-{_text(hashlib.sha256(s.encode()).digest())}'" for s in scripts
            ),
            version=version("prequent"),
            live=live,
        )
    )


def refusal(message: str) -> str:
    """What the dashboard shows for a link that leads nowhere."""
    template = _templates().get_template("refusal.html")
    return template.render(message=message, style=_asset("page.css"))


def _plain(value: object) -> str:
    """A setting or a filter, in words."""
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:g}"
        case Mapping():
            return "; ".join(f"{key} = {_plain(each)}" for key, each in value.items())
        case list() | tuple():
            return " / ".join(map(_plain, value))
    return str(value)


def _asset(name: str) -> str:
    return (_HERE / "assets" / name).read_text(encoding="utf-8")


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _section(dossier: Dossier, report: Report) -> dict[str, Any]:
    charts = figures(dossier, report.colours)
    settings = msgspec.structs.asdict(dossier.target.settings)
    return {
        "dossier": dossier,
        "found": findings(dossier),
        "charts": charts,
        "columns": board.columns(dossier.record),
        "sparks": board.sparks(dossier.record),
        "settings": [
            f"{name.replace('_', ' ')} {_plain(value)}"
            for name, value in settings.items()
            if value not in (None, ())
        ],
        "payload": _payload(charts, dossier),
    }


def _payload(charts: Mapping[str, Chart], dossier: Dossier) -> str:
    """Packed and in base64, which is a fifth of the size and which no name can break out of."""
    digits = _digits(dossier.outlook.composite)
    drawn = {
        name: {
            "spec": chart.spec,
            "follows": chart.follows,
            "tables": {key: _columns(rows, digits) for key, rows in chart.tables.items()},
        }
        for name, chart in charts.items()
    }
    for name, rows in ("leaderboard", dossier.record.board), ("alarms", dossier.alarms):
        drawn[name] = {"tables": {"rows": _columns(rows, digits)}}
    mixer = dossier.outlook.mixer
    content = msgspec.json.encode(
        {
            "theme": THEME,
            "charts": drawn,
            "series": dossier.outlook.series,
            "mixer": mixer and {name: _columns(rows, digits) for name, rows in vars(mixer).items()},
        }
    )
    return _text(gzip.compress(content, 5, mtime=0))


def _digits(composite: pl.DataFrame) -> int:
    """More than usual where values are large beside their uncertainty."""
    if "median" not in composite.columns:
        return _DIGITS
    lost = (pl.col("median").abs() / (pl.col("high_95") - pl.col("low_95"))).log10()
    most = composite.select(lost.filter(lost.is_finite()).max().fill_null(0)).item()
    return min(max(_DIGITS, 5 + int(most)), 15)


def _columns(rows: pl.DataFrame, digits: int) -> msgspec.Raw:
    figures = pl.selectors.float() - pl.selectors.matches("^prior$")
    chances = pl.col("^above$").list.eval(pl.element().round_sig_figs(5))
    rounded = rows.with_columns(figures.round_sig_figs(digits), chances)
    return msgspec.Raw(rounded.select(pl.all().implode()).write_ndjson().encode())
