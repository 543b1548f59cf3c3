"""The as-of rule: when each version of each outcome became known."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import polars as pl

from prequent.engine.clock import EARLIEST, LATEST
from prequent.engine.columns import attached, closing, integers, opening, sort_key
from prequent.engine.inputs import Inputs
from prequent.engine.settings import Release

OUTCOME_KEY = ["series", "time", "origin", "horizon"]

_AS_OF, _VALUE = pl.col("as_of"), pl.col("value")
_WITHDRAWN = (_VALUE.is_nan() & pl.col("lower").is_null()).fill_null(False)
# An outcome may be limited to one round, or to one horizon.
_LIMITS = pl.sum_horizontal(pl.col("origin_of", "horizon_of").is_not_null())
_APPLIES = pl.all_horizontal(
    (pl.col(f"{name}_of") == pl.col(name)) | pl.col(f"{name}_of").is_null()
    for name in ("origin", "horizon")
)


@cache
def starts(*columns: str) -> pl.Expr:
    """In a sorted frame, marks the first row of each run of equal keys."""
    differs = [pl.col(name).ne_missing(pl.col(name).shift()) for name in columns]
    return pl.any_horizontal(pl.int_range(pl.len()) == 0, *differs)


@cache
def ends(*columns: str) -> pl.Expr:
    return starts(*columns).shift(-1, fill_value=True)


def releases(inputs: Inputs) -> pl.DataFrame:
    """Every release of every outcome in order, with `as_of` filled in.

    Adds `outcome`, a number for each key; `undated`; `as_usual`, for those dated by their time;
    `first`, which marks an outcome's first release; and `changed`, which marks that and each later
    one with another value.
    """
    rows = inputs.outcomes.with_columns(undated=_AS_OF.is_null(), as_usual=False)
    if rows["undated"].any():
        rows = _without_overruled(_date(rows, inputs))
    key = sort_key(rows, *OUTCOME_KEY)
    moments = attached(rows[["as_of", "delivery"]], {"key": key})
    order = np.argsort(sort_key(moments, "key", "as_of", "delivery"), kind="stable")
    order = order[closing(key[order], integers(rows["as_of"])[order])]
    rows = attached(rows[order], {"outcome": np.cumsum(opening(key[order]), dtype=np.uint32)})
    changed = starts("outcome", "value", "category", "lower", "upper")
    if rows["undated"].any():
        rows = rows.filter(changed | ~pl.col("undated"))
    if rows.select(_WITHDRAWN.any()).item():
        # A withdrawal before any value withdraws nothing, and must not make the outcome known.
        rows = rows.filter((~_WITHDRAWN).cum_sum().over("outcome") > 0)
    return rows.with_columns(first=starts("outcome"), changed=changed)


def _date(rows: pl.DataFrame, inputs: Inputs) -> pl.DataFrame:
    delay, delivery = inputs.target.settings.delay, pl.col("delivery")
    usual = pl.lit(rows["time"] + 1 if delay is None else inputs.later(rows["time"], delay))
    is_first = delivery == delivery.min().over(OUTCOME_KEY)
    stamp = pl.col("stamp")
    if inputs.target.clock.kind == "integer":
        # Such a clock has no present, but a change cannot be older than what it changes.
        stated = _AS_OF.fill_null(EARLIEST).cum_max()
        stored = stated.over(OUTCOME_KEY, order_by=[delivery, ~pl.col("undated")])
        stamp = pl.max_horizontal(stamp, stored)
    assumed = (
        pl.when(is_first).then(usual.fill_null(stamp)).otherwise(pl.max_horizontal(usual, stamp))
    )
    as_usual = pl.col("undated") & is_first & pl.col("time").is_not_null()
    return rows.with_columns(_AS_OF.fill_null(assumed), as_usual=as_usual)


def _without_overruled(rows: pl.DataFrame) -> pl.DataFrame:
    """An undated change has the last word over what was stored before it, however that is dated.

    A date means the end of its day, so this morning's value would otherwise undo noon's correction.
    """
    change = pl.col("undated") & ~pl.col("as_usual")
    if not rows.select(change.any()).item():
        return rows
    changed_at = pl.when(change).then(_AS_OF).otherwise(LATEST).cum_min(reverse=True)
    ordered = rows.sort("delivery", ~change, maintain_order=True)
    return ordered.filter(changed_at.over(OUTCOME_KEY) >= _AS_OF)


def for_tasks(
    tasks: pl.DataFrame, released: pl.DataFrame, *, release: Release | None, absent_is_zero: bool
) -> pl.DataFrame:
    """The changes in each task's outcome: task, as_of and value (NaN once withdrawn), in order.

    `counts` marks the rows that the choice of release lets through. The others still say that
    the outcome was known. One that is only an interval has `lower`, `upper` and a NaN value.
    """
    told = ["as_of", "value", "counts", "lower", "upper"]
    offered = chosen(released, release)[[*OUTCOME_KEY, *told]]
    changes = tasks[["task", *OUTCOME_KEY]].join(
        offered, on=["series", "time"], nulls_equal=True, suffix="_of"
    )
    changes = changes.filter(_APPLIES).select("task", *told, own=_LIMITS)
    if absent_is_zero:
        changes = pl.concat([_implied_zeros(tasks, released, changes), changes], how="diagonal")
    # Of two versions at one moment, that for this round or horizon alone has the last word.
    key = pl.Series("key", sort_key(changes, "task", "as_of", "counts", "own"))
    return changes[["task", *told]].sort(key, "value")


def chosen(released: pl.DataFrame, release: Release | None) -> pl.DataFrame:
    """The releases that the choice lets through, marked by `counts`, and the first ones."""
    return released.with_columns(counts=_counts(release)).filter(pl.col("counts") | pl.col("first"))


def _counts(release: Release | None) -> pl.Expr:
    if release is None or release == "latest":
        return pl.col("changed")
    # A withdrawal voids the releases before it, so the count starts again.
    spell = (pl.col("first") | _WITHDRAWN).cum_sum()
    return _WITHDRAWN | (
        (~_WITHDRAWN).cum_sum().over(spell) == (1 if release == "first" else release)
    )


def reached(rows: pl.DataFrame, released: pl.DataFrame) -> pl.DataFrame:
    """The rows whose `time` any series' outcomes have reached or passed, with that `as_of`."""
    firsts = (
        released.drop_nulls("time")
        .group_by("time")
        .agg(_AS_OF.min())
        .sort("time")
        .with_columns(_AS_OF.cum_min(reverse=True))
    )
    timed = rows.drop_nulls().sort("time")
    return timed.join_asof(firsts, on="time", strategy="forward").drop_nulls()


def _implied_zeros(
    tasks: pl.DataFrame, released: pl.DataFrame, changes: pl.DataFrame
) -> pl.DataFrame:
    """An absent row is zero from the moment that any series has an outcome that late or later."""
    stated = changes.group_by("task").agg(stated=_AS_OF.min())
    return (
        reached(tasks.select("task", "time"), released)
        .join(stated, on="task", how="left")
        .filter(pl.col("stated").is_null() | (pl.col("stated") > _AS_OF))
        .select("task", "as_of", value=0.0, counts=True)
    )


def number_categories(released: pl.DataFrame, categories: Sequence[str]) -> pl.DataFrame:
    """A category's value is its position. One that no forecast names lies past the last."""
    category = pl.col("category").cast(pl.String)
    position = category.replace_strict(
        list(categories), range(len(categories)), default=len(categories), return_dtype=pl.Float64
    )
    return released.with_columns(value=pl.when(category.is_null()).then(_VALUE).otherwise(position))
