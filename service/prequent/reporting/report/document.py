"""A finished report, in each of its forms."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from prequent.engine.settings import COMPOSITE
from prequent.errors import PrequentError, UsageError
from prequent.reporting.charts.chart import Chart
from prequent.reporting.charts.palette import Colours
from prequent.reporting.files import publish
from prequent.reporting.report import library, summary
from prequent.reporting.report.dossier import Dossier
from prequent.reporting.report.figures import figures
from prequent.reporting.report.findings import Findings, findings
lazy from prequent.reporting.report.page import page

_PAGES, _MARKDOWN = (".html", ".htm"), (".md", ".markdown")
_MOST_PANELS = 12


def prepare(path: str | os.PathLike[str]) -> None:
    """Refuses a path that no report can have, and starts on what a page will need."""
    ending = Path(path).suffix.lower()
    if ending not in (*_PAGES, *_MARKDOWN):
        raise UsageError(f"A report cannot be written as {path}. End it in .html or .md.")
    if ending in _PAGES:
        library.bundle()


@dataclass(frozen=True, repr=False)
class Report:
    """`dossiers` has one for each target, starting with the one that has the longest record."""

    dossiers: Sequence[Dossier]
    colours: Colours
    made_at: datetime
    selection: Mapping[str, object]
    staleness: str | None

    @property
    def findings(self) -> dict[str, Findings]:
        return {dossier.name: findings(dossier) for dossier in self.dossiers}

    @property
    def emptiness(self) -> str:
        """What to say when there is no target to report on."""
        if self.staleness:
            return self.staleness
        if any(self.selection.values()):
            return "No round fits the selection."
        return "There are no forecasts yet. Add some with `prequent ingest`."

    def text(self) -> str:
        return summary.text(self.dossiers) if self.dossiers else f"{self.emptiness}\n"

    def markdown(self) -> str:
        return summary.markdown(self.dossiers) if self.dossiers else "No round has results.\n"

    def html(self) -> str:
        return page(self)

    def write(self, path: str | os.PathLike[str]) -> None:
        """The ending decides: .html or .md."""
        prepare(path)
        is_page = Path(path).suffix.lower() in _PAGES
        publish(path, (self.html() if is_page else self.markdown()).encode())

    def chart(self, name: str) -> Chart:
        """A chart of the first target that has it, for its largest series or its best models."""
        if not self.dossiers:
            raise PrequentError(self.emptiness)
        names: list[str] = []
        for dossier in self.dossiers:
            charts = figures(dossier, self.colours)
            if name in charts:
                return self._focused(charts[name], dossier)
            names += charts
        choices = ", ".join(dict.fromkeys(names)) or "none"
        raise UsageError(f"There is no chart {name!r} for this data. The charts are: {choices}.")

    def _focused(self, chart: Chart, dossier: Dossier) -> Chart:
        if chart.follows == "series":
            return chart.only(dossier.outlook.series[0])
        if chart.follows == "model":
            models = dossier.record.board["model"].to_list()
            if self.selection.get("model"):
                return chart.only(*([each for each in models if each != COMPOSITE] or models))
            return chart.only(*list(dict.fromkeys([COMPOSITE, *models]))[:_MOST_PANELS])
        return chart

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<Report on {', '.join(repr(each.name) for each in self.dossiers) or 'nothing'}>"

    def _repr_markdown_(self) -> str:
        return self.markdown()
