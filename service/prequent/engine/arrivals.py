"""Sets what has arrived against what is stored: what repeats it, and what clashes with it.

Forecasts and outcomes go through the same two questions. Their frames have the columns of `key`,
a `date` (issued_at or as_of, null where undated) and `content`, a hash of the value.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import xxhash

from prequent.core.arrays import Floats
from prequent.core.stack import Stack, by_form
from prequent.engine.records import RETRACTED

RETRACTION_CONTENT = 0

_DATED = pl.col("date").is_not_null()


def content(form: str, labels: tuple[str, ...], numbers: Floats) -> pl.Series:
    """A hash of each forecast. It is compared within one process and never stored."""
    if form == RETRACTED:
        return pl.Series("content", np.full(len(numbers), RETRACTION_CONTENT, np.uint64))
    seed = xxhash.xxh3_64_intdigest(repr((form, labels)).encode())
    return pl.Series("content", numbers + 0.0).hash(seed)


def contents(forecasts: Stack) -> pl.Series:
    hashes = np.empty(len(forecasts), np.uint64)
    for rows, form in by_form(forecasts):
        hashes[rows] = content(form.name, form.labels, form.numbers).to_numpy()
    return pl.Series(hashes)


def clashes(incoming: pl.DataFrame, stored: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Arriving rows whose key and date have another value: in another source (`other_source`,
    `other_line`) or, where those are null, in the store. Two undated values count as one date."""
    on = [*key, "date"]
    others = pl.concat(
        [
            incoming.select(*on, "content", "source", "line"),
            stored.filter(_DATED).unique(on, keep="last").select(*on, "content"),
        ],
        how="diagonal",
    )
    others = others.filter(pl.struct(on).hash().is_duplicated())
    versions = others.unique([*on, "content"], keep="first").select(
        *on, other="content", other_source="source", other_line="line"
    )
    met = others.drop_nulls("source").join(versions, on=on, nulls_equal=True)
    return met.filter(pl.col("content") != pl.col("other"))


def with_repeats(
    incoming: pl.DataFrame, stored: pl.DataFrame, current: pl.DataFrame, key: Sequence[str]
) -> pl.DataFrame:
    """Adds the `block` and `row` of the stored version that a row repeats, or nulls.

    A dated row repeats the last of `stored` with its date. An undated one repeats the last of
    `current`.
    """
    on = [*key, "date"]
    undated = current.unique(key, keep="last").with_columns(date=pl.lit(None, pl.Int64))
    candidates = pl.concat(
        frame.select(*on, "content", "block", "row")
        for frame in (stored.filter(_DATED).unique(on, keep="last"), undated)
    )
    return incoming.join(
        candidates, on=[*on, "content"], how="left", nulls_equal=True, maintain_order="left"
    )
