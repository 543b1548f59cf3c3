"""`Monitor`: every operation, as a method."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Concatenate

lazy import pandas as pd

from prequent.monitor import (
    access,
    alarms,
    backtest,
    bounds,
    configuration,
    diagnostics,
    expansion,
    exports,
    forecasts,
    intake,
    listings,
    mending,
    purge,
    questions,
    recalibration,
    report,
    scenarios,
    scores,
    status,
    supposition,
    totals,
    upkeep,
)
from prequent.monitor.workspace import Workspace
from prequent.reporting.table import Table


def _as_pandas[**P](
    table: Callable[Concatenate[Workspace, P], Table],
) -> Callable[Concatenate[Workspace, P], pd.DataFrame]:
    @wraps(table, assigned=("__name__", "__doc__"))
    def method(self: Workspace, /, *args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        result = table(self, *args, **kwargs)
        if result.staleness:
            warnings.warn(result.staleness, stacklevel=2)
        frame = result.frame.to_pandas()
        frame.attrs["notes"] = result.notes
        return frame

    return method


class Monitor(Workspace):
    """A store of forecasts and outcomes, and all that can be done with it.

    Tables come back as pandas frames. One that is out of date also gives a warning.
    """

    ingest_forecasts = intake.ingest_forecasts
    ingest_outcomes = intake.ingest_outcomes
    ingest_hub = intake.ingest_hub
    ingest_export = exports.ingest_export
    export_store = exports.export_store
    export_submission = exports.export_submission

    set_target = configuration.set_target
    set_models = configuration.set_models

    set_scenario = scenarios.set_scenario

    undo = mending.undo
    exclude = mending.exclude
    retract_forecasts = mending.retract_forecasts
    retract_outcomes = mending.retract_outcomes
    rename_model = mending.rename_model

    recalibrate = recalibration.recalibrate

    backup = upkeep.backup
    restore = upkeep.restore
    check = upkeep.check
    compact = upkeep.compact
    upgrade = upkeep.upgrade
    purge = purge.purge

    create_token = access.create_token
    revoke_token = access.revoke_token
    resume_tokens = access.resume_tokens
    tokens = _as_pandas(access.tokens)
    drop_notifications = status.drop_notifications
    notifications = _as_pandas(status.notifications)
    status = _as_pandas(status.status)

    chart = report.chart
    report = report.report

    forecast = _as_pandas(forecasts.forecast)
    weights = _as_pandas(forecasts.weights)
    audit = _as_pandas(forecasts.audit)
    bounds_record = _as_pandas(bounds.bounds_record)
    pbox = bounds.pbox
    total = _as_pandas(totals.total)
    bounds = _as_pandas(bounds.bounds)
    calibration = _as_pandas(scores.calibration)
    pit = _as_pandas(scores.pit)
    coverage = _as_pandas(scores.coverage)
    scores = _as_pandas(scores.scores)

    backtest = _as_pandas(backtest.backtest)
    expand = _as_pandas(expansion.expand)

    acknowledge = alarms.acknowledge
    worst_series = _as_pandas(alarms.worst_series)
    alarms = _as_pandas(alarms.alarms)
    compare = _as_pandas(diagnostics.compare)
    reliability = _as_pandas(diagnostics.reliability)
    errors = _as_pandas(diagnostics.errors)

    ask = _as_pandas(questions.ask)
    suppose = _as_pandas(supposition.suppose)
    scenarios = _as_pandas(scenarios.scenarios)

    targets = _as_pandas(listings.targets)
    models = _as_pandas(listings.models)
    late = _as_pandas(listings.late)
    outcomes = _as_pandas(listings.outcomes)
    batches = _as_pandas(listings.batches)
    runs = _as_pandas(listings.runs)
