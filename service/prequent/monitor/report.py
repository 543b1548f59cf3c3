"""The periodic report, and its charts."""

import os
from typing import NamedTuple, Unpack

import polars as pl

from prequent.engine.clock import EARLIEST, LATEST
from prequent.monitor.queries import View, query, select
from prequent.monitor.workspace import Workspace
from prequent.reporting.selection import Moment, Selection
lazy from prequent.monitor.dossiers import Request, completed, dossier
lazy from prequent.reporting.charts.chart import Chart
lazy from prequent.reporting.charts.palette import colours
lazy from prequent.reporting.report.document import Report, prepare
lazy from prequent.reporting.report.dossier import Dossier

_ROWS_IN_A_PAGE = 120_000


class Contents(NamedTuple):
    """A target's rounds. `version` changes whenever its inputs, settings or results do."""

    origins: list[str]
    version: tuple[int, int | None]
    size: tuple[int, int]


def report(
    self: Workspace,
    output: str | os.PathLike[str] | None = None,
    *,
    since: Moment | None = None,
    as_of: Moment | None = None,
    series: str | None = None,
    **selection: Unpack[Selection],
) -> Report:
    """Findings, charts and tables for each target. `output` is an .html or .md file to write.

    Changes are counted from the round at `since`. `as_of` leaves out all that was not known then.
    `series` names the one to show first, its keys joined by " / ".
    """
    if output is not None:
        prepare(output)
    with query(self, selection) as found:
        views = found.computed
        dossiers: list[Dossier] = []
        quantities = sum(not view.scope.target.categorical for view in views)
        request = Request(as_of, since, self.now(), series, _ROWS_IN_A_PAGE // max(quantities, 1))
        for done, view in enumerate(views):
            dossiers += filter(None, [dossier(view, request)])
            self.progress("Reporting on targets", done + 1, len(views))
        # From the whole store, so that no selection changes a model's colour.
        everything = select(views[0].connection, {}).computed if views else []
        rankings = sorted(map(_ranking, everything), key=len, reverse=True)
    dossiers.sort(key=lambda d: (not d.scored, d.target.categorical, -d.scored, -len(d.weights)))
    made = Report(
        [completed(self, each, selection, as_of) for each in dossiers],
        colours(rankings),
        made_at=self.now(),
        selection={"as_of": as_of, **selection},
        staleness=found.table([], ()).staleness,
    )
    if output is not None:
        made.write(output)
    return made


def _ranking(view: View) -> list[str]:
    """Members by the weight that they have had and have now, then the other models."""
    rows, origin = view.results.weights((EARLIEST, LATEST)), pl.col("origin")
    emphasis = 1 / origin.n_unique() + 0.25 * (origin == origin.max())
    totals = rows.with_columns(pl.col("weight") * emphasis).group_by("model").agg(pl.sum("weight"))
    members = totals.sort(-pl.col("weight").round(9), "model")["model"]
    return list(dict.fromkeys([*members, *sorted(view.catalogue.roster.models)]))


def contents(self: Workspace) -> dict[str, Contents]:
    """The targets that have results, those with the most rounds and models first."""
    with query(self, {}) as found:
        listed = {}
        for view in found.computed:
            origins = view.scope.target.clock.exactly(
                pl.Series(view.results.origins(), dtype=pl.Int64)
            )
            version = (view.stored.revision, view.stored.run)
            size = (len(origins), len(view.catalogue.roster.models))
            listed[view.stored.name] = Contents([str(each) for each in origins], version, size)
    return dict(sorted(listed.items(), key=lambda item: item[1].size, reverse=True))


def chart(
    self: Workspace, name: str, *, as_of: Moment | None = None, **selection: Unpack[Selection]
) -> Chart:
    """One of the report's charts, such as "fan", "pit", "coverage" or "weights".

    It shows itself in a notebook, and `save` writes it as SVG or PNG.
    """
    return report(self, as_of=as_of, **selection).chart(name)
