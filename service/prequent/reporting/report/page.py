"""The report as one page that needs no network."""

import base64
import gzip
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import msgspec
import polars as pl

from prequent.reporting.charts.chart import Chart
from prequent.reporting.charts.palette import OTHER, THEME
from prequent.reporting.report import board, library
from prequent.reporting.report.dossier import Dossier
from prequent.reporting.report.figures import figures
from prequent.reporting.report.findings import findings, kind_of, some, tone_of
from prequent.reporting.report.summary import QUESTIONS
from prequent.reporting.wording import counted

if TYPE_CHECKING:
    from prequent.reporting.report.document import Report

_HERE = Path(__file__).parent
_SCRIPTS = ("tables.js", "charts.js", "page.js")
_DIGITS = 6


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "some": some, "kind": kind_of, "tone": tone_of}
    return environment


def page(report: "Report", template: str = "report.html", **context: Any) -> str:
    """Words and tables are plain HTML, which shows at once. A script then draws the charts."""
    own = "\n".join(_asset(name) for name in _SCRIPTS)
    sections = [_section(dossier, report) for dossier in report.dossiers]
    scripts = [library.bundle().result(), own]
    return (
        _templates()
        .get_template(template)
        .render(
            report=report,
            sections=sections,
            questions=QUESTIONS,
            other=OTHER,
            style=_asset("page.css"),
            scripts=scripts,
            allowed=" ".join(
                f"'sha256-{_text(hashlib.sha256(s.encode()).digest())}'" for s in scripts
            ),
            version=version("prequent"),
            **context,
        )
    )


def _asset(name: str) -> str:
    return (_HERE / "assets" / name).read_text(encoding="utf-8")


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _section(dossier: Dossier, report: "Report") -> dict[str, Any]:
    charts = figures(dossier, report.colours)
    settings = msgspec.structs.asdict(dossier.target.settings)
    return {
        "dossier": dossier,
        "found": findings(dossier),
        "charts": charts,
        "columns": board.columns(dossier.record),
        "sparks": board.sparks(dossier.record),
        "settings": {name: value for name, value in settings.items() if value not in (None, ())},
        "payload": _payload(charts, dossier.record.board),
    }


def _payload(charts: Mapping[str, Chart], leaderboard: pl.DataFrame) -> str:
    """Packed and in base64, which is a fifth of the size and which no name can break out of."""
    drawn = {
        name: {
            "spec": chart.spec,
            "follows": chart.follows,
            "tables": {key: _columns(rows) for key, rows in chart.tables.items()},
        }
        for name, chart in charts.items()
    }
    drawn["leaderboard"] = {"tables": {"rows": _columns(leaderboard)}}
    content = msgspec.json.encode({"theme": THEME, "charts": drawn})
    return _text(gzip.compress(content, 5, mtime=0))


def _columns(rows: pl.DataFrame) -> msgspec.Raw:
    rounded = rows.with_columns(pl.selectors.float().round_sig_figs(_DIGITS))
    return msgspec.Raw(rounded.select(pl.all().implode()).write_ndjson().encode())
