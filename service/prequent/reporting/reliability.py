"""Reliability curves and the CORP split of a score, for events, categories and quantiles."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from prequent.core.arrays import Floats
from prequent.core.categories import Categories, Event
from prequent.core.corp import Reliability, event_reliability, quantile_reliability
from prequent.core.stack import Stack, by_form

PARTS = ("score", "miscalibration", "discrimination", "uncertainty")
COLUMNS = ("target", "model", "n", *PARTS)
CURVE_COLUMNS = ("target", "model", "forecast_from", "forecast_to", "recalibrated", "n")
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def reliability(
    scored: pl.DataFrame, forecasts: Stack, by: Sequence[str], levels: Floats, *, curve: bool
) -> pl.DataFrame:
    """`forecasts` has a row for each of `scored`. The curve has a row for each of its steps."""
    groups = scored.select(by).with_row_index("\0row").group_by(by).agg("\0row").sort(by)
    outcomes, frames = scored["outcome"].to_numpy(), []
    for number, own in enumerate(groups["\0row"]):
        rows = own.to_numpy().astype(np.int64)
        for label, found in _fits(forecasts.take(rows), outcomes[rows], levels):
            columns = _steps(found) if curve else _parts(found)
            frames.append(pl.DataFrame({"\0group": number, **label, **columns}))
    table = pl.concat(frames, how="diagonal")
    return groups.select(by)[table["\0group"]].hstack(table.drop("\0group"))


def _fits(
    forecasts: Stack, outcomes: Floats, levels: Floats
) -> Iterator[tuple[dict[str, object], Reliability]]:
    forms = [form for _, form in by_form(forecasts)]
    if isinstance(forms[0], Event):
        yield {}, event_reliability(forecasts.mean(), happened=outcomes)
    elif isinstance(forms[0], Categories):
        for position, name in enumerate(forms[0].labels):
            given = np.exp(forecasts.log_density(np.full(len(outcomes), float(position))))
            yield (
                {"category": name},
                event_reliability(given, happened=1.0 * (outcomes == position)),
            )
    else:
        if not any(form.states_uncertainty for form in forms):
            levels = np.array([0.5])
        for level, values in zip(levels.tolist(), forecasts.quantile(levels).T, strict=True):
            yield {"quantile": level}, quantile_reliability(values, outcomes=outcomes, level=level)


def _parts(found: Reliability) -> dict[str, object]:
    return {"n": int(found.n.sum())} | {name: getattr(found, name) for name in PARTS}


def _steps(found: Reliability) -> dict[str, object]:
    starts = np.flatnonzero(np.diff(found.recalibrated, prepend=-np.inf))
    return {
        "forecast_from": found.forecast[starts],
        "forecast_to": np.maximum.reduceat(found.forecast, starts),
        "recalibrated": found.recalibrated[starts],
        "n": np.add.reduceat(found.n, starts),
    }
