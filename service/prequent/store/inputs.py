"""Reads a target's stored inputs for the engine."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from prequent.core.arrays import ranges
from prequent.engine.inputs import Inputs
from prequent.engine.settings import Target
from prequent.store import models, scenarios, targets
from prequent.store.batches import live
from prequent.store.blocks import FORECAST_ROW, OUTCOME, OUTCOME_ROW, load, names_by_id
from prequent.store.codec import unpack
from prequent.store.schema import batch_targets, batches, blocks

_ABOUT = {"block": pl.Int64, "delivery": pl.Int32, "stamp": pl.Int64}
_ABOUT_FORECASTS = _ABOUT | {
    "origin": pl.Int64,
    "restated": pl.Boolean,
    "width": pl.Int32,
    "form": pl.Categorical,
    "labels": pl.Categorical,
}


def read(connection: sa.Connection, target_id: int, target: Target) -> Inputs:
    is_outcome = blocks.c.form == OUTCOME
    forecasts = _rows(connection, target_id, ~is_outcome, _ABOUT_FORECASTS, FORECAST_ROW)
    outcomes = _rows(connection, target_id, is_outcome, _ABOUT, OUTCOME_ROW)
    outcomes = _with_ends(connection, target_id, outcomes)
    series, scenario, category = (
        names_by_id(connection, target_id, kind) for kind in ("series", "scenario", "category")
    )
    return Inputs(
        target,
        forecasts.with_columns(
            _named(forecasts["model"], models.names_by_id(connection)),
            _named(forecasts["scenario"], scenario),
            _named(forecasts["series"], series),
        ),
        outcomes.with_columns(
            _named(outcomes["series"], series), _named(outcomes["category"], category)
        ),
        partial(load, connection),
        models.rules(connection, target_id),
        models.excluded(connection, target_id),
        scenarios.priors(connection, target_id),
        partial(_peers, connection, target),
    )


def _peers(connection: sa.Connection, target: Target) -> list[Inputs]:
    group = target.settings.scenario_group
    return [
        read(connection, stored.id, stored.target)
        for stored in (targets.listing(connection).values() if group else ())
        if stored.target
        and stored.name != target.name
        and stored.target.settings.scenario_group == group
        and (stored.target.clock.kind == "integer") == (target.clock.kind == "integer")
    ]


def _rows(
    connection: sa.Connection,
    target_id: int,
    kind: sa.ColumnElement[bool],
    about: Mapping[str, Any],
    layout: np.dtype[np.void],
) -> pl.DataFrame:
    """A row per version, with the columns that it shares with the rest of its block."""
    columns = (
        *(blocks.c.id, batches.c.delivery, batch_targets.c.stamp, blocks.c.origin),
        *(batches.c.restated, blocks.c.width, blocks.c.form, blocks.c.labels),
    )
    found: Sequence[Any] = connection.execute(
        sa.select(*columns[: len(about)], blocks.c["keys"])
        .join(batches, batches.c.id == blocks.c.batch_id)
        .join(batch_targets, batch_targets.c.batch_id == blocks.c.batch_id)
        .where(blocks.c.target_id == target_id, batch_targets.c.target_id == target_id)
        .where(kind, live(blocks.c.batch_id))
    ).all()
    sizes = np.array([len(row[-1]) // layout.itemsize for row in found], np.int64)
    heads = pl.DataFrame([row[:-1] for row in found], schema=about, orient="row")
    rows = unpack(b"".join(row[-1] for row in found), layout)
    place = pl.Series("row", ranges(np.zeros_like(sizes), sizes))
    return rows.hstack(heads[np.repeat(np.arange(len(sizes)), sizes)]).with_columns(place)


def _with_ends(connection: sa.Connection, target_id: int, outcomes: pl.DataFrame) -> pl.DataFrame:
    """Adds `lower` and `upper`, which are null unless an outcome is only an interval."""
    mine = (blocks.c.target_id == target_id) & (blocks.c.form == OUTCOME) & (blocks.c.width > 0)
    query = sa.select(blocks.c.id, blocks.c.numbers).where(mine, live(blocks.c.batch_id))
    ends = np.full((len(outcomes), 2), np.nan)
    for block, data in connection.execute(query):
        ends[(outcomes["block"] == block).to_numpy()] = np.frombuffer(data, "<f8").reshape(-1, 2)
    return outcomes.hstack(pl.DataFrame(ends, ["lower", "upper"], orient="row").fill_nan(None))


def _named(ids: pl.Series, names: Mapping[int, str]) -> pl.Series:
    ordered = pl.Enum(sorted(set(names.values())))
    lookup = pl.Series(ids.name, [None, *names.values()], dtype=ordered)
    position = np.zeros(max(names, default=0) + 1, np.uint32)
    position[list(names)] = np.arange(1, len(names) + 1)
    return lookup.gather(position[ids.to_numpy()])
