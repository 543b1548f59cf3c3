"""A result table, and its forms as text and files."""

import io
import json
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO, Literal

import polars as pl

from prequent.errors import UsageError
from prequent.reporting.files import writing

type Format = Literal["csv", "json"]

_TEXT = ("target", "model", "scenario", "role", "verdict", "kind", "state", "source", "answer")
# Marks a key column until the table is finished.
KEY_MARK = "key:"
_STAMP = "%Y-%m-%dT%H:%M:%S%.f%:z"
_ENDINGS: dict[str, Format] = {".csv": "csv", ".json": "json", "": "csv"}
_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Table:
    """`brief` cuts the frame down to what suits a terminal. `stale` names out-of-date targets."""

    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    brief: Callable[[pl.DataFrame], pl.DataFrame] = lambda frame: frame

    def __post_init__(self) -> None:
        if plain := _plain_names(self.frame):
            marked, brief = {key: name for name, key in plain.items()}, self.brief

            def brief_of_plain(frame: pl.DataFrame) -> pl.DataFrame:
                shown = brief(frame.rename(marked))
                return shown.rename(_plain_names(shown))

            object.__setattr__(self, "frame", self.frame.rename(plain))
            object.__setattr__(self, "brief", brief_of_plain)

    @property
    def staleness(self) -> str | None:
        if not self.stale:
            return None
        more = f" and {len(self.stale) - 5} more" if len(self.stale) > 5 else ""
        names = ", ".join(map(repr, self.stale[:5]))
        return f"The results for {names}{more} are out of date. Run `prequent recalibrate`."

    def glimpse(self) -> tuple[pl.DataFrame, bool]:
        """The brief form, and whether it is of all the rows rather than of each target's first."""
        frame = self.frame
        if len(frame) > _ROWS_AT_ONCE and frame.columns[0] == "target":
            # A target's rows come together.
            sizes = frame["target"].rle().struct.field("len").to_list()
            runs = zip(accumulate(sizes, initial=0), sizes, strict=False)
            frame = pl.concat(frame.slice(at, min(size, _ROWS_AT_ONCE)) for at, size in runs)
        return self.brief(frame) if len(frame) else frame, len(frame) == len(self.frame)

    def text(self, format: Format) -> str:
        sink = io.BytesIO()
        self.send(sink, format)
        return sink.getvalue().decode()

    def send(self, sink: BinaryIO, format: Format) -> None:
        """Writes the text a run of rows at a time, since it is larger than the frame."""
        parts = self.frame.iter_slices(_ROWS_AT_ONCE) if len(self.frame) else [self.frame]
        for number, part in enumerate(parts):
            if format == "csv":
                sink.write(_csv(part, header=not number).encode())
            else:
                sink.write(("," if number else "[").encode() + _json(part)[1:-1].encode())
        sink.write(b"]\n" if format == "json" else b"")

    def write(self, path: str | os.PathLike[str], format: Format | None = None) -> None:
        """Without a format, the ending decides: .csv, .json or .parquet."""
        path = Path(path)
        with writing(path):
            if (ending := path.suffix.lower()) == ".parquet":
                self.frame.write_parquet(path)
            elif chosen := format or _ENDINGS.get(ending):
                with path.open("wb") as sink:
                    self.send(sink, chosen)
            else:
                raise UsageError(
                    f"A table cannot be written as {path}. End it in .csv, which Excel opens, "
                    "or in .json or .parquet."
                )


def _plain_names(frame: pl.DataFrame) -> dict[str, str]:
    plain = {name: name.removeprefix(KEY_MARK) for name in frame.columns}
    return {name: key for name, key in plain.items() if key not in plain}


def stacked(frames: Iterable[pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
    """Several targets' rows as one frame that has at least `columns`.

    A column that only some have keeps its place. Moments on unlike clocks become text.
    """
    filled = [frame for frame in frames if len(frame)]
    if not filled:
        return pl.DataFrame(schema={name: _kind(name) for name in columns})
    kinds: dict[str, set[pl.DataType]] = {}
    order: list[str] = []
    for frame in filled:
        for place, (name, kind) in enumerate(frame.schema.items()):
            if name not in kinds:
                order.insert(order.index(frame.columns[place - 1]) + 1 if place else 0, name)
            kinds.setdefault(name, set()).add(kind)
    mixed = [
        n for n, seen in kinds.items() if len(seen) > 1 and not all(k.is_numeric() for k in seen)
    ]
    as_text = pl.selectors.by_name(mixed, require_all=False).cast(pl.String)
    joined = pl.concat((frame.with_columns(as_text) for frame in filled), how="diagonal_relaxed")
    absent = [pl.lit(None, _kind(name)).alias(name) for name in columns if name not in order]
    return joined.select(*order, *absent).with_columns(pl.selectors.enum().cast(pl.String))


def listing(
    rows: Sequence[object], columns: Sequence[str], shown: Sequence[str] | None = None
) -> Table:
    """Plain records as a table with at least `columns`. A terminal gets those that are `shown`."""
    frame = stacked([pl.DataFrame(rows, infer_schema_length=None)], columns)
    return Table(frame, brief=lambda all_: all_.select(n for n in shown or columns if n in all_))


def by_target(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """As one frame, with each target's rows together and in the order that they had."""
    frame = stacked(frames, ())
    return frame.sort("target", maintain_order=True) if len(frame) else frame


def _kind(name: str) -> type[pl.DataType]:
    """The type of a column that has no values to show its type."""
    return pl.String if name in _TEXT else pl.Int64 if name in ("n", "horizon") else pl.Float64


def _csv(frame: pl.DataFrame, *, header: bool) -> str:
    rows = _inert(frame).write_csv(include_header=False, datetime_format=_STAMP)
    if not (header and frame.width):
        return rows
    # Keys and categories are users' text too, and they name columns.
    names = _inert(pl.DataFrame({"name": frame.columns})).transpose()
    return names.write_csv(include_header=False) + rows


def _inert(frame: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = pl.selectors.string()
    formula = text.str.contains(r"^[=+\-@\t\r]") & ~text.str.contains(r"^[+-]?[\d.]+$")
    return frame.with_columns(
        pl.when(~formula).then(text).otherwise(text.str.replace("^", "'")).name.keep()
    )


def _json(frame: pl.DataFrame) -> str:
    plain = frame.with_columns(pl.selectors.datetime().dt.strftime(_STAMP))
    if not any(column.is_infinite().any() for column in plain if column.dtype.is_float()):
        return plain.write_json()
    # JSON has no infinity, and null would hide it.
    names = {math.inf: "Infinity", -math.inf: "-Infinity"}
    records = [
        {name: names.get(value, value) for name, value in row.items()}
        for row in plain.fill_nan(None).iter_rows(named=True)
    ]
    return json.dumps(records, default=str, ensure_ascii=False)
