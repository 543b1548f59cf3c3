"""Targets that follow the same rules of time, and so can be taken in as if they were one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl
import sqlalchemy as sa

from prequent.engine.clock import Span
from prequent.engine.inputs import Inputs
from prequent.engine.settings import Target
from prequent.store import blocks, windows

_NONE = pl.DataFrame()


@dataclass
class Cohort:
    """`target` is any one of them."""

    connection: sa.Connection
    target: Target
    step: Span | None
    ids: list[int] = field(default_factory=list)

    def inputs(self, forecasts: pl.DataFrame = _NONE, outcomes: pl.DataFrame = _NONE) -> Inputs:
        load = partial(blocks.load, self.connection)
        return Inputs(self.target, forecasts, outcomes, load, known_step=self.step)

    def own(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(pl.col("target").is_in(self.ids))


def cohorts_of(
    connection: sa.Connection, targets: Mapping[int, Target], arriving: pl.DataFrame
) -> list[Cohort]:
    """`arriving` has the target, origin and time of the forecasts that are about to be stored."""
    steps = _inferred_steps(connection, targets, arriving)
    found: dict[object, Cohort] = {}
    for target_id, target in targets.items():
        settings = target.settings
        step = Span.parse(settings.step) if settings.step else steps[target_id]
        # Where absent rows are zeros, one series' outcomes speak for the target's others.
        apart = settings.absent == "zero" and target_id
        kind = (target.clock, target.categorical, settings, step, apart)
        found.setdefault(kind, Cohort(connection, target, step)).ids.append(target_id)
    return list(found.values())


def _inferred_steps(
    connection: sa.Connection, targets: Mapping[int, Target], arriving: pl.DataFrame
) -> dict[int, Span]:
    unstated = [target_id for target_id, target in targets.items() if not target.settings.step]
    if not unstated:
        return {}
    columns = ["target", "origin", "time"]
    tasks = pl.concat(each[columns] for each in (windows.outline(connection, unstated), arriving))
    tasks = tasks.unique().sort(columns)
    traits = tasks.group_by("target").agg(pl.struct("origin", "time").hash().sum())
    trait_of = dict(traits.iter_rows())
    known: dict[object, Span] = {}
    steps = {}
    for target_id in unstated:
        target = targets[target_id]
        if (kind := (target.clock, target.horizon_steps, trait_of.get(target_id))) not in known:
            own = tasks.filter(pl.col("target") == target_id)
            known[kind] = Cohort(connection, target, None).inputs(own).step
        steps[target_id] = known[kind]
    return steps
