"""The layouts that tables come in. To add one, write its two functions and list it here."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from prequent.ingest.layouts import hubverse, libraries, native, older_hub, sheets, wide
from prequent.ingest.rows import Rows
from prequent.ingest.table import Table


class Layout(NamedTuple):
    fits: Callable[[Table], bool]
    translate: Callable[[Table], Iterable[Rows]]


# In order of trial. The last takes whatever is left, and says what it lacks.
FORECAST_LAYOUTS = {
    "wide": Layout(wide.fits, wide.translate),
    "hubverse": Layout(hubverse.is_model_output, hubverse.model_output),
    "older-hub": Layout(older_hub.fits, older_hub.translate),
    "prophet": Layout(libraries.is_prophet, libraries.prophet),
    "chronos": Layout(libraries.is_chronos, libraries.chronos),
    "autogluon": Layout(libraries.is_autogluon, libraries.autogluon),
    "darts": Layout(libraries.is_darts, libraries.darts),
    "statsforecast": Layout(libraries.is_statsforecast, libraries.statsforecast),
    "native": Layout(lambda _: True, native.forecasts),
}

OUTCOME_LAYOUTS = {
    "oracle-output": Layout(hubverse.is_oracle_output, hubverse.oracle_output),
    "time-series": Layout(hubverse.is_time_series, hubverse.time_series),
    "wide": Layout(sheets.fits, sheets.translate),
    "native": Layout(lambda _: True, native.outcomes),
}


def translate(table: Table, layouts: dict[str, Layout]) -> Iterable[Rows]:
    named = layouts.get(table.options.get("layout") or "")
    return (named or next(layout for layout in layouts.values() if layout.fits(table))).translate(
        table
    )
