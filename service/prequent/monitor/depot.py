"""Holds a command's records from their reading to their storing, on disk once they are many.

They come file by file, and go back a few rounds or times at once, since only records of one round
or time can repeat or contradict each other.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from prequent.core.arrays import Floats, in_runs
from prequent.engine.clock import EARLIEST
from prequent.engine.records import ForecastRecords, OutcomeRecords
from prequent.ingest.columns import distinct
from prequent.store.blocks import OUTCOME, Part
from prequent.store.codec import pack, unpack
from prequent.store.spool import Spool, Spooled

IN_MEMORY = 300_000_000
SLAB_BYTES = 300_000_000
# What a record's keys take while they are being compared.
_KEY_BYTES = 200

_TALLY = pl.Schema(
    {"target": pl.Int32, "source": pl.UInt32, "origin": pl.Int64, "time": pl.Int64}
    | {"count": pl.Int64, "form": pl.String, "width": pl.Int64}
)


class Slab(NamedTuple):
    """A forecast's numbers are row `place` of those of its `part`."""

    rows: pl.DataFrame
    parts: list[Part]


def _axis(form: str) -> pl.Expr:
    return pl.col("time" if form == OUTCOME else "origin").fill_null(EARLIEST)


@dataclass
class _Held:
    """Records of one form, in memory."""

    keys: pl.DataFrame
    part: Part

    def between(self, first: int, last: int) -> tuple[pl.DataFrame, Part]:
        keys = self.keys.with_row_index("place")
        return keys.filter(_axis(self.part.form).is_between(first, last)), self.part


class _Shelved:
    """Fixed-width rows in order, so that any run of them is one read."""

    def __init__(self, held: _Held, spool: Spool) -> None:
        keys = held.keys.with_row_index("place").sort(_axis(held.part.form), maintain_order=True)
        numbers = held.part.numbers[keys.drop_in_place("place").to_numpy()]
        axis = keys.select(_axis(held.part.form)).to_series().to_numpy()
        self._moments, starts = np.unique(axis, return_index=True)
        self._starts = np.append(starts, len(keys))
        coded = {name: distinct(keys[name]) for name in keys.select(pl.col(pl.String)).columns}
        self._texts = {name: texts for name, (texts, _) in coded.items()}
        keys = keys.with_columns(pl.Series(k, codes, pl.Int32) for k, (_, codes) in coded.items())
        self._layout = np.dtype([(c.name, c.clear().to_numpy().dtype) for c in keys])
        self._spool, self._at = spool, spool.put(pack(keys, self._layout).data).start
        self._numbers_at = spool.put(np.ascontiguousarray(numbers).data).start
        self.part = held.part._replace(numbers=numbers[:0].copy())

    def between(self, first: int, last: int) -> tuple[pl.DataFrame, Part]:
        start, stop = self._starts[np.searchsorted(self._moments, [first, last + 1])].tolist()
        keys = unpack(self._read(self._at, start, stop, self._layout.itemsize), self._layout)
        keys = keys.with_columns(
            *(texts.gather(keys[name]).alias(name) for name, texts in self._texts.items()),
            (pl.selectors.float() - pl.selectors.matches("^value$")).fill_nan(None),
        )
        width = self.part.numbers.shape[1]
        numbers = np.frombuffer(self._read(self._numbers_at, start, stop, 8 * width))
        part = self.part._replace(numbers=numbers.reshape(stop - start, width))
        return keys.with_row_index("place"), part

    def _read(self, at: int, start: int, stop: int, row_bytes: int) -> bytes:
        return self._spool.get(Spooled(at + start * row_bytes, (stop - start) * row_bytes))


class Depot(ExitStack):
    """`targets` gives the number by which its rows know each target."""

    def __init__(self) -> None:
        super().__init__()
        self.targets: dict[str, int] = {}
        self._lots: list[_Held | _Shelved] = []
        self._tallies = [_TALLY.to_frame()]
        self._bytes = 0
        self._spool = Spool()
        self.callback(self._spool.close)

    def clear(self) -> None:
        self._lots, self._tallies, self._bytes = [], self._tallies[:1], 0

    def add(self, records: Sequence[ForecastRecords | OutcomeRecords]) -> None:
        alike: dict[tuple[str, tuple[str, ...], int], list[tuple[int, pl.DataFrame, Floats]]] = {}
        for each in records:
            target = self.targets.setdefault(each.target, len(self.targets))
            if isinstance(each, OutcomeRecords):
                entry = (target, each.rows, np.empty((len(each.rows), 0)))
                alike.setdefault((OUTCOME, (), 0), []).append(entry)
            else:
                kind = (each.form, each.labels, each.numbers.shape[1])
                alike.setdefault(kind, []).append((target, each.keys, each.numbers))
        for (form, labels, _), entries in alike.items():
            targets, frames, matrices = zip(*entries, strict=True)
            codes = pl.Series(np.repeat(targets, list(map(len, frames))), dtype=pl.Int32)
            keys = pl.concat(frames, rechunk=True).with_columns(target=codes)
            keys = keys.with_columns(pl.col("value").fill_null(0)) if form == OUTCOME else keys
            numbers = matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
            self._keep(_Held(keys, Part(form, labels, numbers)))

    def _keep(self, held: _Held) -> None:
        form, _, numbers = held.part
        tally = held.keys.group_by("target", "source", "origin", "time").len("count")
        tally = tally.with_columns(form=pl.lit(form), width=numbers.shape[1])
        self._tallies.append(tally.cast(_TALLY))
        self._bytes += numbers.nbytes + len(numbers) * _KEY_BYTES // 2
        self._lots.append(_Shelved(held, self._spool) if self._bytes > IN_MEMORY else held)

    def tally(self, refused: Collection[int]) -> pl.DataFrame:
        """The `count` of records by target, source, origin, time and form, for sound sources."""
        return pl.concat(self._tallies, rechunk=True).filter(~pl.col("source").is_in(refused))

    def slabs(self, refused: Collection[int], *, outcomes: bool) -> Iterator[Slab]:
        """The forecasts by runs of whole rounds, or the outcomes by runs of whole times."""
        lots = [lot for lot in self._lots if (lot.part.form == OUTCOME) == outcomes]
        sizes = (
            self.tally(refused)
            .filter((pl.col("form") == OUTCOME) == outcomes)
            .group_by(moment=_axis(OUTCOME if outcomes else ""))
            .agg(size=(pl.col("count") * (8 * pl.col("width") + _KEY_BYTES)).sum())
            .sort("moment")
        )
        for run in in_runs(sizes["moment"].to_numpy(), sizes["size"].to_numpy(), SLAB_BYTES):
            frames, parts = zip(*(lot.between(run[0], run[-1]) for lot in lots), strict=True)
            part = pl.Series(
                np.repeat(np.arange(len(lots)), list(map(len, frames))), dtype=pl.Int32
            )
            rows = pl.concat(frames, rechunk=True).with_columns(part=part)
            del frames
            yield Slab(rows.filter(~pl.col("source").is_in(refused)), list(parts))
