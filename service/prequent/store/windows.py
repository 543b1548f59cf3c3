"""Reads the part of some targets' inputs that concerns some rounds or times.

Rows are as `Inputs` has them, with a `target`, and with ids in place of names. No two targets share
a series' id, so the engine's rules can be applied to many like targets at once.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from prequent.engine.clock import EARLIEST
from prequent.store.batches import among, live
from prequent.store.blocks import FORECAST_ROW, OUTCOME, outcomes_of, rows_of
from prequent.store.schema import batch_targets, batches, blocks, targets

_HEADS: dict[str, tuple[Any, Any]] = {
    "block": (blocks.c.id, pl.Int64),
    "target": (blocks.c.target_id, pl.Int32),
    "delivery": (batches.c.delivery, pl.Int32),
    "stamp": (batch_targets.c.stamp, pl.Int64),
    "origin": (blocks.c.origin, pl.Int64),
    "restated": (batches.c.restated, pl.Boolean),
    "form": (blocks.c.form, pl.Categorical),
    "size": (sa.func.length(blocks.c["keys"]), pl.Int64),
    "first": (blocks.c.first_time, pl.Int64),
    "last": (blocks.c.last_time, pl.Int64),
}
_DESCRIBED = (batch_targets.c.batch_id == blocks.c.batch_id) & (
    batch_targets.c.target_id == blocks.c.target_id
)
_OF_FORECASTS, _OF_OUTCOMES = blocks.c.origin.is_not(None), blocks.c.origin.is_(None)


def of_rounds(connection: sa.Connection, rounds: pl.DataFrame) -> pl.DataFrame:
    """The forecasts for each `target` and `origin` in the frame."""
    origins = blocks.c.origin.between(rounds["origin"].min(), rounds["origin"].max())
    heads = _heads(connection, rounds["target"].unique().to_list(), origins)
    return _forecasts(connection, heads.join(rounds, ["target", "origin"], "semi"))


def forecasts_for(
    connection: sa.Connection, target_ids: Collection[int], times: pl.Series, most: int
) -> pl.DataFrame:
    """Those within the range of the `times`, from the newest blocks that hold about `most`."""
    heads = _heads(connection, target_ids, _OF_FORECASTS, *_overlapping(times))
    before = pl.col("size").cum_sum() - pl.col("size")
    heads = heads.sort("origin", "block", descending=True)
    heads = heads.filter(before < most * FORECAST_ROW.itemsize)
    return _within(_forecasts(connection, heads), times)


def outcomes_for(
    connection: sa.Connection, target_ids: Collection[int], times: pl.Series
) -> pl.DataFrame:
    """Every version of those within the range of the `times`."""
    heads = _heads(connection, target_ids, _OF_OUTCOMES, *_overlapping(times))
    return _within(_outcomes(connection, heads), times)


def outcomes_at(
    connection: sa.Connection, target_ids: Collection[int], times: pl.Series
) -> pl.DataFrame:
    """Every version of those at the `times` alone, so that one old revision reads little."""
    heads = _heads(connection, target_ids, _OF_OUTCOMES, *_overlapping(times))
    wanted = times.fill_null(EARLIEST).unique().sort()
    holds = wanted.search_sorted(heads["last"], "right") > wanted.search_sorted(
        heads["first"], "left"
    )
    rows = _outcomes(connection, heads.filter(holds))
    return rows.filter(pl.col("time").fill_null(EARLIEST).is_in(wanted.implode()))


def outline(connection: sa.Connection, target_ids: Collection[int]) -> pl.DataFrame:
    """Each `target`, `origin` and `time` that has a forecast. No keys are read."""
    query = sa.select(blocks.c.target_id, blocks.c.origin, blocks.c.times).distinct()
    query = query.where(among(blocks.c.target_id, target_ids), _OF_FORECASTS)
    found = connection.execute(query.where(live(blocks.c.batch_id))).all()
    schema = pl.Schema({"target": pl.Int32, "origin": pl.Int64})
    heads = pl.DataFrame([row[:2] for row in found], schema, orient="row")
    return rows_of(heads, [row[2] for row in found], np.dtype([("time", "<i8")])).drop("row")


def forms(connection: sa.Connection, target_ids: Collection[int]) -> pl.DataFrame:
    """Each `target` and `form` that has a forecast."""
    query = sa.select(blocks.c.target_id, blocks.c.form).distinct()
    query = query.where(among(blocks.c.target_id, target_ids), _OF_FORECASTS)
    found = [tuple(row) for row in connection.execute(query.where(live(blocks.c.batch_id)))]
    return pl.DataFrame(found, {"target": pl.Int32, "form": pl.String}, orient="row")


def holdings(
    connection: sa.Connection, target_ids: Collection[int]
) -> dict[int, tuple[str | None, bool]]:
    """For each target, a form of its newest round if it has one, and whether it has outcomes."""
    own = sa.select(blocks.c.form).where(blocks.c.target_id == targets.c.id)
    own = own.where(live(blocks.c.batch_id)).limit(1)
    forms = (own.where(_OF_FORECASTS).order_by(blocks.c.origin.desc()), own.where(_OF_OUTCOMES))
    query = sa.select(targets.c.id, *(form.scalar_subquery() for form in forms))
    found = connection.execute(query.where(among(targets.c.id, target_ids)))
    return {target: (form, other == OUTCOME) for target, form, other in found}


def _overlapping(times: pl.Series) -> list[sa.ColumnElement[bool]]:
    """A block's range starts at EARLIEST, which stands for no time, if a row has none."""
    times = times.fill_null(EARLIEST)
    return [blocks.c.last_time >= times.min(), blocks.c.first_time <= times.max()]


def _within(rows: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    inside = pl.col("time").is_between(pl.lit(times.min()), pl.lit(times.max()))
    return rows.filter(inside | (pl.col("time").is_null() & times.has_nulls()))


def _heads(
    connection: sa.Connection, target_ids: Collection[int], *conditions: sa.ColumnElement[bool]
) -> pl.DataFrame:
    query = (
        sa.select(*(column for column, _ in _HEADS.values()))
        .join_from(blocks, batches, batches.c.id == blocks.c.batch_id)
        .join(batch_targets, _DESCRIBED)
        .where(among(blocks.c.target_id, target_ids), live(blocks.c.batch_id), *conditions)
    )
    schema = {name: kind for name, (_, kind) in _HEADS.items()}
    found = [tuple(row) for row in connection.execute(query)]
    return pl.DataFrame(found, schema, orient="row").sort("block")


def _outcomes(connection: sa.Connection, heads: pl.DataFrame) -> pl.DataFrame:
    found = _contents(connection, heads, blocks.c["keys"], blocks.c.numbers)
    rows = outcomes_of(heads.select("block", "target", "delivery", "stamp"), found)
    return rows.with_columns(pl.when(pl.col("category") != 0).then("category"))


def _forecasts(connection: sa.Connection, heads: pl.DataFrame) -> pl.DataFrame:
    heads = heads.sort("block")
    packed = [keys for (keys,) in _contents(connection, heads, blocks.c["keys"])]
    return rows_of(heads.drop("size", "first", "last"), packed, FORECAST_ROW)


def _contents(connection: sa.Connection, heads: pl.DataFrame, *columns: Any) -> Sequence[Any]:
    if heads.is_empty():
        return []
    query = sa.select(*columns).where(among(blocks.c.id, heads["block"].to_list()))
    return connection.execute(query.order_by(blocks.c.id)).all()
