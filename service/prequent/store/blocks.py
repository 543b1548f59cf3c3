"""Forecasts and outcomes, kept as blocks of packed rows.

A forecast block holds one batch's forecasts for one round, in one form. An outcome block has the
form OUTCOME, and no numbers unless it holds intervals: then each row has two ends, or NaN.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sa

from prequent.core.arrays import Floats, Ints
from prequent.core.forms import FORMS
from prequent.core.stack import Stack
from prequent.engine.clock import EARLIEST
from prequent.engine.knowledge import starts
from prequent.store import models
from prequent.store.batches import live
from prequent.store.codec import pack
from prequent.store.schema import blocks, names, repeats

OUTCOME = "outcome"

FORECAST_ROW = np.dtype(
    [
        ("model", "<i4"),
        ("scenario", "<i4"),
        ("series", "<i4"),
        ("time", "<i8"),
        ("issued_at", "<i8"),
    ]
)
OUTCOME_ROW = np.dtype(
    [
        *(("series", "<i4"), ("category", "<i4")),
        *((name, "<i8") for name in ("time", "origin", "horizon", "as_of")),
        ("value", "<f8"),
    ]
)

_BLOCK_BYTES = 16_000_000
_ROWS_PER_STATEMENT = 500


def names_by_id(connection: sa.Connection, target_id: int, kind: str) -> dict[int, str]:
    mine = (names.c.target_id == target_id) & (names.c.kind == kind)
    return dict(connection.execute(sa.select(names.c.id, names.c.text).where(mine)).all())


def _numbered(connection: sa.Connection, target_id: int, column: pl.Series) -> pl.Series:
    """Ids for a column of names, or 0 for a null. Unknown names are added."""
    kind, wanted = column.name, column.drop_nulls().unique().to_list()
    if kind == "model":
        ids = models.ids(connection, wanted)
    else:
        if new := sorted(set(wanted) - set(names_by_id(connection, target_id, kind).values())):
            rows = [{"target_id": target_id, "kind": kind, "text": text} for text in new]
            connection.execute(names.insert(), rows)
        ids = {text: id_ for id_, text in names_by_id(connection, target_id, kind).items()}
    return column.replace_strict(list(ids), list(ids.values()), default=0, return_dtype=pl.Int32)


def add_forecasts(
    connection: sa.Connection,
    target_id: int,
    rows: pl.DataFrame,
    parts: Sequence[tuple[str, tuple[str, ...], Floats]],
) -> None:
    """Each row has its keys, its `batch`, and the `part` and `place` of its numbers."""
    ids = [_numbered(connection, target_id, rows[name]) for name in ("model", "scenario", "series")]
    rows = rows.with_columns(ids).sort("origin", "batch", "part", maintain_order=True)
    keys, place = pack(rows, FORECAST_ROW), rows["place"].to_numpy()
    heads = rows.with_row_index().filter(starts("origin", "batch", "part"))

    def made() -> Iterator[dict[str, Any]]:
        described = heads.select("origin", "batch", "part").iter_rows()
        runs = pairwise([*heads["index"], len(rows)])
        for (origin, batch, part), run in zip(described, runs, strict=False):
            form, labels, numbers = parts[part]
            for piece in _pieces(*run, FORECAST_ROW.itemsize + 8 * numbers.shape[1]):
                yield {
                    **{"target_id": target_id, "batch_id": batch, "origin": origin},
                    **{"form": form, "labels": json.dumps(labels), "width": numbers.shape[1]},
                    "keys": keys[piece].tobytes(),
                    "numbers": numbers[place[piece]].astype("<f8", copy=False).tobytes(),
                }

    _insert(connection, made())


def add_outcomes(connection: sa.Connection, target_id: int, rows: pl.DataFrame) -> None:
    ids = [_numbered(connection, target_id, rows[name]) for name in ("series", "category")]
    rows = rows.with_columns(*ids, pl.col("value").fill_null(0)).sort("batch", maintain_order=True)
    keys = pack(rows, OUTCOME_ROW)
    heads = rows.with_row_index().filter(starts("batch"))
    width = 2 if rows["lower"].count() else 0
    ends = (
        rows.select(pl.col("lower", "upper").cast(pl.Float64)).to_numpy()[:, :width].astype("<f8")
    )
    shared = {"target_id": target_id, "form": OUTCOME, "labels": "[]", "width": width}
    made = (
        shared
        | {"batch_id": batch, "keys": keys[piece].tobytes(), "numbers": ends[piece].tobytes()}
        for batch, run in zip(heads["batch"], pairwise([*heads["index"], len(rows)]), strict=False)
        for piece in _pieces(*run, OUTCOME_ROW.itemsize)
    )
    _insert(connection, made)


def _pieces(start: int, stop: int, row_bytes: int) -> Iterator[slice]:
    most = max(_BLOCK_BYTES // row_bytes, 1)
    return (slice(first, min(first + most, stop)) for first in range(start, stop, most))


def _insert(connection: sa.Connection, made: Iterator[dict[str, Any]]) -> None:
    while some := list(islice(made, _ROWS_PER_STATEMENT)):
        connection.execute(blocks.insert(), some)


def load(connection: sa.Connection, block: Ints, row: Ints) -> Stack:
    """The forecasts at those places, in that order."""
    order = np.argsort(block, kind="stable")
    ids, first = np.unique(block[order], return_index=True)
    wanted = iter(np.split(row[order], first[1:]))
    query = sa.select(blocks.c.form, blocks.c.labels, blocks.c.width, blocks.c.numbers)
    labels: dict[str, tuple[str, ...]] = {}
    pieces = []
    for start in range(0, len(ids), _ROWS_PER_STATEMENT):
        some = blocks.c.id.in_(ids[start : start + _ROWS_PER_STATEMENT].tolist())
        for form, text, width, data in connection.execute(query.where(some).order_by(blocks.c.id)):
            if text not in labels:
                labels[text] = tuple(json.loads(text))
            numbers = np.frombuffer(data, "<f8").reshape(-1, width)[next(wanted)]
            pieces.append(FORMS[form](numbers, labels[text]))
    stack = Stack.of(pieces)
    del pieces
    return stack.take(np.argsort(order))


def add_repeats(connection: sa.Connection, rows: pl.DataFrame) -> None:
    """Notes that each `batch` also held the stored version at `block` and `row`."""
    made = []
    for block, batch, undated, places in (
        rows.group_by("block", "batch", "undated").agg("row").rows()
    ):
        mask = np.packbits(np.bincount(places) > 0).tobytes()
        made.append({"block_id": block, "batch_id": batch, "undated": undated, "mask": mask})
    if made:
        connection.execute(repeats.insert(), made)


def hand_over(connection: sa.Connection, undone: int) -> None:
    """Gives later batches their own copies of the rows of an undone batch that they repeated."""
    query = sa.select(blocks, repeats.c.batch_id.label("heir"), repeats.c.undated, repeats.c.mask)
    query = query.join(repeats).where(blocks.c.batch_id == undone, live(repeats.c.batch_id))
    for found in connection.execute(query.order_by(repeats.c.batch_id)).mappings().all():
        layout, date = (
            (OUTCOME_ROW, "as_of") if found["form"] == OUTCOME else (FORECAST_ROW, "issued_at")
        )
        rows = np.flatnonzero(np.unpackbits(np.frombuffer(found["mask"], np.uint8)))
        keys = np.frombuffer(found["keys"], layout)
        numbers = np.frombuffer(found["numbers"], "<f8").reshape(len(keys), found["width"])[rows]
        keys = keys[rows]
        if found["undated"]:
            keys[date] = EARLIEST
        same = {name: found[name] for name in ("target_id", "origin", "form", "labels", "width")}
        own = {"batch_id": found["heir"], "keys": keys.tobytes(), "numbers": numbers.tobytes()}
        connection.execute(blocks.insert().values(same | own))


def newest_origin(connection: sa.Connection, target_id: int) -> int | None:
    mine = (blocks.c.target_id == target_id) & live(blocks.c.batch_id)
    newest: int | None = connection.scalar(sa.select(sa.func.max(blocks.c.origin)).where(mine))
    return newest


def has_form(connection: sa.Connection, target_id: int, form: str) -> bool:
    mine = (blocks.c.target_id == target_id) & (blocks.c.form == form)
    return connection.scalar(sa.select(blocks.c.id).where(mine).limit(1)) is not None
