"""Reads a target's stored inputs for the engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from prequent.core.arrays import Ints
from prequent.engine.inputs import Inputs
from prequent.engine.settings import Target
from prequent.engine.stock import HOLDING, Stock
from prequent.store import models, scenarios, targets
from prequent.store.batches import live
from prequent.store.blocks import FORECAST_ROW, load, outcomes_of, rows_of
from prequent.store.schema import batch_targets, batches, blocks, names

_ORIGINS_PER_STATEMENT = 1000

_ABOUT = {"block": pl.Int64, "delivery": pl.Int32, "stamp": pl.Int64}
_ABOUT_FORECASTS = _ABOUT | {
    "origin": pl.Int64,
    "restated": pl.Boolean,
    "width": pl.Int32,
    "form": pl.Categorical,
    "labels": pl.Categorical,
}

# Building a statement takes longer than running it, so those for every target are built once.
_TARGET = sa.bindparam("target", type_=sa.Integer)
_MINE = (blocks.c.target_id == _TARGET) & live(blocks.c.batch_id)
_BLOCKS = (
    sa.select(blocks.c["keys"], blocks.c.id, batches.c.delivery, batch_targets.c.stamp)
    .join(batches, batches.c.id == blocks.c.batch_id)
    .join(batch_targets, batch_targets.c.batch_id == blocks.c.batch_id)
    .where(_MINE, batch_targets.c.target_id == _TARGET)
)
_OUTCOMES = _BLOCKS.add_columns(blocks.c.numbers).where(blocks.c.origin.is_(None))
_FORECASTS = (
    _BLOCKS.add_columns(blocks.c.origin, batches.c.restated, *blocks.c["width", "form", "labels"])
    .where(blocks.c.origin.is_not(None))
    .order_by(blocks.c.origin)
)
_FORECASTS_AT = _FORECASTS.where(blocks.c.origin.in_(sa.bindparam("origins", expanding=True)))
_HOLDINGS = (
    sa.select(blocks.c.origin, sa.func.count(), sa.func.max(blocks.c.id))
    .add_columns(sa.func.sum(sa.func.length(blocks.c["keys"])) // FORECAST_ROW.itemsize)
    .where(_MINE, blocks.c.origin.is_not(None))
    .group_by(blocks.c.origin)
    .order_by(blocks.c.origin)
)
_NAMES = sa.select(names.c.kind, names.c.id, names.c.text).where(names.c.target_id == _TARGET)


def read(connection: sa.Connection, target_id: int, target: Target) -> Inputs:
    reader = _Reader(connection, target_id)
    return replace(reader.without_forecasts(target), forecasts=reader.forecasts())


def stock(connection: sa.Connection, target_id: int, target: Target) -> Stock:
    reader = _Reader(connection, target_id)
    holdings = np.array(list(map(tuple, reader.run(_HOLDINGS))), HOLDING)
    inputs = reader.without_forecasts(target)
    return Stock(inputs, holdings, reader.forecasts, models.renames(connection))


class _Names:
    """Turns ids into an enum in text order. Id 0 stands for no name."""

    def __init__(self, by_id: Mapping[int, str]) -> None:
        ordered = pl.Enum(sorted(set(by_id.values())))
        self._lookup = pl.Series([None, *by_id.values()], dtype=ordered)
        self._position = np.zeros(max(by_id, default=0) + 1, np.uint32)
        self._position[list(by_id)] = np.arange(1, len(by_id) + 1)

    def of(self, ids: pl.Series) -> pl.Series:
        named: pl.Series = self._lookup[self._position[ids.to_numpy()]]
        return named.rename(ids.name)


class _Reader:
    def __init__(self, connection: sa.Connection, target_id: int) -> None:
        self._connection, self._target_id = connection, target_id
        by_id: dict[str, dict[int, str]] = {"series": {}, "scenario": {}, "category": {}}
        for kind, id_, text in self.run(_NAMES):
            by_id[kind][id_] = text
        by_id["model"] = models.names_by_id(connection)
        self._names = {kind: _Names(own) for kind, own in by_id.items()}

    def run(self, query: sa.Select[*tuple[Any, ...]], **values: object) -> Sequence[Any]:
        return self._connection.execute(query, {"target": self._target_id, **values}).all()

    def without_forecasts(self, target: Target) -> Inputs:
        connection, target_id = self._connection, self._target_id
        return Inputs(
            target,
            pl.DataFrame(),
            self._outcomes(),
            partial(load, connection),
            models.rules(connection, target_id),
            models.excluded(connection, target_id),
            scenarios.priors(connection, target_id),
            partial(_peers, connection, target),
        )

    def forecasts(self, origins: Ints | None = None) -> pl.DataFrame:
        found = self.run(_FORECASTS) if origins is None else list(self._at(origins))
        heads = pl.DataFrame([row[1:] for row in found], _ABOUT_FORECASTS, orient="row")
        return self._named(rows_of(heads, [row[0] for row in found], FORECAST_ROW))

    def _at(self, origins: Ints) -> Iterator[Any]:
        for start in range(0, len(origins), _ORIGINS_PER_STATEMENT):
            some = origins[start : start + _ORIGINS_PER_STATEMENT]
            yield from self.run(_FORECASTS_AT, origins=some.tolist())

    def _outcomes(self) -> pl.DataFrame:
        found = self.run(_OUTCOMES)
        heads = pl.DataFrame([row[1:-1] for row in found], _ABOUT, orient="row")
        return self._named(outcomes_of(heads, [(row[0], row[-1]) for row in found]))

    def _named(self, rows: pl.DataFrame) -> pl.DataFrame:
        kinds = self._names
        return pl.DataFrame(
            [kinds[each.name].of(each) if each.name in kinds else each for each in rows]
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
