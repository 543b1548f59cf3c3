"""Assigns each change in a task's outcome to the step that first hears of it."""

import numpy as np
import polars as pl

from prequent.core.arrays import Ints
from prequent.engine.knowledge import ends, starts


def _step(origins: Ints) -> pl.Expr:
    """The first round that knew it: `as_of` is at or before that round's origin."""
    return pl.lit(pl.Series(origins)).search_sorted(pl.col("as_of")).cast(pl.Int64)


def with_knowledge(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    """Adds `known` (at its own origin) and `lag` (in rounds, until the outcome first counted)."""
    firsts = changes.with_columns(step=_step(origins)).group_by("task")
    first = firsts.agg(heard=pl.min("step"), counted=pl.col("step").filter("counts").min())
    return tasks.join(first, on="task", how="left", maintain_order="left").select(
        *tasks.columns,
        known=(pl.col("heard") <= pl.col("round")).fill_null(False),
        lag=(pl.col("counted") - pl.col("round")).fill_null(1).clip(1),
    )


def news(tasks: pl.DataFrame, changes: pl.DataFrame, origins: Ints) -> pl.DataFrame:
    value = pl.col("value")
    return (
        changes.filter("counts", ~pl.lit(tasks["known"]).gather("task"))
        .with_columns(
            step=_step(origins), spell=(starts("task") | value.shift().is_nan()).cum_sum()
        )
        .with_columns(pl.col("value", "as_of").first().over("spell").name.prefix("first_"))
        .filter(ends("task", "step"))
        .with_columns(previous=pl.when(starts("task")).then(np.nan).otherwise(value.shift()))
        .filter(value != pl.col("previous"))
        .with_columns(fresh=starts("task"))
        .select("step", "task", "previous", "value", "as_of", "first_value", "first_as_of", "fresh")
        .sort("step", "task")
    )
