"""Forecasts and outcomes, kept as blocks of packed rows.

A forecast block holds one batch's forecasts for one round, in one form. An outcome block has the
form OUTCOME, and no numbers unless it holds intervals: then each row has two ends, or NaN.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import sqlalchemy as sa
from numpy.typing import NDArray

from prequent.core.arrays import Floats, Ints, ranges
from prequent.core.forms import FORMS
from prequent.core.stack import Stack
from prequent.engine.clock import EARLIEST
from prequent.engine.columns import runs
from prequent.engine.knowledge import starts
from prequent.store.batches import live
from prequent.store.codec import pack, unpack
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
# Outcomes are kept in order of time, and in smaller blocks, so that a few times are a short read.
_OUTCOME_BLOCK_BYTES = 1_000_000
_ROWS_PER_STATEMENT = 500

_NUMBERS = (
    sa.select(*blocks.c["form", "labels", "width", "numbers"])
    .where(blocks.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(blocks.c.id)
)


class Part(NamedTuple):
    form: str
    labels: tuple[str, ...]
    numbers: Floats


def names_by_id(connection: sa.Connection, target_id: int, kind: str) -> dict[int, str]:
    mine = (names.c.target_id == target_id) & (names.c.kind == kind)
    return dict(connection.execute(sa.select(names.c.id, names.c.text).where(mine)).all())


def extent(form: str, keys: NDArray[np.void]) -> dict[str, Any]:
    """The columns by which a block is found without reading its keys."""
    times = np.unique(keys["time"])
    listed = b"" if form == OUTCOME else times.tobytes()
    return {"first_time": int(times[0]), "last_time": int(times[-1]), "times": listed}


def add_forecasts(connection: sa.Connection, rows: pl.DataFrame, parts: Sequence[Part]) -> None:
    """Each row has its `target`, `batch` and keys as ids, and its numbers' `part` and `place`."""
    shared = ["target", "origin", "batch", "part"]
    rows = rows.select(*shared, *FORECAST_ROW.names or (), "place")
    rows = rows.sort(shared, maintain_order=True)
    keys, place = pack(rows, FORECAST_ROW), rows["place"].to_numpy()
    described = [json.dumps(part.labels) for part in parts]

    def made() -> Iterator[dict[str, Any]]:
        for (target, origin, batch, part), run in _runs(rows, shared):
            form, _, numbers = parts[part]
            head = {"target_id": target, "batch_id": batch, "origin": origin}
            head |= {"form": form, "labels": described[part]}
            size = _BLOCK_BYTES // (FORECAST_ROW.itemsize + 8 * numbers.shape[1])
            for piece in _pieces(*run, size):
                yield head | _body(form, keys[piece], numbers[place[piece]])

    _insert(connection, made())


def add_outcomes(connection: sa.Connection, rows: pl.DataFrame) -> None:
    """Each row has its `target`, `batch` and keys as ids."""
    rows = rows.with_columns(pl.col("value", "category").fill_null(0))
    rows = rows.sort("target", "batch", "time", maintain_order=True)
    keys = pack(rows, OUTCOME_ROW)
    ends = rows.select(pl.col("lower", "upper").cast(pl.Float64)).to_numpy()

    def made() -> Iterator[dict[str, Any]]:
        for (target, batch), run in _runs(rows, ["target", "batch"]):
            head = {"target_id": target, "batch_id": batch, "form": OUTCOME, "labels": "[]"}
            for piece in _pieces(*run, _OUTCOME_BLOCK_BYTES // OUTCOME_ROW.itemsize):
                width = 0 if np.isnan(ends[piece]).all() else 2
                yield head | _body(OUTCOME, keys[piece], ends[piece, :width])

    _insert(connection, made())


def _body(form: str, keys: NDArray[np.void], numbers: Floats) -> dict[str, Any]:
    data = {"keys": keys.tobytes(), "numbers": numbers.astype("<f8", copy=False).tobytes()}
    return extent(form, keys) | data | {"width": numbers.shape[1]}


def _runs(rows: pl.DataFrame, columns: list[str]) -> Iterator[tuple[Any, tuple[int, int]]]:
    heads = rows.select(columns).with_row_index().filter(starts(*columns))
    spans = pairwise([*heads["index"], len(rows)])
    return zip(heads.select(columns).iter_rows(), spans, strict=True)


def _pieces(start: int, stop: int, most: int) -> Iterator[slice]:
    most = max(most, 1)
    return (slice(first, min(first + most, stop)) for first in range(start, stop, most))


def _insert(connection: sa.Connection, made: Iterator[dict[str, Any]]) -> None:
    while some := list(islice(made, _ROWS_PER_STATEMENT)):
        connection.execute(blocks.insert(), some)


def rows_of(
    heads: pl.DataFrame, packed: Sequence[bytes], layout: np.dtype[np.void]
) -> pl.DataFrame:
    """A row per record, with its `row` in its block and the columns of that block's head."""
    sizes = np.array([len(keys) // layout.itemsize for keys in packed], np.int64)
    place = pl.Series("row", ranges(np.zeros_like(sizes), sizes))
    shared = heads[np.repeat(np.arange(len(sizes)), sizes)]
    return unpack(b"".join(packed), layout).hstack([*shared, place])


def outcomes_of(heads: pl.DataFrame, packed: Sequence[tuple[bytes, bytes]]) -> pl.DataFrame:
    """As `rows_of`, from keys and numbers. `lower` and `upper` are null except for an interval."""
    rows = rows_of(heads, [keys for keys, _ in packed], OUTCOME_ROW)
    ends, start = np.full((2, len(rows)), np.nan), 0
    for keys, numbers in packed:
        given = np.frombuffer(numbers, "<f8").reshape(-1, 2)
        ends[:, start : start + len(given)] = given.T
        start += len(keys) // OUTCOME_ROW.itemsize
    named = zip(("lower", "upper"), ends, strict=True)
    return rows.hstack([pl.Series(name, end, nan_to_null=True) for name, end in named])


def load(connection: sa.Connection, block: Ints, row: Ints) -> Stack:
    """The forecasts at those places, in that order."""
    order = np.argsort(block, kind="stable")
    first, sizes = runs(block[order])
    ids, rows = block[order[first]], row[order]
    wanted = (rows[start:stop] for start, stop in pairwise([*first.tolist(), len(rows)]))
    alike: dict[tuple[str, str, int], tuple[int, list[Floats]]] = {}
    parts = []
    for start in range(0, len(ids), _ROWS_PER_STATEMENT):
        some = {"ids": ids[start : start + _ROWS_PER_STATEMENT].tolist()}
        for form, labels, width, data in connection.execute(_NUMBERS, some):
            part, pieces = alike.setdefault((form, labels, width), (len(alike), []))
            pieces.append(np.frombuffer(data, "<f8").reshape(-1, width)[next(wanted)])
            parts.append(part)
    forms = [
        FORMS[form](np.concatenate(alike.pop((form, labels, width))[1]), tuple(json.loads(labels)))
        for form, labels, width in list(alike)
    ]
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return Stack(forms, np.repeat(np.array(parts, np.int64), sizes)).take(place)


class Repeats:
    """Gathers which stored rows a command's batches also held, as a mask for each block."""

    def __init__(self) -> None:
        self._masks: dict[tuple[int, int, bool], int] = {}

    def add(self, rows: pl.DataFrame, date: str) -> None:
        """Each `batch` held the version at `block` and `row`, with that `date` or with none."""
        held = rows.group_by("block", "batch", pl.col(date).is_null()).agg("row")
        for key, places in zip(held.drop("row").iter_rows(), held["row"], strict=True):
            mask = int.from_bytes(np.packbits(np.bincount(places) > 0).tobytes(), "little")
            self._masks[key] = self._masks.get(key, 0) | mask

    def write(self, connection: sa.Connection) -> None:
        made = [
            {"block_id": block, "batch_id": batch, "undated": undated}
            | {"mask": mask.to_bytes((mask.bit_length() + 7) // 8, "little")}
            for (block, batch, undated), mask in self._masks.items()
        ]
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
        same = {name: found[name] for name in ("target_id", "origin", "form", "labels")}
        own = _body(found["form"], keys, numbers) | {"batch_id": found["heir"]}
        connection.execute(blocks.insert(), same | own)


def newest_origin(connection: sa.Connection, target_id: int) -> int | None:
    mine = (blocks.c.target_id == target_id) & live(blocks.c.batch_id)
    newest: int | None = connection.scalar(sa.select(sa.func.max(blocks.c.origin)).where(mine))
    return newest


def has_form(connection: sa.Connection, target_id: int, form: str) -> bool:
    mine = (blocks.c.target_id == target_id) & (blocks.c.form == form)
    return connection.scalar(sa.select(blocks.c.id).where(mine).limit(1)) is not None
