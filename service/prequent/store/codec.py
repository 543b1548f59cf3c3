"""Arrays, forecasts and the engine's structures, to and from bytes."""

from functools import cache
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from prequent.core.cores import for_each
from prequent.core.forms import FORMS
from prequent.core.rows import blocks
from prequent.core.stack import Stack
from prequent.engine.clock import EARLIEST


def pack(frame: pl.DataFrame, layout: np.dtype[np.void]) -> NDArray[np.void]:
    """A fixed-width record per row. EARLIEST stands for a null in a 64-bit integer."""
    records = np.empty(len(frame), layout)
    for name in layout.names or ():
        column = frame[name]
        records[name] = (column.fill_null(EARLIEST) if layout[name] == "<i8" else column).to_numpy()
    return records


def unpack(data: bytes | memoryview, layout: np.dtype[np.void]) -> pl.DataFrame:
    records = np.frombuffer(data, layout)
    columns = {name: np.empty(len(records), layout[name]) for name in layout.names or ()}

    def transpose(share: slice) -> None:
        for run in blocks(share.stop - share.start, width=layout.itemsize // 8):
            for name, column in columns.items():
                column[share][run] = records[name][share][run]

    # Shares are large, or a reader would queue behind the threads that add up what it has read.
    for_each(transpose, blocks(len(records), width=1))
    moments = pl.col(pl.Int64)
    return pl.DataFrame(columns).with_columns(pl.when(moments != EARLIEST).then(moments))


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_plain)


def decode[T](data: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(data, type=kind, dec_hook=_restore)


def _plain(value: object) -> object:
    if isinstance(value, Stack):
        return [value.part, [[form.name, form.labels, form.numbers] for form in value.parts]]
    if isinstance(value, np.ndarray):
        little, described = _little_endian(value.dtype)
        cells = np.ascontiguousarray(value, little).reshape(-1)
        return [described, value.shape, cells.view(np.uint8).data]
    raise NotImplementedError(type(value))


@cache
def _little_endian(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], object]:
    little = dtype.newbyteorder("<")
    return little, dtype_to_descr(little)


def _restore(kind: type, value: Any) -> object:
    if kind is Stack:
        part, forms = value
        parts = [FORMS[name](_array(numbers), tuple(labels)) for name, labels, numbers in forms]
        return Stack(parts, _array(part))
    return value if kind is object else _array(value)


def _array(value: Any) -> NDArray[Any]:
    dtype, shape, data = value
    return np.frombuffer(data, descr_to_dtype(dtype)).reshape(shape)
