"""Chooses the charts that suit a target's forms of forecast and its data.

A new chart is one more `yield` here. The page places it by what it follows: a series, a model or
neither.
"""

from collections.abc import Iterator

import polars as pl

from prequent.engine.settings import COMPOSITE
from prequent.reporting.charts import calibration, history, rounds
from prequent.reporting.charts.chart import Chart
from prequent.reporting.charts.fan import fan
from prequent.reporting.charts.palette import WARM, Colours
from prequent.reporting.report.dossier import Dossier, Outlook, Record
from prequent.reporting.report.mixer import density

_LEAST_OUTCOMES = 5
_Named = Iterator[tuple[str, Chart]]


def figures(dossier: Dossier, colours: Colours) -> dict[str, Chart]:
    charts = dict(_of_round(dossier.outlook, colours, dossier.subject))
    if dossier.scored >= _LEAST_OUTCOMES:
        charts |= _of_record(dossier.record, colours)
    if dossier.weights["model"].n_unique() > 1:
        listed = set(dossier.record.board["model"])
        own = {model: colour for model, colour in colours.items() if model in listed}
        if dossier.subject != COMPOSITE:
            own.setdefault(dossier.subject, colours[COMPOSITE])
        charts["weights"] = history.weights(dossier.weights, own)
    if len(dossier.scenarios) and dossier.scenarios["scenario"].n_unique() > 1:
        charts["scenarios"] = history.scenarios(dossier.scenarios)
    return charts


def _of_round(outlook: Outlook, colours: Colours, subject: str) -> _Named:
    composite = outlook.composite
    if composite.is_empty():
        return
    names = ("composite", "track", "members", "envelope", "published", "outcomes")
    tables: dict[str, pl.DataFrame] = {name: getattr(outlook, name) for name in names}
    if "category" in composite.columns:
        yield "fan", rounds.categories(composite)
    elif "probability" in composite.columns:
        yield "fan", rounds.events(tables)
    else:
        if composite["time"].n_unique() > 1 or (composite["time"].count() and len(outlook.track)):
            if outlook.own_track is None:
                yield "fan", fan(tables, colours)
            else:
                own = {
                    "composite": outlook.members.drop("model"),
                    "track": outlook.own_track,
                    "members": composite.with_columns(model=pl.lit(COMPOSITE)),
                    "outcomes": outlook.outcomes,
                }
                yield "fan", fan(own, {**colours, COMPOSITE: WARM}, subject)
        yield "spread", rounds.spread(tables, colours)
        if len(outlook.audit) and (outlook.audit["variance"] > 0).any():
            yield "audit", rounds.audit(outlook.audit)
        if outlook.mixer:
            yield "density", rounds.density(density(outlook.mixer.tasks))


def _of_record(record: Record, colours: Colours) -> _Named:
    if len(record.pit):
        yield "pit", calibration.pit(record.pit, colours)
        yield "coverage", calibration.coverage(record.coverage, colours)
    if len(record.reliability):
        yield "reliability", calibration.reliability(record.reliability, colours)
    if len(record.errors) and record.errors["origin"].n_unique() > 1:
        yield "errors", calibration.errors(record.errors, colours)
    if len(record.weakness) and record.weakness.n_unique(["series", "horizon"]) > 1:
        yield "weakness", calibration.weakness(record.weakness, record.weakness_measure)
