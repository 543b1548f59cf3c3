"""Operations along each row of a matrix, with results that do not depend on the other rows."""

from collections.abc import Iterator

import numpy as np

from prequent.core.arrays import Bools, Floats, Ints, Rows

# Decorates functions that meet 0/0, log 0 or overflow by design and then settle those cases.
quiet = np.errstate(divide="ignore", invalid="ignore", over="ignore")

_CELLS_IN_CACHE = 100_000
_FEW_COMPARISONS = 30_000


def block_length(width: int) -> int:
    """How many rows are few enough for their temporaries to stay in the cache."""
    return _CELLS_IN_CACHE // (width or 1) or 1


def blocks(count: int, *, width: int) -> Iterator[slice]:
    """Runs of that length."""
    step = block_length(width)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def dot(matrix: Floats, weights: Floats) -> Floats:
    """Each row times `weights`, which are shared or given by row.

    BLAS is avoided because it rounds a row differently according to its place in the batch.
    """
    rule = "ij,j->i" if weights.ndim == 1 else "ij,ij->i"
    total: Floats = np.einsum(rule, np.ascontiguousarray(matrix), np.ascontiguousarray(weights))
    return total


def chosen(matrix: Floats, rows: Rows) -> Floats:
    """`matrix[rows]`. `take` is many times quicker for short rows, but copies a strided matrix."""
    if isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and matrix.flags.c_contiguous:
        return matrix.take(rows, axis=0)
    return matrix[rows]


def along(values: Floats, like: Floats | Ints) -> Floats:
    """One value for each row, shaped to broadcast against `like`."""
    return values if like.ndim == 1 else values[:, None]


def _row_starts(matrix: Floats, ndim: int) -> Ints:
    starts = np.arange(0, matrix.size, matrix.shape[1])
    return starts if ndim == 1 else starts[:, None]


def pick(matrix: Floats, columns: Ints) -> Floats:
    """Each row's entries at its own `columns`, of shape (n,) or (n, k)."""
    return matrix.reshape(-1).take(_row_starts(matrix, columns.ndim) + columns)


def rank(ascending: Floats, x: Floats, *, strict: bool = False) -> Ints:
    """How many of each row's entries are at most x, or below x if `strict`."""
    precedes = np.less if strict else np.less_equal
    width = ascending.shape[1]
    if x.size * width <= _FEW_COMPARISONS:
        entries = ascending if x.ndim == 1 else ascending[:, None, :]
        count: Ints = precedes(entries, x[..., None]).sum(axis=-1)
        return count
    flat, starts = ascending.reshape(-1), _row_starts(ascending, x.ndim)
    place = np.broadcast_to(starts, x.shape).copy()
    while width > 1:
        half = width // 2
        place += half * precedes(flat[half:].take(place), x)
        width -= half
    place += precedes(flat.take(place), x)
    return place - starts


def falls(values: Floats) -> Bools:
    """Which values are below the one before them along the last axis."""
    flat, fell = values.reshape(-1), np.empty(values.shape, np.bool_)
    np.less(flat[1:], flat[:-1], out=fell.reshape(-1)[1:])
    fell[..., :1] = False
    return fell


def last_up_to(ascending: Floats, x: Floats) -> Floats:
    """Each row's greatest entry that is at most x, or -inf."""
    count = rank(ascending, x)
    return np.where(count > 0, pick(ascending, np.maximum(count - 1, 0)), -np.inf)
